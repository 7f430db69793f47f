"""Twin metrics: the loss caused by noise, relative to the same method on clean data."""

import math

from noisesweep import TwinMetric


class Ela(TwinMetric):
    """Equalised loss of accuracy: (1 - noisy) / clean. Lower is better."""

    def compare(self, noisy: float, clean: float) -> float:
        return (1 - noisy) / clean if clean else math.nan


class Rla(TwinMetric):
    """Relative loss of accuracy: (clean - noisy) / clean. Lower is better."""

    def compare(self, noisy: float, clean: float) -> float:
        return (clean - noisy) / clean if clean else math.nan
