"""The limits on the size of a data set."""

from noisesweep import NoisesweepError

LIMITS = {
    "bytes": 1_000_000_000,
    "cells": 100_000_000,
    "rows": 10_000_000,
    "columns": 200_000,
    "characters in a line": 20_000_000,
    "classes": 1_000,
}


def check_limit(origin: object, count: int, unit: str, remedy: str = "Use a part of the data.") -> None:
    if count > LIMITS[unit]:
        raise NoisesweepError(f"{origin} is over the limit of {LIMITS[unit]:,} {unit}. {remedy}")


def check_shape(origin: object, row_count: int, column_count: int) -> None:
    check_limit(origin, row_count, "rows")
    check_limit(origin, column_count, "columns")
    check_limit(origin, row_count * column_count, "cells")
