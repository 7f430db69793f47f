"""Helpers for the benchmark commands: measurement conditions and Markdown output."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def isolate_measurement(reuse_compiled: bool) -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread and, unless `reuse_compiled`, use an empty Numba cache."""
    with tempfile.TemporaryDirectory() as cache_directory, threadpool_limits(1):
        if not reuse_compiled:
            os.environ["NUMBA_CACHE_DIR"] = cache_directory
        yield


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines), flush=True)
