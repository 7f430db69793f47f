"""The directory of a saved model. It is an MLflow model, and can be read without importing MLflow."""

import json
import os
import pickle
import shutil
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

lazy import mlflow.pyfunc

from noisesweep import NoisesweepError
from noisesweep.plugins.models.trained_model import TrainedModel
from noisesweep.plugins.tracking.destination import MLFLOW_ENVIRONMENT
from noisesweep.registry.files import create_registry

FORMAT_NAME, FORMAT_VERSION = "noisesweep-model", 1
_DATA_PATH = Path("data", "noisesweep")
_MANIFEST_NAME, _PICKLE_NAME = "manifest.json", "model.pkl"
_MLFLOW_ENTRIES = frozenset({"MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "data"})
# noisesweep is not listed, since MLflow would install whatever package has that name on a public index.
_REQUIRED_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def check_model_directory(directory: Path) -> None:
    """Raise unless `directory` is absent, empty, or holds only a model that `save_model` wrote."""
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return
    has_manifest = (directory / _DATA_PATH / _MANIFEST_NAME).is_file()
    if not (has_manifest and _MLFLOW_ENTRIES.issuperset(path.name for path in directory.iterdir())):
        raise NoisesweepError(f"--out {directory} holds other files than a model. Choose a new directory.")


def save_model(model: TrainedModel, directory: Path, plugin_files: Sequence[str], command: str) -> None:
    """Write `model` with copies of `plugin_files`. An earlier model is replaced only by a complete one."""
    os.environ.update(MLFLOW_ENVIRONMENT)
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".noisesweep-", dir=directory.parent) as staging_name:
        staging = Path(staging_name)
        (data_directory := staging / _DATA_PATH.name).mkdir()
        with (data_directory / _PICKLE_NAME).open("wb") as stream:
            pickle.dump(model, stream)
        plugin_paths = [f"plugin_{index}/{Path(file).name}" for index, file in enumerate(plugin_files)]
        for file, path in zip(plugin_files, plugin_paths, strict=True):
            (data_directory / path).parent.mkdir()
            shutil.copyfile(Path(file).expanduser(), data_directory / path)
        manifest = {
            "format": FORMAT_NAME,
            "version": FORMAT_VERSION,
            "noisesweep": version("noisesweep"),
            "command": command,
            "plugins": plugin_paths,
        }
        (data_directory / _MANIFEST_NAME).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        mlflow.pyfunc.save_model(
            staging / "new",
            loader_module=__name__,
            data_path=str(data_directory),
            pip_requirements=[f"{name}=={version(name)}" for name in _REQUIRED_LIBRARIES],
        )
        check_model_directory(directory)
        if directory.exists():
            directory.rename(staging / "old")
        (staging / "new").rename(directory)


def load_model(directory: Path) -> TrainedModel:
    """Return the model in `directory`. Unpickling it can run any code."""
    return _load_pyfunc(directory / _DATA_PATH)


def _load_pyfunc(data_directory: str | Path) -> TrainedModel:
    """Return the model in a model's data directory. MLflow calls the function of this name."""
    manifest_path = Path(data_directory, _MANIFEST_NAME)
    try:
        manifest = json.loads(manifest_path.read_bytes())
        format_version, plugin_paths = manifest["version"], manifest["plugins"]
    except OSError, ValueError, KeyError, TypeError:
        raise NoisesweepError(
            f"Expected a model from `noisesweep train`; cannot read {manifest_path}."
        ) from None
    if format_version != FORMAT_VERSION:
        raise NoisesweepError(
            f"Expected version {FORMAT_VERSION} in {manifest_path}; got {format_version!r}. "
            "Upgrade noisesweep."
        )
    if plugin_paths:
        create_registry(Path(data_directory, path) for path in plugin_paths)
    try:
        with Path(data_directory, _PICKLE_NAME).open("rb") as stream:
            return pickle.load(stream)
    except Exception as error:
        raise NoisesweepError(
            f"Cannot load the model that noisesweep {manifest['noisesweep']} saved in {data_directory}: "
            f"{type(error).__name__}: {error}. It was trained by: {manifest['command']}"
        ) from error
