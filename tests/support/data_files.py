"""Helpers that read small files in tests."""

import pandas as pd

from noisesweep.data.load import load_datasets
from noisesweep.data.options import ReadOptions
from noisesweep.registry.registry import get_current_registry


def read(source, **options):
    (dataset,) = load_datasets(source, ReadOptions(**options), get_current_registry())
    return dataset


def read_text(directory, content, /, name="t.csv", **options):
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read(directory / name, **options)


def assert_same(actual, expected):
    pd.testing.assert_frame_equal(actual.X, expected.X, check_exact=True)
    pd.testing.assert_series_equal(actual.y, expected.y)
