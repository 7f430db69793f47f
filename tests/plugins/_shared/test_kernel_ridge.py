"""Tests of leave-one-out kernel ridge regression against scikit-learn."""

import numpy as np
from noise_tables import make_blobs
from scipy.stats import rankdata, zscore
from sklearn import kernel_ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from noisesweep.plugins._shared.kernel_ridge import KernelRidge

TABLE = make_blobs(30, 20, 10)
TARGETS = np.eye(3)[TABLE.y]


def test_left_out_predictions_match_refitting():
    kernel = 1 + rbf_kernel(zscore(rankdata(TABLE.X, axis=0)), gamma=1 / 4)
    model = kernel_ridge.KernelRidge(0.3, kernel="precomputed")
    expected = cross_val_predict(model, kernel, TARGETS, cv=LeaveOneOut())
    np.testing.assert_allclose(KernelRidge(TABLE).predict_left_out(TARGETS, (0.3,)), expected, atol=1e-6)


def test_nystroem_approximation_is_close_to_exact_result(monkeypatch):
    expected = KernelRidge(TABLE).predict_left_out(TARGETS, (0.3,))
    monkeypatch.setattr("noisesweep.plugins._shared.kernel_ridge.MAX_LANDMARK_COUNT", 40)
    monkeypatch.setattr("noisesweep.plugins._shared.kernel_ridge.ROWS_PER_BLOCK", 16)
    np.testing.assert_allclose(KernelRidge(TABLE).predict_left_out(TARGETS, (0.3,)), expected, atol=0.01)
