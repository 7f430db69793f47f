"""The metrics of a sweep, and the outputs that they require."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from noisesweep.cells.cell import ConfiguredComponent
from noisesweep.cells.outputs import BUILT_IN_OUTPUTS, get_missing_output_reason
from noisesweep.components.metric import Diagnostic, FoldMetric, Predictions, TwinMetric
from noisesweep.errors import NoisesweepError, PluginError, make_unknown_name_error
from noisesweep.kinds import Kind
from noisesweep.registry.registry import Registry
from noisesweep.store.frames import RESERVED_COLUMNS
from noisesweep.sweeps.configure import configure_component
from noisesweep.sweeps.grid import OBJECT, SWEPT_VALUES
from noisesweep.sweeps.run_options import RunOptions


class MetricSet:
    """The built metrics of a sweep.

    by_column: the fold metrics and twin metrics. bases: the column that each twin metric compares.
    outputs: the names of the outputs and diagnostics that each cell must store.
    """

    def __init__(self, options: RunOptions, registry: Registry) -> None:
        self._registry, self._parameters = registry, options.metric
        self._diagnostics: dict[str, ConfiguredComponent | None] = dict.fromkeys(BUILT_IN_OUTPUTS)
        for name in self._parameters.keys() - registry.get_components(Kind.METRIC).keys():
            raise make_unknown_name_error("metric", name, registry.get_components(Kind.METRIC))
        requested = {
            column: metric for entry in options.metrics for column, metric in self._build_variants(entry)
        }
        self.by_column = {
            column: metric
            for column, metric in requested.items()
            if not isinstance(metric.instance, Diagnostic)
        }
        self.bases: dict[str, str] = {}
        for column, metric in list(self.by_column.items()):
            if isinstance(metric.instance, TwinMetric):
                self.bases[column], base = next(self._build_variants(metric.instance.base))
                self.by_column.setdefault(self.bases[column], base)
        if not self.by_column:
            raise NoisesweepError(
                f"metrics={list(requested)} has only diagnostics. Add a score, such as accuracy."
            )
        consumers = [section.build() for section in registry.get_components(Kind.SECTION).values()]
        consumers += [metric.instance for metric in self.by_column.values()]
        self.outputs = {*options.outputs, *(requested.keys() - self.by_column.keys())}
        self.outputs.update(*(getattr(consumer, "needs", ()) for consumer in consumers))
        if self.outputs & (score_outputs := {"probabilities", "class_scores"}):  # One array serves both.
            self.outputs |= score_outputs

    @property
    def needs_twins(self) -> bool:
        return bool(self.bases)

    def get_diagnostic(self, name: str) -> ConfiguredComponent | None:
        """Return the diagnostic registered as `name`, or None if `name` is an ordinary output."""
        if name not in self._diagnostics and name in self._registry.get_components(Kind.METRIC):
            _, metric = next(self._build_variants(name))
            self._diagnostics[name] = metric if isinstance(metric.instance, Diagnostic) else None
        return self._diagnostics.get(name)

    def find_missing_output(self, column: str, folds: Sequence[Predictions]) -> tuple[str, str] | None:
        """Return an output that the metric of `column` needs and no fold has, and the reason."""
        for name in self.by_column[column].instance.needs:
            if not self.get_diagnostic(name) and not any(name in fold.outputs for fold in folds):
                return name, get_missing_output_reason(name)
        return None

    def _build_variants(self, entry: Any) -> Iterator[tuple[str, ConfiguredComponent]]:
        """Yield a column and a metric for each swept value. `entry` is a name, or a (name, object) pair."""
        name, instance = entry if isinstance(entry, tuple) else (str(entry), None)
        if name in RESERVED_COLUMNS:
            raise PluginError(f"The metric {name!r} has the name of a column of the results. Rename it.")
        section = {OBJECT: instance} if instance else self._parameters.get(name, {})
        swept = {
            key: value[SWEPT_VALUES]
            for key, value in section.items()
            if isinstance(value, dict) and SWEPT_VALUES in value
        }
        for values in product(*swept.values()):
            parameters = dict(zip(swept, values, strict=True))
            metric = configure_component(Kind.METRIC, {"name": name} | section | parameters, self._registry)
            if not isinstance(metric.instance, FoldMetric | TwinMetric | Diagnostic):
                raise PluginError(
                    f"The {metric} must inherit noisesweep.FoldMetric, TwinMetric or Diagnostic."
                )
            column = name + "".join(f".{key}_{value}" for key, value in parameters.items())
            yield re.sub(r"[^\w./-]", "_", column), metric
