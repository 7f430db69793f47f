"""The Hydra application behind `noisesweep run`."""

import os
import shlex
import sys
import uuid
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any, ClassVar, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf._utils import get_omega_conf_dumper

from noisesweep._utils.credentials import redact_credentials
from noisesweep._utils.formatting import format_shell_command
from noisesweep.config.arguments import parse_arguments
from noisesweep.config.description import describe_jobs
from noisesweep.config.errors import convert_hydra_errors
from noisesweep.config.jobs import GridComposer, add_display_names, resolve_interpolations
from noisesweep.config.options import store_options, store_sweeper
from noisesweep.data.options import ReadOptions
from noisesweep.registry.files import create_registry
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.grid import AXIS_KINDS, EXPLICIT, Job, expand_grid, get_default_job, has_parameter
lazy from noisesweep.config.launcher import Launcher
lazy from noisesweep.sweeps.finalize import finalize_partitioned_sweep
lazy from noisesweep.sweeps.run import Origin, run_sweep


def run_hydra(command_arguments: Sequence[str]) -> bool:
    """Run the command line that follows `noisesweep run`, and return whether the sweep succeeded."""
    arguments = parse_arguments(command_arguments)
    registry = create_registry(arguments.plugins)
    registry.report_problems()
    store_options(registry)
    store_sweeper()
    command = format_shell_command("noisesweep", "run", *map(redact_credentials, command_arguments))
    app = SweepApp(command, registry, arguments.plugins, arguments.describe_only)
    sys.argv = [sys.argv[0], *arguments.flags, *arguments.overrides]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors instead of printing them.
    # Every config that Hydra prints or saves passes through this dumper.
    dumper = get_omega_conf_dumper()
    dumper.add_representer(str, lambda target, text: dumper.str_representer(target, redact_credentials(text)))
    # argparse validates each help text when it is added, and one of Hydra 1.3's is not a string.
    ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    with convert_hydra_errors(registry):
        hydra.main("pkg://noisesweep.conf", "config", version_base="1.3")(app)()
    return app.finalize_sweep()


class ConfigRecorder(Callback):
    """Keeps the config in the main process, which needs it to finalize the jobs of another sweeper."""

    config: ClassVar[DictConfig | None] = None

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        ConfigRecorder.config = config

    on_multirun_start = on_run_start


class SweepApp:
    """Hydra's task function. The built-in sweeper calls `sweep` once; any other calls the app for each job.

    describe_only: print what would be swept, as for `--cfg job`, and run nothing.
    """

    def __init__(self, command: str, registry: Registry, plugins: list[str], describe_only: bool) -> None:
        self._registries: dict[tuple[str, ...], Registry] = {tuple(plugins): registry}
        self._command, self._describe_only = command, describe_only
        self._sweep_id = uuid.uuid4().hex[:8]
        self._succeeded: bool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_registries": {}}

    def __call__(self, config: DictConfig) -> None:
        """Run one job of another sweeper, as part of a sweep that `finalize_sweep` completes."""
        registry = self._get_registry(config.plugins)
        (job,) = resolve_interpolations([cast(Job, OmegaConf.to_container(config))], config)
        job = add_display_names(job, HydraConfig.get().runtime.choices, registry)
        command_keys = [argument.lstrip("+").partition("=")[0] for argument in shlex.split(self._command)]
        override_keys = {argument.partition("=")[0] for argument in HydraConfig.get().overrides.task}
        for key, kind in AXIS_KINDS.items():
            explicit_names = [name.split(".")[1] for name in command_keys if name.startswith(f"{key}.")]
            # A preset's `++learner.precision` applies only to the learners that have that parameter.
            job[key] = {EXPLICIT: explicit_names} | {
                name: value
                for name, value in job[key].items()
                if f"++{key}.{name}" not in override_keys
                or has_parameter(kind, job[key], name, registry, declared_only=name not in explicit_names)
            }
        run_sweep([job | {"executor": "inline"}], registry, Origin(self._command, "", part_of=self._sweep_id))

    def sweep(self, context: Any, config: DictConfig, arguments: list[str]) -> None:
        """Run all jobs of `arguments`, as one sweep for each combination of run options."""
        registry = self._get_registry(config.plugins)
        HydraConfig.instance().set_config(config)
        composer = GridComposer(context.config_loader, config.hydra.job.config_name, registry)
        run_keys, jobs_by_options = _list_run_keys(registry), dict[str, list[Job]]()
        for base, swept, preset_keys in composer.compose_grids(arguments, config):
            for job in resolve_interpolations(expand_grid(base, swept, registry, preset_keys), config):
                jobs_by_options.setdefault(repr([job.get(key) for key in run_keys]), []).append(job)
        if self._describe_only:
            print(*map(describe_jobs, jobs_by_options.values()), sep="---\n", end="")
            self._succeeded = True
            return
        config.tracking.uri = None  # The jobs have it now, and a launcher may pickle the config to disk.
        has_launcher = config.hydra.runtime.choices["hydra/launcher"] != "basic"
        executor = Launcher(context, config) if has_launcher else None
        results = [
            run_sweep(jobs, registry, Origin(self._command, describe_jobs(jobs)), executor)
            for jobs in jobs_by_options.values()
        ]
        self._succeeded = all(result.succeeded for result in results)

    def finalize_sweep(self) -> bool:
        """Return whether the sweep succeeded. After another sweeper's jobs, first run the followers."""
        config = ConfigRecorder.config
        if self._succeeded is not None or config is None or config.dry_run:
            return self._succeeded is not False
        registry = self._get_registry(config.plugins)
        job = cast(
            Job, OmegaConf.to_container(OmegaConf.masked_copy(config, _list_run_keys(registry)), resolve=True)
        )
        return finalize_partitioned_sweep(job, self._sweep_id, registry)

    def _get_registry(self, plugins: Sequence[str]) -> Registry:
        """Return the registry for `plugins`, which a config file may set instead of the command line."""
        if tuple(plugins) not in self._registries:
            self._registries = {tuple(plugins): create_registry(plugins)}
            store_options(self._registries[tuple(plugins)])
        return self._registries[tuple(plugins)]


def _list_run_keys(registry: Registry) -> list[str]:
    """Return the keys that say how a sweep runs, as opposed to what its cells are."""
    cell_keys = {*AXIS_KINDS, *ReadOptions.list_keys(), "dataset", "test_set", "level", "seed", "protocol"}
    return [key for key in get_default_job(registry) if key not in cell_keys]
