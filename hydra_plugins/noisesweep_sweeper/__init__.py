"""The sweeper that Hydra loads for noisesweep. Every Hydra program imports this, so it stays small."""

from typing import Any

from hydra.plugins.sweeper import Sweeper


class NoisesweepSweeper(Sweeper):
    """Passes the whole sweep to the task function, a `noisesweep.config.app.SweepApp`."""

    def __init__(self, params: Any = None) -> None:
        super().__init__()

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.config, self._app = hydra_context, config, task_function

    def sweep(self, arguments: list[str]) -> None:
        self._app.sweep(self.hydra_context, self.config, arguments)
