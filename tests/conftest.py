import os
import signal
import sys
from pathlib import Path

import pytest

from noisesweep.kinds import AXES

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(autouse=True)
def isolate_user_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def reset_hydra_options():
    """Remove the options that a command in this process added to Hydra's ConfigStore."""
    yield
    if store := sys.modules.get("hydra.core.config_store"):
        for axis in AXES:
            store.ConfigStore.instance().repo.pop(axis.key, None)


@pytest.fixture(scope="session")
def shared():
    """Return the directory of reference data beside the checkout."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return directory


@pytest.fixture
def probe_log(tmp_path, monkeypatch):
    """Return the file to which the components of support/probes.py log each call."""
    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "probe.log"))
    return tmp_path / "probe.log"
