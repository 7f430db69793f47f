"""`noisesweep inspect` prints the record of decisions."""

import re
import shlex

from noisesweep.cli import _dispatch_command


def test_inspect_prints_each_decision_and_a_working_override(tmp_path, capsys):
    rows = "".join(f"{row},{row * 7 % 11}%,{'ab'[row % 2]}\n" for row in range(30))
    (path := tmp_path / "t.csv").write_text(f"row id,rate,y\n{rows}")

    def run_inspect(*options):
        assert _dispatch_command("inspect", [str(path), *options]) == 0
        return [
            re.split(r"\s{2,}", line) for line in capsys.readouterr().out.split("\n\n")[1].splitlines()[1:]
        ]

    id_row, rate_row, class_row = run_inspect()
    assert id_row[:4] == ["row id", "record id", "number", "--numeric 'row id'"]
    assert (rate_row[:4], class_row[:2]) == (["rate", "attribute", "amount", "%"], ["y", "class"])
    assert run_inspect(*shlex.split(id_row[3]))[0][:2] == ["row id", "attribute"]
