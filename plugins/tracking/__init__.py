"""Synchronization of the store to MLflow."""

from noisesweep import Factories, hookimpl

# Lazy, because the synchronizer process imports this package and must not import NumPy.
lazy from noisesweep.plugins.tracking.tracker import MlflowFollower


@hookimpl
def noisesweep_followers() -> Factories:
    return {"mlflow": MlflowFollower}
