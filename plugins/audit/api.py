"""`noisesweep.audit`: label error detection from Python."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from noisesweep import Dataset, NoisesweepError
from noisesweep.cells.digests import derive_seed
from noisesweep.data.load import read_frame
from noisesweep.plugins.audit.external import align_embeddings, align_probabilities, align_verified_labels
from noisesweep.plugins.audit.result import Audit
from noisesweep.plugins.audit.stack.components import check_table_size
from noisesweep.plugins.audit.stack.stack import ExternalEvidence, Stack


def audit(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    probabilities: Any = None,
    embeddings: Any = None,
    verified: pd.Series | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Score each label of `y` as an error and estimate the noise rate. Warn if the result is inconclusive.

    X: attributes and text columns. It may be None if there are `probabilities` or `embeddings`.
    groups: (rows,). Each row is scored by models that were fitted without its group, such as its patient.
    probabilities: (rows, classes), out-of-sample predictions of another model.
    embeddings: (rows, dimensions). DataFrames are joined to X by index, and arrays by row order.
    verified: the true labels of some rows, indexed as X.
    """
    if X is None:
        X = pd.DataFrame(index=y.index if isinstance(y, pd.Series | pd.DataFrame) else range(len(y)))
    result = audit_dataset(read_frame(X, y, groups), probabilities, embeddings, verified, seed, progress)
    if not result.conclusive:
        warnings.warn(result.notes[0], stacklevel=2)
    return result


def audit_dataset(
    dataset: Dataset,
    probabilities: Any = None,
    embeddings: Any = None,
    verified: pd.Series | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Audit the labels of `dataset`. The other parameters are those of `audit`."""
    table, index = replace(dataset, observed=None).table(), dataset.X.index
    if len(table.classes) < 2:
        raise NoisesweepError(f"An audit needs at least two classes; got {len(table.classes)}.")
    if table.groups is not None and np.ptp(table.groups) == 0:
        raise NoisesweepError("An audit needs at least two groups, to hold each one out; got 1.")
    if reason := check_table_size(table):
        raise NoisesweepError(f"An audit {reason}.")
    if not dataset.X.shape[1] and probabilities is None and embeddings is None:
        raise NoisesweepError(
            "An audit needs attributes, text, probabilities or embeddings; got only labels."
        )
    external = ExternalEvidence(
        None if probabilities is None else align_probabilities(probabilities, table, index),
        None if embeddings is None else align_embeddings(embeddings, index),
        None if verified is None else align_verified_labels(verified, table, index),
    )
    rng = np.random.default_rng(derive_seed("filter", seed=int(seed)))
    with tqdm(bar_format="Auditing [{elapsed}] {desc}", disable=not progress, leave=False) as bar:
        stack = Stack(table, np.ones(len(table)), None, rng, bar.set_description_str, external=external)
    names = [*(attribute.name for attribute in table.attributes), *table.text]
    importances = pd.Series(stack.compute_importances(table), names)
    return Audit.from_assessment(stack.assessment, table, index, importances, external.probabilities)
