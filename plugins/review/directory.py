"""Reading an audit directory's source, together with its verdicts."""

import hashlib
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from noisesweep import Dataset, FloatArray, NoisesweepError, Table
from noisesweep._utils.formatting import format_shell_command
from noisesweep.data.load import read_dataset
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared.verdicts.store import VerdictStore
from noisesweep.plugins.audit.directory import MANIFEST_NAME, describe_source, read_manifest


class AuditedSource(NamedTuple):
    """The current content of an audit's source. `is_changed` is true if the audit was of other content."""

    manifest: dict[str, Any]
    options: ReadOptions
    dataset: Dataset
    store: VerdictStore
    is_changed: bool


def open_audited_source(directory: Path) -> AuditedSource:
    """Read the source of the audit in `directory` with that audit's options, and print the store's notes."""
    if (manifest := read_manifest(directory)) is None:
        raise NoisesweepError(
            f"Expected the output directory of `noisesweep audit`; {directory} has no {MANIFEST_NAME}."
        )
    source = manifest["source"]
    options = ReadOptions(**source["read_options"], allow_no_attributes=True)
    dataset = read_dataset(source["path"], options)
    current_source = source | describe_source(dataset)
    store = VerdictStore(directory, dataset, current_source)
    for note in store.notes:
        print(note)
    return AuditedSource(manifest, options, dataset, store, current_source["sha256"] != source["sha256"])


def read_verified_dataset(directory: Path) -> tuple[Dataset, pd.Series]:
    """Return the current source of the audit in `directory`, and the true labels of its verified rows.

    The labels are indexed as the data set's X, and include those that were confirmed unchanged.
    """
    source = open_audited_source(directory)
    return source.dataset, source.store.get_verified_labels()


def read_audit_scores(directory: Path, source: AuditedSource, table: Table) -> tuple[FloatArray, FloatArray]:
    """Return the audit's (rows, classes) probabilities, and its posterior without any row's own verdict."""
    entry = source.manifest["files"]["scores"]
    path = directory / entry["name"]
    content = path.read_bytes() if path.is_file() else b""
    if not source.is_changed and hashlib.sha256(content).hexdigest() == entry["sha256"]:
        arrays = dict(np.load(io.BytesIO(content)))
        if np.array_equal(arrays["labels"], table.y):
            probabilities, posterior = arrays["probabilities"], arrays["posterior"]
            is_verified = source.dataset.X.index.isin(source.store.get_verified_labels().index)
            is_fixed = (is_verified & (arrays["scores"] == 0)) | (arrays["scores"] == 1)
            joint = probabilities[is_fixed] * arrays["likelihoods"][is_fixed].astype(np.float64) + 1e-30
            posterior[is_fixed] = joint / joint.sum(axis=1, keepdims=True)
            return probabilities, posterior
    raise NoisesweepError(
        f"{source.dataset.source if source.is_changed else path} has changed since the audit. "
        f"Repeat `noisesweep audit` with {format_shell_command('--out', directory)}; it keeps the verdicts."
    )
