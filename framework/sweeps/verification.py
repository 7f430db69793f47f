"""Verification of stored cells that ran user code, by computing one fold of each again.

No tracer sees everything that such code depends on, for example a file that compiled code reads.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing

from noisesweep._utils.formatting import format_count, format_list
from noisesweep.cells.batch import Failure
from noisesweep.cells.cell import Cell, ConfiguredComponent
from noisesweep.execution.executor import Executor
from noisesweep.store.result_cache import ResultCache
from noisesweep.sweeps.compute import execute_schedule
from noisesweep.sweeps.metric_set import MetricSet
from noisesweep.sweeps.run_options import RunOptions
from noisesweep.sweeps.schedule import Schedule


class ReuseVerifier:
    """Keeps the keys of `cells` pointing only at stored results that the user's code still gives."""

    def __init__(self, cells: Sequence[Cell], cache: ResultCache, metrics: MetricSet) -> None:
        self._cache, self._metrics = cache, metrics
        diagnostics = filter(None, map(metrics.get_diagnostic, metrics.outputs))
        self._user_diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic.code.is_user_code]
        self._labels = {cell: labels for cell in cells if (labels := self._get_user_labels(cell))}
        self._register_keys()

    def select_splits(self, run_counts: Mapping[str, int]) -> dict[str, set[int]]:
        """Return the splits to compute again, by cell key.

        The split advances with the cell's number of runs in `run_counts`, and differs between adjacent
        cells, so that a change that affects only some folds is found as early as possible.
        """
        selected_splits = {}
        for index, cell in enumerate({cell.key: cell for cell in self._labels}.values()):
            if splits := self._cache.get_reusable_splits(cell):
                selected_splits[cell.key] = {splits[(run_counts.get(cell.key, 0) + index) % len(splits)]}
                if 0 in splits and any(self._iterate_diagnostics(cell)):  # Only split 0 has diagnostics.
                    selected_splits[cell.key].add(0)
        return selected_splits

    def verify_cells(self, splits: Mapping[str, set[int]], options: RunOptions, executor: Executor) -> None:
        """Compute `splits`, and give a new key to each cell whose stored folds must not be reused."""
        cells = {cell.key: cell for cell in self._labels if cell.key in splits}
        print(f"Verifying {format_count(len(cells), 'stored cell')} of plugin or script code.", flush=True)
        schedule = Schedule(
            list(cells.values()),
            splits,
            self._cache.get_outputs,
            self._metrics.get_diagnostic,
            options.timeout,
        )
        failed_keys, changed_keys = set(), set()
        with closing(execute_schedule(schedule, options, executor)) as result_lists:
            for result in (result for results in result_lists for result in results):
                if isinstance(result, Failure):
                    failed_keys.add(result.cell)
                elif not self._cache.matches_stored_folds(result):
                    changed_keys.add(result.cell)
        labels, stale_cells = self._find_related_cells(changed_keys)
        if labels:
            print(
                f"The outputs of {format_list(labels)} differ from the stored ones, which are not reused. "
                "Either something that the code reads has changed, or it is not deterministic."
            )
            self._cache.invalidate_cells(stale_cells, labels)
        # A failure may be transient, so it does not invalidate the stored result for later sweeps.
        stale_cells += [cell for cell in self._labels if cell.key in failed_keys]
        if stale_cells:
            self._cache.assign_keys(stale_cells, allow_finished=False)
            self._register_keys()

    def resolve_conflicts(self) -> list[Cell]:
        """Give private keys to the cells of each component on which a concurrent sweep disagreed.

        Return these cells, which must be computed again.
        """
        labels, cells = self._find_related_cells(self._cache.conflicting_keys)
        if labels:
            print(f"A concurrent sweep stored other outputs of {format_list(labels)}. Computing them again.")
        self._cache.assign_private_keys(cells)
        self._cache.conflicting_keys.clear()
        self._register_keys()
        return cells

    def _register_keys(self) -> None:
        self._cache.user_code_keys = {cell.key for cell in self._labels}

    def _find_related_cells(self, keys: set[str]) -> tuple[list[str], list[Cell]]:
        """Return the user components of the cells with `keys`, and every cell that has one of them."""
        labels = {label for cell, labels in self._labels.items() if cell.key in keys for label in labels}
        return sorted(labels), [cell for cell, cell_labels in self._labels.items() if cell_labels & labels]

    def _get_user_labels(self, cell: Cell) -> set[str]:
        """Return labels such as `learner=mine`. A built-in that wraps another of them is left out."""
        components = [component for component in cell.components.values() if component.code.is_user_code]
        user_components = [component for component in components if component.version.endswith("*")]
        return _format_labels([*(user_components or components), *self._iterate_diagnostics(cell)])

    def _iterate_diagnostics(self, cell: Cell) -> Iterator[ConfiguredComponent]:
        return (item for item in self._user_diagnostics if item.instance.applies(cell.get_columns()))


def _format_labels(components: Iterable[ConfiguredComponent]) -> set[str]:
    return {f"{component.kind.key}={component.name}" for component in components}
