"""Sequences of noise models."""

from typing import Annotated

from annotated_types import MinLen

from noisesweep import NoiseModel, Positive, Share, make_noise
from noisesweep.plugins._shared.component_specs import ComponentSpec, build_from_spec
from noisesweep.plugins.noise.catalogue.attributes import make_attribute_uniform_any
from noisesweep.plugins.noise.catalogue.random_labels import make_uniform, make_uniform_any
from noisesweep.plugins.noise.cells import AllNumeric, Cells
from noisesweep.plugins.noise.models import AttributeNoise, Chain
from noisesweep.plugins.noise.operators import Gaussian
from noisesweep.plugins.noise.selectors import Random


def make_chain(
    models: Annotated[tuple[ComponentSpec, ...], MinLen(1)] = ("attribute_gaussian", "uniform"),
    profile: tuple[Share, ...] | None = None,
) -> NoiseModel:
    """A sequence of any noise models."""
    return Chain(*(build_from_spec(make_noise, model) for model in models), profile=profile)


def make_combined_uniform_any(exact: bool = True) -> NoiseModel:
    """attribute_uniform_any, then uniform_any."""
    return Chain(make_attribute_uniform_any(exact), make_uniform_any(exact))


def make_combined_gaussian_uniform(k: Positive = 0.2, exact: bool = True) -> NoiseModel:
    """Gaussian noise on every number, then uniform label noise."""
    return Chain(AttributeNoise(AllNumeric(Cells(Random(exact))), Gaussian(k)), make_uniform(exact))


MODELS = (make_chain, make_combined_uniform_any, make_combined_gaussian_uniform)
