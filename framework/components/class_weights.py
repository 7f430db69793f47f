"""Parameters that give a value for each class, such as `class_weight`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from noisesweep._utils.parameters import NonNegative
from noisesweep.components.table import FloatArray
from noisesweep.errors import NoisesweepError, make_unknown_name_error

# If a `TableClassifier` annotates `class_weight` with this type, `fit_table` applies it to the sample.
ClassWeight = Literal["balanced"] | dict[Any, NonNegative] | None


def get_values_by_class(
    mapping: Mapping[Any, Any], classes: Sequence[Hashable], default: Any, owner: str
) -> list[Any]:
    """Return the value in `mapping` for each class. Keys also match as text, so 1 matches "1"."""
    values = [
        mapping.get(name, {str(key): mapping[key] for key in mapping}.get(str(name))) for name in classes
    ]
    class_names = [str(name) for name in classes]
    for key in mapping:
        # A fold may lack a class, so an unknown key is an error only if some class has no value.
        if None in values and key not in classes and str(key) not in class_names:
            raise make_unknown_name_error("class", str(key), class_names, owner)
    return [default if value is None else value for value in values]


def compute_class_weights(
    class_weight: Any, classes: Sequence[Hashable], class_totals: NDArray[Any]
) -> FloatArray:
    """Return the weight of each class, given the current total weight of its rows in `class_totals`."""
    if class_weight == "balanced":
        return 1 / np.where(class_totals > 0, class_totals, np.inf)
    weights = np.array(get_values_by_class(class_weight, classes, 1.0, "class_weight"), float)
    if not weights[class_totals > 0].any():
        raise NoisesweepError("class_weight gives every training row a weight of 0.")
    return weights
