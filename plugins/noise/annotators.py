"""Simulated annotators."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from noisesweep import Corruption, Count, NoiseModel, NoisesweepError, Share, Table
from noisesweep.plugins.noise.targets import Matrix, draw_random_weights


@dataclass(frozen=True)
class SimulatedAnnotators(NoiseModel):
    """Several answers for each row, from annotators of varied skill whose mean error rate is the level.

    annotators: the number of annotators. Each has its own random distribution of wrong labels for each class.
    answers: the number of annotators, drawn at random, who label each row. The first gives the row's label.
    spread: the error rates are evenly spaced within level ± spread * min(level, 1 - level).
    """

    annotators: Annotated[int, Interval(ge=1, le=1000)] = 10
    answers: Count = 3
    spread: Share = 0.8
    reads_text = True  # It ignores the attributes, so the text need not be embedded.

    def __post_init__(self) -> None:
        if self.answers > self.annotators:
            raise NoisesweepError(
                f"Expected answers to be at most annotators={self.annotators}; got answers={self.answers}."
            )

    def declines(self, table: Table) -> str | None:
        return "needs at least two classes" if len(table.classes) < 2 else None

    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        if len(table.classes) < 2:
            return Corruption()
        offsets = np.linspace(-1, 1, self.annotators)
        error_rates = level + self.spread * min(level, 1 - level) * (offsets - offsets.mean())
        draw_wrong_labels = Matrix(draw_random_weights)
        labels = np.column_stack(
            [
                np.where(rng.random(len(table)) < rate, draw_wrong_labels(table, rng), table.y).astype(
                    np.int32
                )
                for rate in error_rates
            ]
        )
        ranks = rng.permuted(
            np.broadcast_to(np.arange(self.annotators, dtype=np.int16), labels.shape), axis=1
        )
        return Corruption(y=labels[ranks == 0], annotations=np.where(ranks < self.answers, labels, -1))
