"""A value means the same in fit, predict, corrupt and load_dataset."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from data_files import read
from scipy import sparse

import noisesweep as ns
from noisesweep.components.values import to_float64


class RecordingClassifier(ns.TableClassifier):
    """A classifier that stores the encoded rows that it receives."""

    def _fit(self, table, sample):
        self.training_X_ = table.X

    def table_proba(self, X):
        self.query_X_ = X
        return np.ones((len(X), len(self.labels_)))


def get_encoded_rows(training, query):
    model = RecordingClassifier().fit(training, np.arange(np.shape(training)[0]) % 2)
    model.predict(query)
    return model.training_X_, model.query_X_


RNG = np.random.default_rng(0)
STEPS = RNG.permutation(40)
TIMESTAMPS = pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS * 9, "D")
COLUMNS = {
    "booleans": STEPS % 2 == 0,
    "TRUE": np.where(STEPS % 2, "TRUE", "FALSE"),
    "codes": np.where(STEPS % 2, "02134", "94105"),
    "padded": np.where(STEPS % 2, "red ", " blue"),
    "letter case": RNG.choice(["Yes", "yes", "No", "NO"], 40),
    "gaps": [f"{step / 4}" if step % 5 else "?" for step in STEPS],
    "money": [f"${step * 99.5:,.2f}" for step in STEPS],
    "percent": [f"{step}%" for step in STEPS],
    "datetime": TIMESTAMPS,
    "date objects": TIMESTAMPS.date,
    "day first": TIMESTAMPS.strftime("%d/%m/%Y"),
    "timedelta": pd.to_timedelta(STEPS, "h"),
    "Decimal": [Decimal(int(step)) / 4 for step in STEPS],
    "float32": np.float32(STEPS / 10),
    "Int8": pd.array([step or None for step in STEPS], "Int8"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_fit_and_predict_encode_files_and_frames_equally(tmp_path, name):
    frame = pd.DataFrame({"v": COLUMNS[name], "y": ["a", "b"] * 20})
    frame.to_csv(tmp_path / "t.csv", index=False)
    dataset = read(tmp_path / "t.csv")
    frames = [frame[["v"]], dataset.X, read(frame).X, pd.read_csv(tmp_path / "t.csv")[["v"]]]
    for training in frames[: 3 if name == "codes" else 4]:  # pandas has dropped the zeros that tell codes.
        for query in frames:
            training_X, query_X = get_encoded_rows(training, query)
            np.testing.assert_array_equal(training_X, dataset.table().X)
            np.testing.assert_array_equal(query_X, training_X)


def test_booleans_and_integers_are_interchangeable():
    flags = pd.DataFrame({"v": [True, False]})
    for pair in [
        (flags, flags.astype(int)),
        (flags.astype(int), flags),
        (flags.astype(int), flags.astype(str)),
    ]:
        np.testing.assert_array_equal(*get_encoded_rows(*pair))


def test_single_row_uses_training_date_order_and_decimal_mark():
    text = pd.DataFrame({"d": ["03/02/2021", "26/03/2021"], "n": ["1,200", "2,5"]})
    for training in (text, read(text.assign(y=["a", "b"])).X):
        training_X, query_X = get_encoded_rows(training, text[:1])
        assert query_X.tolist() == training_X[:1].tolist() == [[1612310400, 1.2]]


def test_a_column_with_no_known_value_is_an_error_that_names_it():
    colours = pd.DataFrame({"colour": ["red", "blue"]})
    with pytest.raises(ns.NoisesweepError, match="No value of 'colour'"):
        get_encoded_rows(colours, pd.DataFrame({"colour": [0, 1]}))
    with pytest.raises(ns.NoisesweepError, match="column 'colour': 'red' is not"):
        get_encoded_rows(pd.DataFrame({"colour": [0, 1]}), colours)
    for values, expected in [
        (["RED", "pink"], [1, np.nan]),
        ([None, "?"], [np.nan] * 2),
        (["pink"], [np.nan]),
    ]:
        np.testing.assert_array_equal(
            get_encoded_rows(colours, pd.DataFrame({"colour": values}))[1][:, 0], expected
        )


def test_float32_is_its_shortest_decimal():
    values = np.float32([*RNG.normal(size=2000) * 10.0 ** RNG.integers(-12, 15, 2000), 0, np.nan, 5.1, 1e10])
    np.testing.assert_allclose(to_float64(values), [float(str(value)) for value in values], rtol=0)


def test_polars_frames_and_sparse_matrices_match_dense_pandas():
    frame = pd.DataFrame(
        {name: COLUMNS[name] for name in ("booleans", "padded", "datetime", "float32", "Int8")}
    )
    expected = get_encoded_rows(frame, frame)[0]
    polars = pl.from_pandas(frame)
    for actual in (
        *get_encoded_rows(polars, frame),
        *get_encoded_rows(frame, polars),
        read((polars, pl.Series(STEPS < 20))).table().X,
    ):
        np.testing.assert_array_equal(actual, expected)
    dense = RNG.poisson(0.3, (40, 5))
    for actual in get_encoded_rows(sparse.csr_array(dense), sparse.coo_matrix(dense)):
        np.testing.assert_array_equal(actual, dense)
    assert ns.corrupt(polars, pl.Series(STEPS < 20), level=0.5).X.equals(polars)


@pytest.mark.parametrize("noise", ["attribute_uniform", "attribute_gaussian"])
def test_corrupt_keeps_untouched_cells_and_their_types(noise):
    long_integers = 1_700_000_000_000_000_001 + STEPS * 1_000_003
    X = pd.DataFrame(COLUMNS | {"long": long_integers, "category": pd.Categorical(STEPS % 3)}).set_axis(STEPS)
    y = STEPS % 5 < 2
    noisy = ns.corrupt(X, y, noise, level=0.2)
    assert noisy.X.dtypes.equals(X.dtypes)
    clean_table, noisy_table = ns.Table.from_frame(X, y), ns.Table.from_frame(noisy.X, y)
    is_unchanged = (clean_table.X == noisy_table.X) | np.isnan(clean_table.X)
    assert [attribute.levels is None for attribute in noisy_table.attributes] == [
        attribute.levels is None for attribute in clean_table.attributes
    ]
    assert (~is_unchanged).any(axis=0).all()
    for index, name in enumerate(X):
        assert noisy.X[name][is_unchanged[:, index]].equals(X[name][is_unchanged[:, index]])
    assert ns.corrupt(np.int16(STEPS[:, None]), y, noise, level=0.2).X.dtype == np.int16


def test_trusted_mask_is_validated_and_needs_a_declaration():
    class TrustedRecorder(RecordingClassifier):
        needs = ("trusted",)

        def _fit(self, table, sample):
            self.trusted_ = table.inputs["trusted"]

    X, y, mask = np.eye(3), [0, 1, 0], [True, False, True]
    assert TrustedRecorder().fit(X, y, trusted=mask).trusted_.tolist() == mask
    assert not TrustedRecorder().fit(X, y).trusted_.any()
    for invalid_mask in ([0, 1, 2], mask[:2]):
        with pytest.raises(ns.NoisesweepError, match=r"boolean mask of shape \(3,\)"):
            TrustedRecorder().fit(X, y, trusted=invalid_mask)
    with pytest.raises(ns.NoisesweepError, match="does not accept trusted="):
        RecordingClassifier().fit(X, y, trusted=mask)
