"""OpenML's data sets, through scikit-learn's fetcher, which caches them and checks their checksums."""

import re
import socket
import warnings
from collections.abc import Callable
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from sklearn.datasets import fetch_openml, get_data_home

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.plugins.formats.inference.raw import RawTable

_TIMEOUT_SECONDS = 15


def parse_data_id(name: str) -> int:
    if not (match := re.fullmatch(r"openml:([1-9][0-9]{0,8})", name, re.IGNORECASE)):
        raise NoisesweepError(f"{name} is not valid: expected the data set's id, as in openml:61.")
    return int(match[1])


def read_table(data_id: int, read_arff: Callable[[Path], RawTable]) -> RawTable:
    """Read from the fetcher's cached ARFF file, since its frames lose the declared order of levels."""
    bunch = _fetch_dataset(data_id)
    url_path = urlparse(bunch.details["url"]).path.lstrip("/")
    raw = read_arff(Path(get_data_home(), "openml", "openml.org", f"{url_path}.gz"))
    target = bunch.target_names[0] if bunch.target_names else None
    names = frozenset(column.name for column in raw.columns) - {target, *map(str.strip, bunch.feature_names)}
    note = (
        f"Left out {format_list(map(quote_text, sorted(names)))}, which OpenML does not list as attributes."
    )
    raw = replace(raw, origin=f"openml:{data_id}", name=f"{bunch.details['name']}_{data_id}")
    return replace(raw, target=target, ignored_names=names, notes=(note,) if names else ())


def _fetch_dataset(data_id: int) -> Any:
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_TIMEOUT_SECONDS)  # The fetcher sets none of its own.
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A network error|Invalid cache")
            return fetch_openml(data_id=data_id, n_retries=1, delay=0.1)
    except (OSError, HTTPException, ValueError, KeyError) as error:
        raise NoisesweepError(
            f"Could not fetch openml:{data_id} ({error}). Download its ARFF file from "
            f"https://www.openml.org/d/{data_id}, save it as DIR/openml_{data_id}.arff and use data_dir=DIR."
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)
