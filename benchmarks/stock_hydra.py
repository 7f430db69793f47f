"""The baseline for a sweep's overhead: stock Hydra multirun and fluent MLflow, around an empty job.

Like a cell, each job has four config groups and logs its params, its means and 25 fold scores.
"""

from typing import Any

import hydra
import mlflow
from hydra.core.config_store import ConfigStore

GROUPS = ("dataset", "noise", "learner", "ensemble")


@hydra.main(config_path=None, config_name="config", version_base="1.3")
def run_job(config: Any) -> None:
    with mlflow.start_run():
        mlflow.log_params(
            {f"{group}.{key}": value for group in GROUPS for key, value in config[group].items()}
        )
        for fold in range(25):
            mlflow.log_metric("fold_accuracy", 0.5, step=fold)
        mlflow.log_metrics(dict.fromkeys(("accuracy", "f_measure", "ela", "rla", "noise_rate"), 0.5))


if __name__ == "__main__":
    store = ConfigStore.instance()
    for group in GROUPS:
        store.store("default", {"name": "default", "first": 1, "second": 2}, group=group)
    store.store("config", {"defaults": ["_self_", *({group: "default"} for group in GROUPS)], "seed": 0})
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    run_job()
