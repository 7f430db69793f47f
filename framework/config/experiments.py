"""Composition of an `experiment` outside a Hydra application, for `noisesweep.sweep`."""

import os
from collections.abc import Iterable
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from omegaconf import OmegaConf

from noisesweep.config.errors import convert_hydra_errors
from noisesweep.config.jobs import Grid, GridComposer, resolve_interpolations
from noisesweep.config.options import store_options, store_sweeper
from noisesweep.errors import NoisesweepError
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.grid import Job


def compose_experiment(
    name: str, config_dir: str | os.PathLike[str] | None, registry: Registry
) -> list[Grid]:
    """Return the grids of a preset, or of `experiment/NAME.yaml` in `config_dir`.

    A private config loader is used, so that the caller may be a Hydra application itself.
    """
    store_options(registry)
    store_sweeper()
    setup_globals()
    search_path = create_config_search_path("pkg://noisesweep.conf")
    if config_dir is not None:
        if not (directory := Path(config_dir).expanduser().resolve()).is_dir():
            raise NoisesweepError(f"config_dir={config_dir} is not a directory.")
        search_path.prepend("config_dir", f"file://{directory}", SearchPathQuery(provider="schema"))
    with convert_hydra_errors(registry):
        return GridComposer(ConfigLoaderImpl(search_path), "config", registry).compose_grids(
            [f"experiment={name}"]
        )


def resolve_experiment_jobs(jobs: Iterable[Job], registry: Registry) -> list[Job]:
    """Return `jobs` with the interpolations of their experiment resolved."""
    with convert_hydra_errors(registry):
        return list(resolve_interpolations(jobs, OmegaConf.create()))
