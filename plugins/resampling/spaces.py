"""The values that `tune.space` gives each parameter: a list, a range or a SciPy distribution."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisesweep import NoisesweepError

_SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, inclusive. They are integers if both bounds are."""

    low: float
    high: float
    log: bool = False

    def rvs(self, random_state: np.random.Generator) -> float:
        """Draw one value, uniformly or log-uniformly. The name is that of SciPy's distributions."""
        is_integer = isinstance(self.low, int) and isinstance(self.high, int)
        low, high = self.low, self.high + is_integer
        fraction = random_state.random()
        value = low * (high / low) ** fraction if self.log else low + (high - low) * fraction
        value = math.floor(value) if is_integer else float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
        return min(max(value, self.low), self.high)


def flatten_space(space: Mapping[str, Any]) -> dict[str, Any]:
    """Return a list or a distribution for each dotted key of `space`, which may be nested."""
    if not (flat_space := dict(_iterate_keys(space, ""))):
        raise NoisesweepError(
            "tune.space must give at least one key, as in {learner.confidence:[0.05,0.25]}."
        )
    return flat_space


def draw_values(key: str, values: Any, count: int, seed: int) -> list[Any]:
    """Draw `count` values for `key`. They depend on no other key, and a smaller count gives a prefix."""
    rng = np.random.default_rng([seed, *key.encode()])
    if not isinstance(values, list):
        return [np.asarray(values.rvs(random_state=rng)).item() for _ in range(count)]
    if not values:
        raise NoisesweepError(f"tune.space must give at least one value for {key}; got [].")
    return [values[int(rng.random() * len(values))] for _ in range(count)]


def _iterate_keys(space: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, values in space.items():
        key = prefix + (name if "." in name else name.replace("__", ".", 1))
        if isinstance(values, Mapping) and "." in key and values.keys() & {"low", "high"}:
            yield key, _parse_range(key, values)
        elif isinstance(values, Mapping):
            yield from _iterate_keys(values, f"{key}.")
        elif isinstance(values, list | tuple | range | np.ndarray):
            yield key, list(values)
        else:
            yield key, values if hasattr(values, "rvs") else [values]


def _parse_range(key: str, fields: Mapping[str, Any]) -> Range:
    try:
        parsed = Range(**fields)
        if -math.inf < parsed.low < parsed.high < math.inf and (parsed.low > 0 or not parsed.log):
            return parsed
    except TypeError:
        pass
    raise NoisesweepError(
        f"tune.space has the range {dict(fields)} for {key}. Expected numbers low < high, and low > 0 if log "
        "is true, as in {low:0.01,high:100.0,log:true}."
    )
