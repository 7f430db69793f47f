"""The two numeric forms of a table's text: sparse TF-IDF terms, and a dense embedding of those terms.

A component that sets `reads_text = True` receives `Table.text` itself. For any other, the text is replaced
by the embedding's columns, so that it works on text without knowing of it.
"""

from dataclasses import replace

import numpy as np
lazy from scipy import sparse
lazy from sklearn.preprocessing import normalize
lazy from sklearn.utils.extmath import randomized_svd

from noisesweep.components.table import Attribute, FloatArray, Table, as_read_only
lazy from noisesweep.components.text_features import TextVectorizer

MAX_EMBEDDING_DIMENSIONS = 64
# The later dimensions of a small table are noise, which standardisation would give equal weight.
ROWS_PER_DIMENSION = 10
MAX_EMBEDDING_FIT_ROWS = 10_000


class TextEncoder:
    """The vocabulary of one training table, and its latent semantic analysis. Neither depends on labels."""

    def __init__(self, table: Table) -> None:
        self._vectorizer = TextVectorizer()
        terms = self._vectorizer.fit_transform(table.text)
        table.cached_on_attributes(_get_term_cache)[self] = terms
        self._projection: FloatArray | None = None

    @staticmethod
    def from_table(table: Table) -> TextEncoder:
        """Return the encoder fitted to `table`, which all its users share."""
        return table.cached_on_attributes(TextEncoder)

    def compute_terms(self, table: Table) -> sparse.csr_array:
        """Return the TF-IDF matrix (rows, terms) of any table that has the training table's text columns."""
        if self not in (cache := table.cached_on_attributes(_get_term_cache)):
            cache[self] = self._vectorizer.transform(table.text)
        return cache[self]

    def fit_embedding(self, table: Table) -> None:
        """Fit the projection to the terms of `table`, the training table, unless that has been done."""
        if self._projection is not None:
            return
        terms = self.compute_terms(table)
        terms = terms[np.sort(np.random.default_rng(0).permutation(len(table))[:MAX_EMBEDDING_FIT_ROWS])]
        # Without any recurring term, one constant column keeps the table valid for every learner.
        self._projection = np.zeros((terms.shape[1], 1), np.float32)
        if dimension_count := min(
            MAX_EMBEDDING_DIMENSIONS, 1 + len(table) // ROWS_PER_DIMENSION, terms.shape[1]
        ):
            self._projection = randomized_svd(terms, dimension_count, n_iter=3, random_state=0)[2].T

    def embed_rows(self, table: Table) -> FloatArray:
        """Return `table.X` followed by the unit-length embedding of each row's text."""
        return table.cached_on_attributes(_append_embedding, self)


def embed_text(table: Table) -> Table:
    """Return the training table `table` with its text replaced by numeric attributes."""
    return table.cached(_replace_text) if table.text else table


def adapt_text(component: object, table: Table) -> Table:
    """Return `table` in the form that `component` reads."""
    return table if getattr(component, "reads_text", False) else embed_text(table)


def _replace_text(table: Table) -> Table:
    # Relabelled copies share the cache of sorted columns and neighbours.
    embedded = table.cached_on_attributes(_build_embedded_table)
    return replace(embedded, y=table.y, groups=table.groups, observed=table.observed, inputs=table.inputs)


def _build_embedded_table(table: Table) -> Table:
    encoder = TextEncoder.from_table(table)
    encoder.fit_embedding(table)
    X = encoder.embed_rows(table)
    attributes = [Attribute(f"text[{index}]") for index in range(X.shape[1] - table.X.shape[1])]
    return Table(X, np.zeros(len(table), np.int32), (*table.attributes, *attributes), table.classes)


def _append_embedding(table: Table, encoder: TextEncoder) -> FloatArray:
    embedding = normalize(encoder.compute_terms(table) @ encoder._projection)
    return as_read_only(np.hstack([table.X, embedding]), np.float64)


def _get_term_cache(table: Table) -> dict[TextEncoder, sparse.csr_array]:
    return {}
