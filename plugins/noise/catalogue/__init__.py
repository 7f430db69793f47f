"""The built-in noise models, with one module for each family."""

from collections.abc import Callable

from noisesweep import NoiseModel
from noisesweep.plugins.noise.catalogue import (
    attributes,
    borderline,
    combined,
    fitted,
    per_class,
    random_labels,
    regions,
    related_classes,
)

FAMILIES = (random_labels, per_class, related_classes, borderline, regions, fitted, attributes, combined)
MODELS: list[Callable[..., NoiseModel]] = [model for family in FAMILIES for model in family.MODELS]
