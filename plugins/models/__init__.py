"""From an audit's verdicts to a corrected file and a saved model: `relabel`, `train` and `predict`."""

from noisesweep import Factories, hookimpl
lazy from noisesweep.plugins.models.predict import PredictCommand
lazy from noisesweep.plugins.models.relabel import RelabelCommand
lazy from noisesweep.plugins.models.train import TrainCommand


@hookimpl
def noisesweep_commands() -> Factories:
    return {"relabel": RelabelCommand, "train": TrainCommand, "predict": PredictCommand}
