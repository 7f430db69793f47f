import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def parts():
    """Return 90 rows with an id, three attributes and one of three labels."""
    rng = np.random.default_rng(0)
    class_indices = rng.integers(3, size=90)
    return pd.DataFrame(
        {
            "id": [f"P{index:03}" for index in range(90)],
            "width": (4 * class_indices + rng.normal(size=90)).round(3),
            "height": (rng.normal(size=90) - 3 * class_indices).round(3),
            "finish": rng.choice(["matt", "gloss"], 90),
            "kind": np.array(["bolt", "nut", "=washer"])[class_indices],
        }
    )
