import pytest
from mlflow_sync import create_external_database


@pytest.fixture(params=["bulk writer", "client writer"])
def uri(request, tmp_path, monkeypatch):
    """None, for the local mlflow.db, and then the URI of an external database."""
    monkeypatch.chdir(tmp_path)
    return None if request.param == "bulk writer" else create_external_database(tmp_path / "external.db")
