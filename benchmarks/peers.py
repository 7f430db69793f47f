"""Running a peer tool on a train/test split, as a black box.

The tools come from conda-forge:

    micromamba create -p DIR -c conda-forge r-base r-rweka r-c50 r-rpart r-randomforest r-ranger
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from noisesweep import FloatArray, Table
from tests.support.generated_data import generate_data
from tests.support.peer_comparison.agreement import FitResult

PEER_TOOLS = {
    "c45": "J48",
    "part": "PART",
    "ripper": "JRip",
    "c50": "C5.0",
    "cart": "rpart",
    "random_forest": "ranger",
}
WEKA_TOOLS = {"J48", "PART", "JRip"}
MIN_SECONDS = 0.05
WARM_UP_SECONDS = 1.0


@dataclass(frozen=True)
class PeerRun(FitResult):
    """`probabilities` is (rows, classes), and NaN if the tool returns none. Seconds are CPU time."""

    probabilities: FloatArray
    fit_seconds: float
    predict_seconds: float


class Peer:
    """An R process that holds one tool. `start_peer` creates it."""

    def __init__(self, tool: str, process: subprocess.Popen[str], directory: Path) -> None:
        self.tool, self._process, self._directory = tool, process, directory

    def run(
        self,
        train: Table,
        test: FloatArray,
        *,
        weights: FloatArray | None = None,
        options: Mapping[str, Any] | None = None,
        seed: int = 1,
        min_seconds: float = MIN_SECONDS,
    ) -> PeerRun:
        """Fit and predict, each repeated until it has taken `min_seconds` of CPU, on one thread.

        `options` have the tool's own names: {"-C": 0.1} for Weka, {"minCases": 5} for C5.0.
        """
        arrays = {
            "train": train.X,
            "y": train.y,
            "test": test,
            "weights": [] if weights is None else weights,
            "levels": train.level_counts,
            "ordered": [attribute.ordered for attribute in train.attributes],
        }
        for name, values in arrays.items():
            np.asarray(values, dtype=np.float64).tofile(self._directory / name)
        tool_options: Any = dict(options or {})
        if self.tool in WEKA_TOOLS:
            tool_options = _format_weka_flags(tool_options | ({"-S": seed} if self.tool == "JRip" else {}))
        self._send_request(f"run({len(train.classes)}, {_format_as_r(tool_options)}, {seed}, {min_seconds})")
        output = np.fromfile(self._directory / "result")
        (size, fit_seconds, predict_seconds), predictions, flat_probabilities = np.split(
            output, [3, 3 + len(test)]
        )
        probabilities = flat_probabilities.reshape(len(test), len(train.classes))
        return PeerRun(predictions.astype(np.int32), size, probabilities, fit_seconds, predict_seconds)

    def _send_request(self, request: str) -> None:
        assert self._process.stdin and self._process.stdout
        print(request, file=self._process.stdin, flush=True)
        if (response := self._process.stdout.readline().strip()) != "done":
            raise RuntimeError(f"{self.tool} failed: {response or 'the R process exited'}")


@contextmanager
def start_peer(tool: str, prefix: Path, *, warm_up: bool = True) -> Iterator[Peer]:
    """Start `tool`, a value of `PEER_OF` or randomForest, from the conda environment in `prefix`.

    If `warm_up`, first run it on small tables, so that R has loaded it and the JVM has compiled it.
    """
    prefix = prefix.resolve()
    environment = os.environ | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "JAVA_HOME": str(prefix / "lib" / "jvm"),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with tempfile.TemporaryDirectory() as directory:
        command = [str(prefix / "bin" / "Rscript"), str(Path(__file__).with_suffix(".R")), tool, directory]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:
            peer = Peer(tool, process, Path(directory))
            if warm_up:
                for table in make_warm_up_tables():
                    peer.run(table, table.X, min_seconds=WARM_UP_SECONDS if tool in WEKA_TOOLS else 0)
            yield peer


def make_warm_up_tables() -> list[Table]:
    """Return small tables that exercise a learner's numeric, nominal and missing-value code."""
    mixed_dataset = generate_data(400, class_count=3, seed=0, missing_rate=0.1)
    numeric_dataset = generate_data(400, class_count=3, seed=1, nominal_levels=(), ordinal_levels=())
    return [mixed_dataset.table(), numeric_dataset.table()]


def _format_weka_flags(options: Mapping[str, Any]) -> list[str]:
    return [
        argument
        for flag, value in options.items()
        for argument in ([flag] if value is True else [flag, str(value)])
    ]


def _format_as_r(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"list({', '.join(f'{name} = {_format_as_r(item)}' for name, item in value.items())})"
    if isinstance(value, list | tuple):
        return f"list({', '.join(map(_format_as_r, value))})"
    return str(value).upper() if isinstance(value, bool) else json.dumps(value)
