"""The internal helpers of the core that method plugins may use, beside the public API."""

from noisesweep.components.class_weights import get_values_by_class
from noisesweep.components.encoding import differ_beyond_rounding
from noisesweep.components.noise import apply_noise
from noisesweep.components.supports import get_decline_reason
from noisesweep.components.table import as_read_only
from noisesweep.components.values import casefold_text
from noisesweep.errors import make_unknown_name_error

__all__ = [
    "apply_noise",
    "as_read_only",
    "casefold_text",
    "differ_beyond_rounding",
    "get_decline_reason",
    "get_values_by_class",
    "make_unknown_name_error",
]
