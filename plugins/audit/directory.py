"""An audit's output directory. Its manifest records the source and the files that were written."""

import hashlib
import io
import json
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import Dataset, NoisesweepError
from noisesweep._utils.files import write_file_atomically
from noisesweep.plugins.audit.listing import get_lines, get_source_file
from noisesweep.plugins.audit.result import Audit

MANIFEST_NAME, FORMAT_NAME, FORMAT_VERSION = "audit.json", "noisesweep-audit", 1
DEFAULT_FILE_NAMES = frozendict(suspects="suspects.csv", page="audit.html", scores="scores.npz")


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """Return the manifest in `directory`, or None if it has none."""
    path = directory / MANIFEST_NAME
    try:
        manifest = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise NoisesweepError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME or "files" not in manifest:
        raise NoisesweepError(f"{path} is not an audit's manifest. Move it, or choose another directory.")
    if (version := manifest.get("version")) != FORMAT_VERSION:
        raise NoisesweepError(
            f"Expected version {FORMAT_VERSION} in {path}; got {version!r}. Upgrade noisesweep."
        )
    return manifest


def describe_source(dataset: Dataset) -> dict[str, Any]:
    """Return the `path` or registered name of the source, and a `sha256` of its file or else of its rows."""
    if path := get_source_file(dataset):
        return {"path": str(path), "sha256": _compute_file_digest(path)}
    row_hashes = pd.util.hash_pandas_object(pd.concat([dataset.X, dataset.y], axis=1))
    return {"path": dataset.source, "sha256": hashlib.sha256(row_hashes.to_numpy().tobytes()).hexdigest()}


def serialize_scores(dataset: Dataset, result: Audit) -> bytes:
    """Return the content of scores.npz. Rows are in the data set's order, and classes in the manifest's."""
    assessment, buffer = result.assessment, io.BytesIO()
    np.savez(
        buffer,
        lines=get_lines(dataset).to_numpy(np.int64),
        labels=assessment.y,
        scores=assessment.scores,
        suggested_labels=assessment.suggested_labels.astype(np.int32),
        suspect_mask=assessment.suspect_mask,
        probabilities=assessment.probabilities.astype(np.float32),
        likelihoods=assessment.likelihoods.astype(np.float32),
        posterior=assessment.posterior.astype(np.float32),
    )
    return buffer.getvalue()


class OutputDirectory:
    """Writes an audit's files. It replaces a file only if the manifest shows it to be an unedited output."""

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, dict[str, dict[str, str]]()
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise NoisesweepError(f"Cannot create the output directory {path}: {error.strerror}.") from None
        self._previous_files = (read_manifest(path) or {}).get("files", {})

    def write_output(self, role: str, content: bytes) -> Path:
        """Write the file of a role in DEFAULT_FILE_NAMES, under a numbered name if the default is in use."""
        digest = hashlib.sha256(content).hexdigest()
        replaceable_digests = {digest, self._previous_files.get(role, {}).get("sha256")}
        path = default_path = self.path / DEFAULT_FILE_NAMES[role]
        numbers = count(2)
        while path.exists(follow_symlinks=False) and not (
            path.is_file(follow_symlinks=False) and _compute_file_digest(path) in replaceable_digests
        ):
            path = default_path.with_stem(f"{default_path.stem}-{next(numbers)}")
        write_file_atomically(path, content)
        self._files[role] = {"name": path.name, "sha256": digest}
        return path

    def write_manifest(self, fields: dict[str, Any]) -> None:
        """Write `fields` to the manifest, with the name and digest of each file that was written."""
        manifest = {"format": FORMAT_NAME, "version": FORMAT_VERSION, **fields, "files": self._files}
        write_file_atomically(self.path / MANIFEST_NAME, json.dumps(manifest, indent=2).encode() + b"\n")


def _compute_file_digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise NoisesweepError(f"Cannot read {path}: {error.strerror}.") from None
