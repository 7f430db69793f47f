"""Rows keep their identity, and ids, groups, times and observed labels are never attributes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from data_files import read, read_text

import noisesweep as ns
from noisesweep.data.load import append_test_set, read_cells
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared.duplicate_rows import find_duplicate_rows
from noisesweep.registry.registry import get_current_registry

RNG = np.random.default_rng(0)
ROW_COUNT = 400
UNIQUE_NUMBERS = RNG.choice(900_000, ROW_COUNT, replace=False) + 100_000
PATIENT_IDS = np.repeat(UNIQUE_NUMBERS[: ROW_COUNT // 4], 4)


def make_table(**columns):
    rng = np.random.default_rng(1)
    return pd.DataFrame({**columns, "x": rng.normal(size=ROW_COUNT), "y": rng.choice(["a", "b"], ROW_COUNT)})


def test_rows_keep_their_index_line_and_id(tmp_path):
    dataset = read_text(tmp_path, "Title\nid,x,y\n07,1,a\n08,2,\n\n09,3,b\n10,1,a\n11,3,b\n")
    assert dataset.X.index.tolist() == dataset.y.index.tolist() == [0, 2, 3, 4]
    assert dataset.lines.tolist() == [3, 6, 7, 8]
    assert dataset.ids["id"].tolist() == ["07", "09", "10", "11"]
    assert dataset.groups is None
    reread_dataset = read(dataset)
    assert (
        reread_dataset.lines.equals(dataset.lines)
        and reread_dataset.ids.equals(dataset.ids)
        and reread_dataset.X.equals(dataset.X)
    )


@pytest.mark.parametrize(
    "name",
    [
        "MRN",
        "Loan Number",
        "account_no",
        "ticket_ref",
        "customerid",
        "PolicyNo.",
        "Kundennummer",
        "Sales Order No",
    ],
)
@pytest.mark.parametrize("repeat_count", [0, 3])
def test_record_numbers_are_excluded(name, repeat_count):
    dataset = read(
        make_table(
            w=0.5, **{name: [*UNIQUE_NUMBERS[repeat_count:], *UNIQUE_NUMBERS[ROW_COUNT - repeat_count :]]}
        )
    )
    assert (list(dataset.X), list(dataset.ids)) == (["w", "x"], [name])
    assert dataset.groups.nunique() == ROW_COUNT - repeat_count if repeat_count else dataset.groups is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fnlwgt", UNIQUE_NUMBERS),
        ("salary", np.sort(UNIQUE_NUMBERS)),
        ("number_of_views", UNIQUE_NUMBERS),
        ("amount_paid", UNIQUE_NUMBERS),
        ("education-num", RNG.integers(1, 17, ROW_COUNT)),
        ("store_id", RNG.integers(1, 6, ROW_COUNT)),
        ("category_id", RNG.integers(1, 40, ROW_COUNT)),
        ("subject", RNG.choice(["art", "maths", "history", "music", "biology", "law"], ROW_COUNT)),
        ("child_num", RNG.poisson(1.5, ROW_COUNT)),
        ("family", RNG.integers(1, 9, ROW_COUNT)),
        ("loan", RNG.integers(10, 200, ROW_COUNT) * 100),
        ("year", range(1600, 2000)),
    ],
)
def test_measurements_and_category_codes_are_attributes(name, values):
    dataset = read(make_table(**{name: values}))
    assert (list(dataset.X), dataset.ids, dataset.groups) == ([name, "x"], None, None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", PATIENT_IDS),
        ("patient_id", [f"P{number}" for number in PATIENT_IDS]),
        ("deviceID", pd.Categorical(PATIENT_IDS)),
        ("subject", np.arange(ROW_COUNT) // 40),
    ],
)
@pytest.mark.parametrize("is_dropped", [False, True])
def test_repeated_id_defines_groups(name, values, is_dropped):
    dataset = read(make_table(**{name: values}), drop=[name] * is_dropped)
    assert list(dataset.X) == ["x"]
    assert dataset.table().groups.tolist() == pd.factorize(pd.Series(values))[0].tolist()


def test_ids_are_joined_unless_groups_become_degenerate():
    rows = np.arange(ROW_COUNT)
    nested_dataset = read(make_table(user_id=rows // 2, order_id=rows // 8 * 8 + (rows % 8 + 1) // 2))
    assert nested_dataset.table().groups.tolist() == (rows // 8).tolist()
    crossed_dataset = read(make_table(user_id=rows // 4, item_id=rows % 51))
    assert crossed_dataset.groups.name == "item_id"
    assert "groups=COLUMN" in crossed_dataset.notes[-1]


def test_keys_assign_groups_time_and_observed_labels(tmp_path):
    text = "site,x,t,y,noisy,rater_1,rater_2\nu,1,5,a,b,,A\n,2,4,b,b,c,\nu,3,3,a,a,a,\n,4,9,b,a,b,\n"
    dataset = read_text(tmp_path, text, groups="site", time="T", observed=["noisy", "rater_*", "rule_*"])
    table = dataset.table()
    assert (list(dataset.X), dataset.y.name, dataset.time.tolist()) == (["x"], "y", [5, 4, 3, 9])
    assert (table.groups.tolist(), table.classes) == ([0, 1, 0, 2], ("a", "b", "c"))
    assert {name: labels.tolist() for name, labels in table.observed.items()} == {
        "noisy": [1, 1, 0, 0],
        "rater_1": [-1, 2, 0, 1],
        "rater_2": [0, -1, -1, -1],
    }
    assert read(dataset).observed.equals(dataset.observed)
    with pytest.raises(ns.NoisesweepError, match="none of its labels"):
        read_text(tmp_path, text, target="y", observed="t", drop=["noisy", "rater_*"])


def test_test_set_uses_training_types_and_levels(tmp_path):
    training = read_text(tmp_path, "doors,x,y\n" + "2,1,no\n4,2,yes\nmore,3,no\n" * 3)

    def append_rows(text):
        (tmp_path / "test.csv").write_text(text)
        return append_test_set(training, tmp_path / "test.csv", ReadOptions(), get_current_registry())

    combined_dataset = append_rows("y,x,doors\nYES,7,4\nYES,8,5\n")
    assert combined_dataset.X.iloc[9:].to_dict("list") == {"doors": ["4", "5"], "x": [7, 8]}
    assert (list(combined_dataset.y.cat.categories), combined_dataset.y.tolist()[9:]) == (
        ["no", "yes"],
        ["yes", "yes"],
    )
    assert combined_dataset.X.index.tolist() == list(range(11))
    with pytest.raises(ns.NoisesweepError, match="No value of 'y' in test is known"):
        append_rows("doors,x,y\n2,1,0\n4,1,1\n")
    with pytest.raises(ns.NoisesweepError, match="lacks 'doors'"):
        append_rows("x,y\n1,no\n")
    with pytest.raises(ns.NoisesweepError, match="line 2, column 'x'"):
        append_rows("doors,x,y\n2,big,no\n")


def make_patient_table(rng):
    """Return five visits for each of 60 patients, with a record counter, a label copy and two real
    predictors.
    """
    patients = rng.permutation(np.repeat(np.arange(60), 5))
    labels = rng.integers(0, 3, 60)[patients]
    measurements = rng.normal(size=(60, 4))[patients] + 0.1 * rng.normal(size=(300, 4))
    return pd.DataFrame(
        {
            "obs": np.sort(rng.choice(330, 300, replace=False)),
            "PTID": rng.permutation(900)[patients],
            **{f"m{index}": values for index, values in enumerate(measurements.T)},
            "height": rng.integers(150, 190, 60)[patients],
            "platelet_number": 100_000 * labels + rng.integers(1000, 150_000, 300),
            "label_id": (labels + 1) % 3,
            "label": np.array(["cat", "dog", "fox"])[labels],
        }
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_renaming_keeps_each_role_or_reports_the_column(seed):
    rng = np.random.default_rng(seed)
    table = make_patient_table(rng)
    roles = [decision.role for decision in read(table).decisions]
    assert roles == ["record id", "group id", *["attribute"] * 6, "label copy", "class"]
    name_pool = ["id", "patient_id", "index", "age", "salary", "rater_1", "zip code", "Order No", *"abcdefgh"]
    names = rng.choice(name_pool, table.shape[1], replace=False).tolist()
    try:
        dataset = read(table.set_axis(names, axis=1))
    except ns.NoisesweepError as error:
        assert "could be an attribute or" in str(error)
        return
    for decision, role in zip(dataset.decisions, roles, strict=True):
        assert decision.role == role or any(repr(decision.name) in note for note in dataset.notes)


def test_roles_need_no_header(tmp_path):
    table = make_patient_table(np.random.default_rng(0))
    dataset = read_text(tmp_path, table.to_csv(index=False, header=False))
    assert dataset.X.shape == (300, 6)
    assert dataset.groups.tolist() == table["PTID"].astype(str).tolist()


def test_ambiguous_column_is_refused_and_each_key_resolves_it():
    table = make_table(turnover=np.sort(UNIQUE_NUMBERS)).assign(y=np.arange(ROW_COUNT) < 150)
    with pytest.raises(ns.NoisesweepError, match=r"numeric=\[turnover\].*drop=\[turnover\]"):
        read(table)
    assert list(read(table, numeric="turnover").X) == ["turnover", "x"]
    assert list(read(table, drop="turnover").X) == ["x"]


def test_one_row_per_annotation_is_refused():
    rng = np.random.default_rng(0)
    tasks, workers = np.repeat(np.arange(80), 9), np.tile(np.arange(9), 80)
    answers = rng.integers(0, 2, 80)[tasks] ^ (rng.random(720) < 0.2)
    with pytest.raises(ns.NoisesweepError, match=r"annotator \('b'\) on a task \('a'\)"):
        read(pd.DataFrame({"a": tasks, "b": workers, "y": answers}))
    assert list(read(pd.DataFrame({"a": tasks, "b": workers, "y": tasks + 5 * workers > 60})).X) == ["a", "b"]


def test_text_columns_are_detected_or_named():
    reviews = [f"the parcel {row} came late" if row else None for row in range(ROW_COUNT)]
    table = make_table(review=reviews, tag=RNG.choice(["not at all", "more or less"], ROW_COUNT))
    dataset = read(table)
    assert list(map(str, dataset.X.dtypes)) == ["str", "category", "float64"]
    for encoded_table in (
        dataset.table(),
        read(dataset).table(),
        ns.Table.from_frame(table.iloc[:, :-1], table["y"]),
    ):
        assert encoded_table.take(np.array([2, 0])).text["review"].tolist() == [reviews[2], ""]
        assert encoded_table.X.shape == (ROW_COUNT, 2)
    assert read(read(table, text="tag", drop="x")).table().X.shape == (ROW_COUNT, 0)


@pytest.mark.parametrize(
    ("training_cells", "test_cells", "expected"),
    [
        (["13%", "80%"], ["13", "80"], "expected amounts in %"),
        (["13", "80"], ["13%", "80%"], "expected plain numbers"),
        (["5 USD", "7 USD"], ["750 JPY", "900 JPY"], "got amounts in JPY"),
        (["2021-01-05", "2021-03-01"], ["44201", "44256"], "expected dates"),
        (["13%", "80%"], ["0.13", "0.8"], [0.13, 0.8]),
        (["5 USD", "7 USD"], ["$6", "$8"], [6, 8]),
        (["59:30", "1:00:10"], ["12:00", "13:30"], [720, 810]),
        (["26/03/2021", "27/03/2021"], ["02/01/1970", "03/01/1970"], [86_400, 172_800]),
        (["", ""], ["late", "early"], [np.nan, np.nan]),
    ],
)
def test_test_set_and_predict_use_the_training_unit(tmp_path, training_cells, test_cells, expected):
    training = read_text(tmp_path, "v,w,y\n{},0.5,a\n{},1.5,b\n".format(*training_cells))
    (path := tmp_path / "test.csv").write_text("v,w,y\n{},0.5,a.\n{},1.5,b.\n".format(*test_cells))
    model = ns.make_learner("majority").fit(training.X, training.y)
    if isinstance(expected, str):
        with pytest.raises(ns.NoisesweepError, match=expected):
            append_test_set(training, path, ReadOptions(), get_current_registry())
        with pytest.raises(ns.NoisesweepError, match=expected):
            model.predict(read_cells(path))
    else:
        dataset = append_test_set(training, path, ReadOptions(), get_current_registry())
        np.testing.assert_array_equal(dataset.X["v"][2:], expected)
        assert (dataset.y.tolist(), len(model.predict(pd.read_csv(path)))) == ([*"abab"], 2)


@pytest.mark.parametrize("rows", ["v;w\n1.065;0,5\n2;1,5\n", 'v,w\n"1,065",0.5\n2,1.5\n'])
def test_predict_uses_the_decimal_mark_of_the_whole_file(tmp_path, rows):
    training = read_text(tmp_path, "v,w,y\n1000,0.5,large\n1,1.5,small\n")
    (path := tmp_path / "new.csv").write_text(rows)
    model = ns.make_learner("knn", n_neighbors=1).fit(training.X[["v"]], training.y)
    assert model.predict(read_cells(path)).tolist() == ["large", "small"]


def test_pickled_model_predicts_the_raw_file(tmp_path):
    table = make_patient_table(np.random.default_rng(0))
    dataset = read_text(tmp_path, table.to_csv(index=False))
    model = pickle.loads(pickle.dumps(ns.make_learner("naive_bayes").fit(dataset.X, dataset.y)))
    assert model.decisions_ == dataset.decisions
    for frame in (table.iloc[:, -2::-1], read_cells(tmp_path / "t.csv")):
        np.testing.assert_array_equal(model.predict_proba(frame), model.predict_proba(dataset.X))
    with pytest.raises(ns.NoisesweepError, match="lacks 'height'"):
        model.predict(table.drop(columns="height"))


def test_corrupt_leaves_ids_unchanged():
    table = make_patient_table(np.random.default_rng(0)).drop(columns="label_id")
    X, y = table.iloc[:, :-1], table[["label"]]
    with pytest.warns(UserWarning, match="Left out"):
        noisy_X = ns.corrupt(X, y, "attribute_uniform", level=0.3).X
    assert (noisy_X != X).any().tolist() == [False, False, *[True] * 6]


def test_oversampled_binary_rows_are_grouped():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (600, 12))
    assert find_duplicate_rows(ns.Table.from_frame(X, X[:, 0])) is None
    source_rows = np.concatenate([np.arange(600), rng.integers(0, 60, 480)])
    codes = find_duplicate_rows(ns.Table.from_frame(X[source_rows], X[source_rows, 0]))
    np.testing.assert_array_equal(codes, codes[source_rows])


@pytest.mark.parametrize("text", ["label\na\n\nb\na\nb\n", "id,label\n7,a\n3,b\n9,a\n4,b\n"])
def test_table_of_only_ids_and_labels_can_be_allowed(tmp_path, text):
    dataset = read_text(tmp_path, text, allow_no_attributes=True)
    assert (dataset.table().X.shape, dataset.y.tolist()) == ((4, 0), [*"abab"])


def test_unnamed_id_issued_class_by_class_is_refused():
    with pytest.raises(ns.NoisesweepError, match="could be an attribute or a group id"):
        read(make_table(chick=np.arange(ROW_COUNT) // 8).assign(y=np.arange(ROW_COUNT) // 200))


def test_integer_measurements_of_near_copies_are_not_group_ids(shared):
    for name in ("mixed/autos.arff", "saez2022/transfusion.dat"):
        declared = read(shared / "data" / name)
        frame = declared.X.assign(y=declared.y)
        assert list(read(frame).X) == list(declared.X)
    assert find_duplicate_rows(declared.table()) is None


@pytest.mark.parametrize("name", ["dogs", "ducks"])
def test_real_crowd_files_are_refused(shared, name):
    with pytest.raises(ns.NoisesweepError, match=r"annotator \('worker'\) on a task \('task'\)"):
        read(shared / f"data/crowd/{name}.csv")


@pytest.mark.parametrize("first_id", [1, 1001])
@pytest.mark.parametrize(
    "subjects", [np.arange(ROW_COUNT) % 100, np.arange(ROW_COUNT) * 7 // 8], ids=["waves", "few repeats"]
)
def test_counter_that_repeats_for_a_subject_defines_groups(subjects, first_id):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROW_COUNT, 4))[subjects] + 0.1 * rng.normal(size=(ROW_COUNT, 4))
    dataset = read(make_table(hh=subjects + first_id, **dict(zip("abcd", values.T, strict=True))))
    assert dataset.table().groups.tolist() == subjects.tolist()


def test_bare_id_with_many_rows_per_value_defines_groups():
    assert read(make_table(id=np.arange(ROW_COUNT) % 25)).groups.nunique() == 25


def test_day_of_the_year_is_an_attribute():
    assert list(read(make_table(day=np.arange(ROW_COUNT) % 365 + 1)).X) == ["day", "x"]


def test_one_hot_labels_are_excluded_and_a_single_indicator_is_kept():
    y = pd.Series(np.random.default_rng(0).choice(["bird", "cat", "fish"], ROW_COUNT))
    assert list(read(make_table(**pd.get_dummies(y, dtype=int)).assign(y=y)).X) == ["x"]
    assert list(read(make_table(feathers=y == "bird").assign(y=y)).X) == ["feathers", "x"]


def test_column_that_is_filled_for_one_class_only_is_refused():
    table = make_table(reason=np.resize(["price", "moved", "other"], ROW_COUNT))
    table["reason"] = table["reason"].where(table["y"] == "a")
    with pytest.raises(ns.NoisesweepError, match=r"'reason'.*label copy.*drop=\[reason\]"):
        read(table)
    assert list(read(table, nominal="reason").X) == ["reason", "x"]


def test_subclass_of_the_labels_is_noted():
    table = make_table(breed=np.resize([*"uvw"], ROW_COUNT))
    dataset = read(table.assign(breed=table["breed"] + table["y"]))
    assert "breed" in dataset.X and "occurs in one class" in dataset.notes[0]


def test_answers_on_the_scale_of_the_labels_are_attributes():
    answers = np.random.default_rng(0).choice(["yes", "no"], (2, ROW_COUNT)).astype(object)
    answers[:, :80] = "unknown"
    assert list(read(make_table(smoker=answers[0]).assign(y=answers[1])).X) == ["smoker", "x"]


@pytest.mark.parametrize(
    "values",
    [
        [f"{number} kg" for number in UNIQUE_NUMBERS],
        ["DNF", *(f"1:{row // 60:02}:{row % 60:02}" for row in range(1, ROW_COUNT))],
    ],
)
def test_unparsed_measurements_are_refused_and_not_excluded_as_ids(values):
    with pytest.raises(ns.NoisesweepError, match="row 1, column 'v'"):
        read(make_table(v=values))
