"""scikit-learn's k-nearest neighbours, for training sets of any size."""

from typing import Self

from sklearn.neighbors import KNeighborsClassifier

from noisesweep import FloatArray, IntArray


class CappedNeighboursClassifier(KNeighborsClassifier):
    """A `KNeighborsClassifier` whose `n_neighbors` is capped at the number of training rows."""

    def fit(self, X: FloatArray, y: IntArray) -> Self:
        self.n_neighbors: int = min(self.n_neighbors, len(y))
        return super().fit(X, y)
