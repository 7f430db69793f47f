import numpy as np
import pytest
from sweeping import run_quick_sweep

import noisesweep as ns
from noisesweep.plugins.resampling.class_sampler import ClassSampler


def sample_classes(sizes, **parameters):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return y, ClassSampler(**parameters).sample(ns.Table.from_frame(y[:, None], y), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("sizes", "parameters", "expected"),
    [
        ([90, 10, 1], {"share": 0.35}, [32, 4, 1]),
        ([100, 100, 100], {"imbalance": 4}, [100, 50, 25]),
        ([10, 200], {"imbalance": 2}, [10, 20]),
        ([100, 100], {"imbalance": 10, "share": 0.5}, [50, 5]),
    ],
)
def test_class_sizes_match_worked_examples(sizes, parameters, expected):
    y, rows = sample_classes(sizes, **parameters)
    assert np.bincount(y[rows]).tolist() == expected


def test_a_smaller_sample_is_a_subset_of_a_larger_one():
    assert not (sample_classes([50, 30], share=0.2)[1] & ~sample_classes([50, 30], share=0.6)[1]).any()


def test_sampling_comes_before_the_noise_and_is_a_column_only_where_used(tmp_path):
    assert "sample" not in run_quick_sweep(tmp_path)
    keys = {"sample__share": [0.5, 1], "level": 0.2, "metrics": ["accuracy"], "protocol": {"repeats": 1}}
    table = run_quick_sweep(tmp_path, **keys, outputs=["training_labels"])
    assert table[["sample.share", "noise_rate"]].to_numpy().round(6).tolist() == [[0.5, 0.2], [1, 0.2]]
    assert len(ns.load_predictions(tmp_path, training=True, sample__share=0.5)) == 5 * 60
