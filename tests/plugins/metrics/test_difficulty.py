import pytest
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import noisesweep as ns

DIFFICULTY = ns.make_metric("difficulty")


def test_difficulty_matches_worked_example():
    clean_table = ns.Table.from_frame([[0.0], [2.0], [3.0], [7.0], [9.0], [9.5]], [0, 0, 0, 1, 1, 1])
    measures = DIFFICULTY.measure(clean_table, clean_table.with_labels([0, 0, 0, 0, 1, 1]))
    assert (measures["imbalance_clean"], measures["imbalance_noisy"]) == (1, 2)
    assert (measures["nn_error_clean"], measures["nn_error_noisy"]) == (0, 1 / 6)
    # Class means 5/3 and 8.5; scatter within them 14/3 and 3.5.
    assert measures["fisher_clean"] == pytest.approx(1.5 * (8.5 - 5 / 3) ** 2 / (14 / 3 + 3.5))


def test_nn_error_matches_sklearn_leave_one_out():
    wine = ns.load_dataset("wine").table()
    accuracy = cross_val_score(KNeighborsClassifier(1), minmax_scale(wine.X), wine.y, cv=LeaveOneOut()).mean()
    assert DIFFICULTY.measure(wine, wine)["nn_error_clean"] == pytest.approx(1 - accuracy)
