"""Downloads of the papers' data into the user's cache."""

import logging
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import ZipFile

lazy import pooch

from noisesweep import NoisesweepError

_TIMEOUT_SECONDS = (5, 30)  # To connect, and between two reads.
_UCI_URL = "https://archive.ics.uci.edu"


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    file: str


DOWNLOADS = {
    "authors": Download(
        "https://raw.githubusercontent.com/joseasaezm/bagbln/c37e2befa24ad807bb7e347fb0e543a6a465170a/docs/data.zip",
        "f27726f2924b98bca2910325b12c61003b7b8a16014b6fde6002c3c86fdb4b43",
        "saez2022.zip",
    ),
    "uci:602": Download(
        f"{_UCI_URL}/static/public/602/data.csv",
        "c91a086bb4357e69409d23287ec22be1be9512145cead1d8ca988c918be38fcb",
        "dry_bean.csv",
    ),
    "uci:850": Download(
        f"{_UCI_URL}/static/public/850/data.csv",
        "175ecbc52d351e0e0d9aa00605de09425b3a4826c5db294fabcbc24bcba955ab",
        "raisin.csv",
    ),
    "uci:422": Download(
        f"{_UCI_URL}/ml/machine-learning-databases/00422/wifi_localization.txt",
        "2ae62faa28071e47b875d6bb64175238574a8d1366d1b64ab355bc1c87220294",
        "wireless_indoor.tsv",
    ),
}


def fetch_source(source: str, name: str) -> Path | str:
    """Return the source to read: a downloaded file in the cache, or openml:ID, which its format fetches."""
    if source not in DOWNLOADS:
        return source
    download = DOWNLOADS[source]
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        path = pooch.retrieve(
            download.url,
            f"sha256:{download.sha256}",
            download.file,
            get_cache_directory(),
            downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
        )
    except ValueError as error:
        raise NoisesweepError(f"the download does not match its checksum: {error}") from None
    except OSError as error:
        raise NoisesweepError(f"{type(error).__name__}: {str(error)[:200]}") from None
    finally:
        logger.setLevel(level)
    return _extract_member(Path(path), name) if source == "authors" else Path(path)


def get_cache_directory() -> Path:
    return pooch.os_cache("noisesweep")


def format_download_instructions(source: str, name: str, directory: str) -> str:
    """Return instructions for downloading the data set `name` into `directory` by hand."""
    if source == "authors":
        return (
            f"Download {DOWNLOADS[source].url} and unpack its data/*.dat, with {name}.dat, into {directory}."
        )
    if source in DOWNLOADS:
        return f"Save {DOWNLOADS[source].url} as {Path(directory, DOWNLOADS[source].file)}."
    page_url = f"https://www.openml.org/d/{source.removeprefix('openml:')}"
    return f"Save the ARFF file of {page_url} as {Path(directory, name)}.arff."


def _extract_member(archive: Path, name: str) -> Path:
    """Extract the data set `name` from `archive`.

    This is repeated each time, so that the checksum covers it.
    """
    with ZipFile(archive) as zip_file, NamedTemporaryFile(dir=archive.parent, delete=False) as temporary_file:
        temporary_file.write(zip_file.read(f"data/{name}.dat"))
    return Path(temporary_file.name).replace(archive.with_name(f"saez2022-{name}.dat"))
