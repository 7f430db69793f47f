import pytest
from mlflow_sync import synchronize
from sweeping import find_free_port, run_command, run_quick_sweep

from noisesweep._utils.credentials import redact_credentials
from noisesweep.plugins.tracking import client


@pytest.mark.parametrize("password", ["p@ss/w", "two words", "a?b#c", "it's", "a:b", "a\nb", "%20", "é&x=1"])
def test_any_password_is_redacted(password):
    assert redact_credentials(f"uri=https://ada:{password}@host:1/x") == "uri=https://***@host:1/x"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://db/runs?ssl=on&password=a b@c&x=1", "postgresql://db/runs?ssl=on&password=***&x=1"),
        ("mssql:///?odbc_connect=UID%3Dada%3BPWD%3Dabc", "mssql:///?odbc_connect=***"),
        ("mssql://db?driver=x;PWD=abc", "mssql://db?driver=x;PWD=***"),
        ("sqlite:////home/ada@lab/runs.db?timeout=5", "sqlite:////home/ada@lab/runs.db?timeout=5"),
        ("ada@example.org", "ada@example.org"),
        ({"uri": ["http://token@host", None]}, {"uri": ["http://***@host", None]}),
    ],
)
def test_only_secrets_are_redacted(text, expected):
    assert redact_credentials(text) == expected


def test_printed_config_has_no_password(tmp_path):
    (tmp_path / "experiment").mkdir()
    uri = f"http://ada:{'long ' * 20}hunter2@127.0.0.1:1"
    (tmp_path / "experiment/custom.yaml").write_text(f"# @package _global_\ntracking:\n  uri: {uri}\n")
    output = run_command("run", "--config-dir", ".", "experiment=custom", "--cfg", "job", cwd=tmp_path)
    assert "uri: http://***@127.0.0.1:1\n" in output
    assert "hunter2" not in output


def test_password_from_python_is_not_in_store_or_error(tmp_path, monkeypatch):
    uri = f"http://ada:it's hunter2@127.0.0.1:{find_free_port()}"
    run_quick_sweep(tmp_path, tracking={"enabled": False, "uri": uri})
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    result = synchronize(tmp_path, uri)
    assert result.is_outage
    assert "hunter2" not in result.error
    assert b"hunter2" not in (tmp_path / "store.db").read_bytes()


def test_misparsed_password_is_redacted_from_error(tmp_path, monkeypatch):
    def raise_host_error(uri):
        raise OSError('could not translate host name "hunter2@127.0.0.1"')

    run_quick_sweep(tmp_path)
    monkeypatch.setattr(client, "_check_schema", raise_host_error)
    error = synchronize(tmp_path, "postgresql://ada:my@hunter2@127.0.0.1/runs").error
    assert error == 'OSError: could not translate host name "***@127.0.0.1"'
