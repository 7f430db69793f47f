"""Agreement of the learners with stored predictions of Weka and R."""

from pathlib import Path

from benchmarks.peers import PEER_TOOLS
from benchmarks.splits import load_datasets
from benchmarks.sweeps import Row
from tests.support.peer_comparison.agreement import LABEL_COLUMNS, measure_agreement, read_references


def compare_with_references(data: Path, mixed: Path, reference: Path) -> list[Row]:
    """Compare each learner with the predictions in `reference`, on the data sets in `data` and `mixed`."""
    datasets = load_datasets([data, mixed])
    references = {
        label_kind: read_references(datasets, reference, label_kind) for label_kind in LABEL_COLUMNS
    }
    rows: list[Row] = []
    for name in PEER_TOOLS:
        results = [measure_agreement(name, references[label_kind]) for label_kind in LABEL_COLUMNS]
        rows.append(
            {
                "Learner": f"`{name}`",
                "Equal predictions (clean, noisy)": ", ".join(
                    f"{result.match_rate:.2%}" for result in results
                ),
                "Accuracy minus the peer's": ", ".join(
                    f"{result.accuracy - result.peer_accuracy:+.3f}" for result in results
                ),
                "Size ratio": ", ".join(f"{result.size_ratio:.2f}" for result in results),
            }
        )
    return rows
