import signal
from unittest.mock import patch

import pytest

from noisesweep.cli import main


@pytest.fixture(scope="module", autouse=True)
def skip_figures():
    """Write empty figures, which take most of a report's time."""
    with patch("noisesweep.report.write.render_figure", return_value=("", b"")):
        yield


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in this process and in `tmp_path`, and returns its output."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run_command(*arguments, code=0):
        capsys.readouterr()
        exit_code = main(list(map(str, arguments)))
        output = "".join(capsys.readouterr())
        assert exit_code == code, output
        return output

    yield run_command
    signal.signal(signal.SIGTERM, handler)
