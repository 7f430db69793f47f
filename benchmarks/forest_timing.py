"""Timing of one forest. As a script, which an older Python can run, it times scikit-learn-intelex.

python forest_timing.py DATA_FILE TREE_COUNT THREAD_COUNT
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

RUN_COUNT = 2  # The first run also compiles or loads the code.


def time_forest(model: Any, data_file: Path) -> tuple[float, float, float]:
    """Return the lowest wall and CPU seconds that `model` takes to fit and predict, and its accuracy."""
    arrays, timings = dict(np.load(data_file)), []
    for _ in range(RUN_COUNT):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        predictions = model.fit(arrays["X"], arrays["y"]).predict(arrays["test_X"])
        timings.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    return *np.min(timings, axis=0), np.mean(predictions == arrays["test_y"])


if __name__ == "__main__":
    from sklearnex.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(int(sys.argv[2]), n_jobs=int(sys.argv[3]), random_state=0)
    print(*time_forest(forest, Path(sys.argv[1])))
