"""Under NUMBA_DISABLE_JIT the kernels are plain Python, so that a debugger can step through them."""

import os
import pickle
import subprocess
import sys

import numpy as np
from every_learner import NATIVE_LEARNER_NAMES, make_seeded_learner
from generated_data import generate_data

FIT_SCRIPT = """
import pickle, sys
fits = pickle.load(sys.stdin.buffer)
pickle.dump([model.fit_table(table).table_proba(table.X) for model, table in fits], sys.stdout.buffer)
"""
FAST_PARAMETERS = {"random_forest": {"trees": 2}, "robust_stack": {"trees": 2}, "cart": {"min_split": 6}}


def test_interpreted_kernels_match_compiled_kernels():
    tables = [
        generate_data(
            100, class_count=class_count, seed=0, numeric_count=2, missing_rate=missing_rate
        ).table()
        for class_count, missing_rate in ((2, 0), (3, 0.1))
    ]
    fits = [
        (make_seeded_learner(name, **FAST_PARAMETERS.get(name, {})), table)
        for name in NATIVE_LEARNER_NAMES
        for table in tables
    ]
    process = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", FIT_SCRIPT],
        input=pickle.dumps(fits),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr.decode()
    for (model, table), probabilities in zip(fits, pickle.loads(process.stdout), strict=True):
        np.testing.assert_allclose(
            probabilities, model.fit_table(table).table_proba(table.X), err_msg=repr(model)
        )
