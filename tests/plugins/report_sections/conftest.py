import pytest

from noisesweep.report import ReportInput, write_report


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Writes a report without drawing its figures, which is most of the time."""
    monkeypatch.setattr("noisesweep.report.write.rendered", lambda figure: ("", b""))

    def written(cells, metrics=None, **more):
        page = write_report(ReportInput(cells, metrics or {"accuracy": True}, **more), tmp_path)
        assert "&#39; failed: " not in page.read_text(encoding="utf-8")
        return page

    return written
