"""Loading data sets, and drawing train/test splits with noisy training labels."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from noisesweep import BoolArray, Dataset, IntArray, load_dataset


def draw_split(
    dataset: Dataset, test_fraction: float = 0.2, noise_level: float = 0.2
) -> tuple[BoolArray, IntArray]:
    """Return a stratified mask of test rows, and labels with uniform noise in the training rows."""
    rng = np.random.default_rng(0)
    y = dataset.y.cat.codes.to_numpy().astype(np.int32)
    is_test = np.empty(len(y), dtype=bool)
    is_test[np.lexsort((rng.random(len(y)), y))] = (
        np.diff(np.floor(np.arange(len(y) + 1) * test_fraction)) > 0
    )
    classes, class_indices = np.unique(y, return_inverse=True)
    noisy_rows = rng.choice(np.flatnonzero(~is_test), round(noise_level * np.sum(~is_test)), replace=False)
    offsets = rng.integers(1, len(classes), len(noisy_rows))
    y[noisy_rows] = classes[(class_indices[noisy_rows] + offsets) % len(classes)]
    return is_test, y


def load_datasets(paths: Iterable[Path]) -> list[Dataset]:
    """Load the data files in `paths`, each of which is a file or a directory."""
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [load_dataset(file) for file in files if {".dat", ".arff", ".csv"} & set(file.suffixes)]
