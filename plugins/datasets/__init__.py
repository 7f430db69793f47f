"""Data sets by name: scikit-learn's, generated ones, and those of two papers."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.datasets import bundled, generated, papers


@hookimpl
def noisesweep_datasets() -> Factories:
    return {**bundled.FACTORIES, **generated.create_factories(), **papers.create_factories()}
