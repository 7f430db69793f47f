"""Parsing of dates as seconds since 1970, and of times of day and durations as seconds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from babel.dates import get_month_names

from noisesweep import FloatArray
from noisesweep._utils.formatting import quote_text
from noisesweep.plugins._shared.numerals import StringArray, match_cells
from noisesweep.plugins.formats.inference.raw import ColumnError

_EPOCH = datetime(1970, 1, 1)
_CENTURY_PIVOT = 40  # 39 is 2039, and 40 is 1940.
_ORDER_DESCRIPTIONS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MERIDIEM = r"[\s\x{202f}]*(?P<half>[ap]\.?m\.?)?"
_CLOCK = rf"(?P<hour>\d+):(?P<minute>[0-5]\d(?:[.,]\d+)?)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?{_MERIDIEM}"
# Hours east of Greenwich, for the zones whose names have one meaning.
_ZONES = {"cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "est": -5, "edt": -4, "pst": -8, "pdt": -7}
_OFFSET = r"(?:(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
_ZONE = rf"(?P<zone>z|utc|gmt|{'|'.join(_ZONES)})?{_OFFSET}"
_DATE_HINT = r".*\d.*[-/. 年].*|.*\d\d\pL{3}\d.*|\pL+.*\d{4}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIMESTAMP = rf"(?i)^{_WEEKDAY}(?P<day>.+?)(?:(?:t|,? +(?:at )?){_CLOCK} ?{_ZONE})?$"
_DURATION = rf"(?i)^(?:(?P<days>-?\d+) days?(?:,? \+?|$))?(?:{_CLOCK})?$"
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)(/|-|\. ?)(\d\d?)\2(\d{4}|\d\d)")
_DATE_PATTERNS = [
    re.compile(pattern.replace("NAME", r"(?P<month>[^\W\d]{3,10})\.?").replace("GAP", r"(?:[-/ ]|, | de )"))
    for pattern in (
        r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?GAP?NAMEGAP?(?P<year>\d{4}|\d\d)",
        r"NAMEGAP(?P<day>\d\d?)(?:st|nd|rd|th)?GAP(?P<year>\d{4}|\d\d)",
        r"(?P<year>\d{4})GAPNAME(?:GAP(?P<day>\d\d?))?",
        r"NAMEGAP(?P<year>\d{4})",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    )
]


def parse_dates(cells: StringArray, order: str | None) -> tuple[FloatArray, str | None] | None:
    """Return the seconds (NaN for other cells) and the date order, or None if `cells` are not dates."""
    if not match_cells(pc.unique(cells).drop_null()[:200], _DATE_HINT).any():
        return None
    timestamps = pc.extract_regex(cells, _TIMESTAMP)
    day_array = pc.struct_field(timestamps, "day").dictionary_encode()
    days, day_indices = day_array.dictionary.to_pylist(), day_array.indices.fill_null(-1).to_numpy()
    if not any(any(_iterate_interpretations(day)) for day in days[:200]):
        return None
    readings = [*(dict(_iterate_interpretations(day)) for day in days), {}]
    date_count = np.array(list(map(bool, readings)))[day_indices].sum()
    has_only_months = all(len(day) <= 7 for day in days)  # 2011-12 and 2012-13 are seasons.
    if date_count < (len(cells) - cells.null_count) * (1 if has_only_months else 0.5):
        return None
    seconds_by_order = {
        name: np.array([reading.get(name, reading.get("", np.nan)) for reading in readings])[day_indices]
        for name in _ORDER_DESCRIPTIONS
    }
    failure_counts = {name: np.isnan(seconds).sum() for name, seconds in seconds_by_order.items()}
    best_orders = [name for name, count in failure_counts.items() if count == min(failure_counts.values())]
    candidates = np.array(
        [seconds_by_order[name] for name in ([order] if order in best_orders else best_orders)]
    )
    if (is_ambiguous := np.ptp(np.nan_to_num(candidates), axis=0) > 0).any():
        keys = " or ".join(f"dates={name} ({_ORDER_DESCRIPTIONS[name]})" for name in best_orders)
        raise _make_ambiguity_error(cells, is_ambiguous, "the order of day and month", f"Use {keys}.")
    # Two-digit years on both sides of the pivot would be a century apart.
    has_short_year = np.array([*(not re.search(r"\d{4}", day) for day in days), False])[day_indices]
    short_seconds = np.where(has_short_year, candidates[0], np.nan)
    if (is_late := short_seconds > np.fmin.reduce(short_seconds) + 95 * 365 * 86_400).any():
        raise _make_ambiguity_error(cells, is_late, "the century", "Write the years with four digits.")
    seconds = candidates[0] + _get_clock_seconds(timestamps) - _get_zone_seconds(timestamps)
    return seconds, best_orders[0] if len(best_orders) == 1 else order


def parse_durations(cells: StringArray, training_unit: str | None) -> tuple[FloatArray, str] | None:
    """Return the seconds and the unit, if most cells are written like 12:30, 1:05:00 pm or 3 days 00:00:00.

    The unit says what two fields mean: "h:m" or "m:s". It is "h:m:s" if no cell has two fields.
    """
    present_cells = cells.drop_null()
    sample = present_cells[:: len(present_cells) // 200 + 1]
    if match_cells(sample, _DURATION).mean() < 0.8:
        return None
    groups = pc.extract_regex(cells, _DURATION)
    seconds = 86_400 * _get_group_numbers(groups, "days") + _get_clock_seconds(groups)
    seconds[~match_cells(cells, _DURATION)] = np.nan
    if not (has_two_fields := match_cells(cells, r"\d+:[0-5]\d([.,]\d+)?")).any():
        return seconds, "h:m:s"
    has_three_fields = training_unit == "h:m:s" or match_cells(cells, r"\d+:\d\d:[\d.,]+").any()
    exceeds_day = has_three_fields and 24 <= seconds[has_two_fields].max() / 3600 < 60  # 59:30 by 1:00:10.
    if exceeds_day or training_unit == "m:s" or match_cells(cells, r"\d+:\d\d[.,]\d+").any():
        short_seconds = 60 * _get_group_numbers(groups, "hour") + _get_group_numbers(groups, "minute")
        return np.where(has_two_fields, short_seconds, seconds), "m:s"
    if has_three_fields and training_unit != "h:m" and not match_cells(cells, r"(?i).*[ap]\.?m\.?").any():
        subject = "the unit (hours and minutes, or minutes and seconds)"
        raise _make_ambiguity_error(cells, has_two_fields, subject, "Write every time as H:MM:SS.")
    return seconds, "h:m"


def format_date(date_format: str | None, seconds: float) -> str:
    """Format `seconds` since 1970 with the strftime pattern `date_format`, or else in ISO 8601."""
    timestamp = _EPOCH + timedelta(seconds=seconds)
    return timestamp.strftime(date_format) if date_format else timestamp.isoformat()


def format_duration(unit: str, seconds: float) -> str:
    """Format `seconds` for a column in `unit`. Beside 9:30, a third field would make the unit ambiguous."""
    if unit == "h:m" and seconds >= 0:
        return "{}:{:02}".format(*divmod(round(seconds / 60), 60))
    return str(timedelta(seconds=seconds))


def _make_ambiguity_error(cells: StringArray, mask: np.ndarray, subject: str, advice: str) -> ColumnError:
    row = int(mask.argmax())
    return ColumnError(f"{subject} of {quote_text(cells[row].as_py())} is ambiguous.", advice, row)


@cache
def _get_month_numbers() -> dict[str, int]:
    """Return the number of each English, German, French and Spanish month, by name and by abbreviation."""
    names = [item for locale in ("en", "de", "fr", "es") for item in get_month_names(locale=locale).items()]
    return {
        name.lower()[:end]: number for number, name in names for end in (3, 4, None) if name[:end] != "jui"
    }


def _iterate_interpretations(day: str) -> Iterator[tuple[str, float]]:
    """Yield each order under which `day` is a date, with its seconds. The order is "" if it is evident."""
    parts: dict[str, tuple[str, str, str]] = {}
    if match := _YEAR_FIRST.fullmatch(day):
        parts[""] = match[1], match[3], match[4]
    elif match := _YEAR_LAST.fullmatch(day):
        first, separator, second, last = match.groups()
        if separator != "." or len(day) >= 8:  # 1.2.10 is a version.
            parts = {"dmy": (last, second, first), "mdy": (last, first, second)}
        if separator == "-" and len(day) == 8 and len(last) == 2:
            parts["ymd"] = first, second, last
    elif match := next(filter(None, (pattern.fullmatch(day.lower()) for pattern in _DATE_PATTERNS)), None):
        parts[""] = match["year"], match["month"], match.groupdict().get("day") or "1"
    for order, (year, month, day_of_month) in parts.items():
        century = 0 if len(year) > 2 else 2000 if int(year) < _CENTURY_PIVOT else 1900
        with suppress(ValueError, KeyError):
            month_number = int(month) if month.isdecimal() else _get_month_numbers()[month]
            parsed_date = date(century + int(year), month_number, int(day_of_month))
            yield order, 86_400.0 * (parsed_date - _EPOCH.date()).days


def _get_clock_seconds(groups: StringArray) -> FloatArray:
    hours, meridiem = _get_group_numbers(groups, "hour"), pc.struct_field(groups, "half")
    hours = np.where(match_cells(meridiem, ".+"), hours % 12 + 12 * match_cells(meridiem, "[pP].*"), hours)
    return 3600 * hours + 60 * _get_group_numbers(groups, "minute") + _get_group_numbers(groups, "second")


def _get_zone_seconds(groups: StringArray) -> FloatArray:
    offset = 3600 * _get_group_numbers(groups, "hours") + 60 * _get_group_numbers(groups, "minutes")
    zone_names = pc.index_in(pc.ascii_lower(pc.struct_field(groups, "zone")), pa.array(list(_ZONES)))
    zone_seconds = 3600 * np.array([*_ZONES.values(), 0])[zone_names.fill_null(-1).to_numpy()]
    return zone_seconds + np.where(match_cells(pc.struct_field(groups, "east"), "-"), -offset, offset)


def _get_group_numbers(groups: StringArray, name: str) -> FloatArray:
    text = pc.replace_substring(pc.struct_field(groups, name), ",", ".")
    return pc.if_else(pc.equal(text, ""), "0", text).fill_null("0").cast(pa.float64()).to_numpy()
