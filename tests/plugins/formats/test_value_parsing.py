"""Amounts, dates, codes, letter case and totals, as people write them."""

import re
import shlex
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from data_files import assert_same, read, read_text
from hydra.core.override_parser.overrides_parser import OverridesParser

from noisesweep import NoisesweepError

ROW_COUNT = 40


def make_frame(values, name="v"):
    values = list(values)
    return pd.DataFrame(
        {"w": np.arange(len(values)) % 7 + 0.5, name: values, "y": (["a", "b"] * 99)[: len(values)]}
    )


def read_column(values, **options):
    return read(make_frame(values), **options).X["v"]


def swap_decimal_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "format_amount",
    [
        "${:,.2f}".format,
        "{:.2f} USD".format,
        "R$ {:,.2f}".format,
        lambda x: f"-£{-x:,.2f}" if x < 0 else f"£{x:,.2f}",
        lambda x: f"(${-x:,.2f})" if x < 0 else f" $ {x:,.2f} " if x else " $ -   ",
        lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f}",
        lambda x: f"{-x}-" if x < 0 else str(x),
        lambda x: swap_decimal_marks(f"{x:,.2f}\xa0€"),
        lambda x: f"CHF {x:,.2f}".replace(",", "'"),
    ],
)
def test_currency_notations_parse_to_the_amount(format_amount):
    amounts = [0, *np.random.default_rng(0).integers(-(10**6), 10**8, ROW_COUNT) / 100, -12.5]
    assert read_column(map(format_amount, amounts)).tolist() == amounts


def test_percentages_are_correctly_rounded_fractions(tmp_path):
    assert read_column(["13%", "0.7 %", "-110%", "", "0"]).fillna(9).tolist() == [0.13, 0.007, -1.1, 9, 0]
    assert read_text(tmp_path, "v;y\n9,9%;a\n10%;b\n").X["v"].tolist() == [0.099, 0.1]
    assert read_column(["$1,169", "$950"]).tolist() == [1169, 950]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["$5", "$6", "€7", "$8"], "'€7' is not an amount"),
        (["5%", "6%", "7", "8%"], "'7' is not an amount"),
        (["$5k", "$6k", "$1.2M", "$8k"], "'$5k' is not"),
        (["2021-03-26", "2021-02-31", "2021-01-01"], "'2021-02-31' is not a date"),
        (["26/03/2021", "27/03/2021", "03/28/2021"], "'03/28/2021' is not a date"),
        (["01/02/2021", "03/04/2021"], "dates=dmy (day first) or dates=mdy"),
        (["26/03/38", "26/03/41"], "century"),
        (["AA", "Aa", "aa", "Aa"], "ambiguous"),
    ],
)
def test_ambiguous_values_are_refused(values, message):
    with pytest.raises(NoisesweepError, match=re.escape(message)):
        read_column(values)


DATE_FORMATS = [
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%m/%d/%y",
    "%Y/%m/%d",
    "%d-%b-%y",
    "%d %B %Y",
]
DATE_FORMATS += ["%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%d-%m-%Y", "%d. %m. %Y"]
TIMESTAMP_FORMATS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S GMT",
]


@pytest.mark.parametrize("date_format", DATE_FORMATS + TIMESTAMP_FORMATS)
def test_date_formats_parse_to_equal_seconds(date_format):
    seconds = np.sort(np.random.default_rng(0).integers(4 * 10**8, 17 * 10**8, ROW_COUNT))
    seconds = (seconds - seconds % 86_400 * (date_format in DATE_FORMATS)).tolist()
    texts = [datetime.fromtimestamp(second, UTC).strftime(date_format) for second in seconds]
    assert read(make_frame(texts).drop(columns="w").assign(z=1.5)[["v", "z", "y"]]).X["v"].tolist() == seconds


def test_typed_dates_zones_and_durations_parse_to_seconds(tmp_path):
    timestamps = pd.Series(
        pd.to_datetime(["2021-03-26 10:00:00.5", "1969-12-31 00:00:00.0", None, "2021-03-27 00:00:00.0"])
    )
    expected = [1616752800.5, -86_400, 0, 1616803200]
    zoned_timestamps = timestamps.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")
    make_frame(timestamps).to_excel(tmp_path / "t.xlsx", index=False)
    make_frame(zoned_timestamps).to_csv(tmp_path / "t.csv", index=False)
    make_frame(zoned_timestamps).to_parquet(tmp_path / "t.parquet")
    for source in (make_frame(timestamps), make_frame(zoned_timestamps), *tmp_path.iterdir()):
        assert read(source).X["v"].fillna(0).tolist() == expected
    assert read_column(["1970-01-01 01:00 CET", "1970-01-01 00:00 EST"]).tolist() == [0, 5 * 3600]
    assert "index" in read(make_frame(pd.date_range("2021", periods=20), "index")).X
    durations = pd.to_timedelta([90, -3600, 200_000], "s")
    assert (
        read_column(durations).tolist() == read_column(map(str, durations)).tolist() == [90, -3600, 200_000]
    )
    assert read_column(["0:30", "1:05:00 pm"]).tolist() == [1800, 47_100]


def test_dates_key_resolves_day_month_order():
    dates = ["01/02/2021", "03/04/2021"]
    assert read_column(dates, dates="dmy").tolist() == read_column(["2021-02-01", "2021-04-03"]).tolist()
    assert read_column(dates, dates="mdy").tolist() == read_column(["2021-01-02", "2021-03-04"]).tolist()


@pytest.mark.parametrize(
    "values",
    [
        ["02134", "94105"],
        ["007", "042", "100"],
        ["2011-12", "2012-13"],
        ["1.2.10", "1.3.11"],
        ["10-19", "20-29"],
        ["1", "1-", "2", "2-"],
        ["1:20", "1:80"],
        ["$10-$20", "$20-$30"],
        ["EU", "NA", "US"],
        ["APAC", "EMEA", "NA"],
        ["hId", "hid", "hud"],
    ],
)
def test_codes_remain_nominal(values):
    assert read_column(values * 6).cat.categories.tolist() == values


def test_na_is_missing_unless_the_nominal_key_names_the_column():
    assert (
        read_column(["M", "F", "NA"] * 2).isna().sum()
        == read_column(["YES", "NO", "NA"] * 2).isna().sum()
        == 2
    )
    assert read_column(["red", "NA"] * 2, nominal="v").tolist() == ["red", "NA"] * 2


def test_case_variants_merge_unless_ambiguous():
    rng = np.random.default_rng(0)
    clean_frame = pd.DataFrame({"v": rng.choice(["New York", "PhD"], 60), "y": rng.choice(["Yes", "No"], 60)})
    mixed_case_frame = clean_frame.map(
        lambda text: rng.choice([text, text.lower(), f" {text.upper()}"], p=[0.7, 0.15, 0.15])
    )
    assert_same(read(mixed_case_frame), read(clean_frame))
    assert read(mixed_case_frame, case="keep").y.nunique() == 6
    genotypes = ["AA", "Aa", "aa", "Aa"]
    assert read_column(genotypes, nominal="v").tolist() == genotypes
    assert read_column(genotypes, case="ignore").tolist() == ["Aa"] * 4
    assert read(make_frame(pd.Series(genotypes)).astype({"v": "category"})).X["v"].tolist() == genotypes


@pytest.mark.parametrize("word", ["Total", "Grand total:", "Summe", ""])
@pytest.mark.parametrize("label", ["sum", "", "Total"])
def test_totals_row_is_dropped(tmp_path, word, label):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "c": rng.choice(["u", "v"], ROW_COUNT),
            "n": rng.integers(1, 99, ROW_COUNT),
            "y": rng.integers(0, 2, ROW_COUNT),
        }
    )
    text = data.to_csv(index=False)
    totals = f"{word},{data['n'].sum()},{data['y'].sum() if label == 'sum' else label}\n"
    assert_same(read_text(tmp_path, text + totals), read_text(tmp_path, text))


def test_subtotals_are_dropped_and_a_level_named_total_is_kept(tmp_path):
    north, south = "u,1,4,0\nv,2,5,1\nu,3,6,0\n", "v,4,1,1\nu,5,2,0\nTotal,7,3,1\nu,1,1,0\n"
    dataset = read_text(tmp_path, f"c,n,m,y\n{north}North total,6,15,1\n{south * 4}")
    assert dataset.X["c"].tolist() == [*"uvu", *["v", "u", "Total", "u"] * 4]


@pytest.mark.parametrize("name", ["b", "price $x", "it's"])
def test_one_error_lists_all_columns_and_each_remedy_works(name):
    table = make_frame([*range(0, 60, 3), "oops"], name).assign(**{"a": [*np.arange(20) / 3, "?!"]})
    table = table.assign(d="01/02/2021", k="$5k")[["w", name, "a", "d", "k", "y"]]
    table.loc[0, "k"] = "$6k"
    with pytest.raises(NoisesweepError, match="4 columns cannot be read") as error_info:
        read(table)
    for line, invalid_name in zip(str(error_info.value).splitlines()[1:], [name, "a", "d", "k"], strict=True):
        remedies = re.findall(r"""(?<= )(?:["']?\w+=\[.*?\]["']?|dates=\w+)""", line)
        assert repr(invalid_name) in line and remedies
        for remedy in remedies:
            (override,) = OverridesParser.create().parse_overrides(shlex.split(remedy))
            read(table[["w", invalid_name, "y"]], **{override.key_or_group: override.value()})


@pytest.mark.parametrize("classes", [["cat", "dog", "fox"], [0, 1]])
def test_noisy_label_columns_are_refused(classes):
    rng = np.random.default_rng(0)
    y = rng.choice(classes, 200)
    noisy_labels = {name: np.where(rng.random(200) < 0.6, y, rng.choice(classes, 200)) for name in "abcd"}
    raters = {f"rater_{number}": noisy_labels[name] for number, name in enumerate("abc")}
    table = pd.DataFrame(
        {"x": rng.choice(classes, 200), "second_opinion": noisy_labels["d"], **raters, "y": y}
    )
    with pytest.raises(NoisesweepError, match=re.escape("observed=[second_opinion,rater_*]")):
        read(table)
    assert list(read(table, observed=["second_opinion", "rater_*"]).X) == ["x"]


def test_real_noise_tables_load_without_label_leaks(shared):
    for path in sorted((shared / "data/real_noise").glob("*.csv.gz")):
        names = pd.read_csv(path, nrows=0).columns.tolist()
        with pytest.raises(NoisesweepError, match="another copy") as error_info:
            read(path, target="true_label")
        remedy = re.search(r"observed=\[(.*?)\]", str(error_info.value))[1].split(",")
        dataset = read(path, observed=remedy)
        target_index = names.index("true_label")
        assert (list(dataset.X), list(dataset.observed)) == (names[:target_index], names[target_index + 1 :])


def test_two_field_durations_beside_hours_are_minutes_and_seconds():
    assert read_column(["59:30", "1:00:10", "5:00"]).tolist() == [3570, 3610, 300]
    assert read_column(["1:02.5", "0:59"]).tolist() == [62.5, 59]
    with pytest.raises(NoisesweepError, match="hours and minutes, or minutes and seconds"):
        read_column(["9:30", "1:00:10"])


def test_three_letter_units_must_be_iso_currencies():
    assert read_column(["NGN 1,200.50", "NGN 3.00"]).tolist() == [1200.5, 3]
    for codes in (["QQQ 12", "QQQ 13"], ["PEN007", "PEN012"]):
        assert read_column(codes).tolist() == codes


def test_mostly_numeric_codes_are_nominal():
    codes = [*map(str, range(3100, 3130, 2)), "PC 17599", "A/5 21171", "C.A. 2315", "LINE"] * 3
    assert read_column(codes).tolist() == codes


def test_class_named_average_is_not_a_total(tmp_path):
    text = "a,b,y\n1,2,poor\n3,2,good\n4,4,average\n" + "1,5,poor\n2,2,good\n5,1,good\n2,3,poor\n" * 3
    assert len(read_text(tmp_path, text + "1,1,average\n").y) == 16


def test_unsupported_targets_are_named():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    prices = pd.DataFrame({"x": x, "y": np.rint(50 + 6 * x + 4 * rng.normal(size=600))})
    with pytest.raises(NoisesweepError, match="regression is not supported"):
        read(prices)
    assert read(prices, nominal="y").y.nunique() == prices["y"].nunique()
    codes = rng.integers(0, 26, 600)
    assert read(pd.DataFrame({"x": rng.normal(size=26)[codes] + x / 9, "y": codes})).y.nunique() == 26
    with pytest.raises(NoisesweepError, match="multi-label"):
        read(pd.DataFrame({"x": x, "y": rng.choice(["a", "b", "a;b", "b;c"], 600)}))
    assert (
        read(
            pd.DataFrame({"x": x, "y": rng.choice(["m;old", "m;young", "f;old", "f;young"], 600)})
        ).y.nunique()
        == 4
    )


def test_numbers_with_varied_letter_suffixes_are_codes():
    seats = [*map(str, range(1, 40)), "12A", "3B", "7C", "20D"] * 3
    assert read_column(seats).tolist() == seats


def test_last_cell_of_a_long_integer_column_is_checked(tmp_path):
    text = "v,y\n" + "12,a\n15,b\n" * 600
    assert read_text(tmp_path, text + "07,a\n").X["v"].iloc[-1] == "07"
    with pytest.raises(NoisesweepError, match="0x1F"):
        read_text(tmp_path, text + "0x1F,a\n")


@pytest.mark.parametrize("row_count", [20, 2000])
def test_dataset_is_writable_and_shares_no_memory_with_its_source(tmp_path, row_count):
    frame = pd.DataFrame({"v": np.arange(row_count) % 7 + 1.0, "y": np.resize(["a", "b"], row_count)})
    for dataset in (read(frame), read_text(tmp_path, frame.to_csv(index=False, float_format="%g"))):
        dataset.X.iloc[0, 0] = -1
    assert frame["v"][0] == 1
