"""Loading times of a table, against pandas.

python -m benchmarks.loading
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.command import print_table
from benchmarks.sweeps import Row, make_result_row
from noisesweep.data.load import read_dataset


def measure_loading(directory: Path) -> list[Row]:
    rows = []
    for kind, frame in _make_tables(100_000, 50).items():
        frame.to_csv(path := directory / "table.csv", index=False)
        rows.append(_compare_readers(f"CSV of {kind}, 100,000 by 50, against `read_csv`", path, pd.read_csv))
    _make_tables(10_000, 50)["mixed columns with gaps"].to_excel(
        path := directory / "table.xlsx", index=False
    )
    calamine = partial(pd.read_excel, engine="calamine")
    return [*rows, _compare_readers("xlsx, 10,000 by 50, against pandas with calamine", path, calamine)]


def _make_tables(row_count: int, column_count: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    mixed_frame = numbers.round(4).mask(rng.random(numbers.shape) < 0.05)
    for name in mixed_frame.columns[::5]:
        mixed_frame[name] = rng.choice(["north", "east", "south", "west"], row_count)
    tables = {
        "17-digit numbers": numbers,
        "short numbers": numbers.round(4),
        "integers": (100 * numbers.abs()).astype(int),
        "mixed columns with gaps": mixed_frame,
    }
    return {
        kind: frame.assign(label=rng.choice(["cat", "dog", "fox"], row_count))
        for kind, frame in tables.items()
    }


def _compare_readers(description: str, path: Path, peer: Callable[[Path], object]) -> Row:
    own_seconds, peer_seconds = np.min(
        [[_time_reader(read, path) for read in (read_dataset, peer)] for _ in range(3)], axis=0
    )
    wall, cpu = peer_seconds / own_seconds
    return make_result_row(
        description,
        "0.33x",
        f"{wall:.2f}x ({own_seconds[0]:.2f} s against {peer_seconds[0]:.2f} s); {cpu:.2f}x in CPU time",
    )


def _time_reader(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    read(path)
    return time.perf_counter() - wall, time.process_time() - cpu


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_table("loading", measure_loading(Path(temporary_directory)))
