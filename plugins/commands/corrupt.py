"""`noisesweep corrupt`: a noisy copy of a data file."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import noisesweep as ns
from noisesweep import Command, Dataset, NoisesweepError
from noisesweep._utils.files import write_file_atomically
from noisesweep._utils.formatting import format_count, format_label, format_list
from noisesweep.components.supports import get_decline_reason
from noisesweep.components.values import format_cell
from noisesweep.data.format import find_format
from noisesweep.data.options import expand_user_path
from noisesweep.errors import PluginError
from noisesweep.plugins._shared.command_arguments import add_set_argument, parse_set_arguments
from noisesweep.plugins._shared.read_arguments import (
    add_read_arguments,
    check_outputs_are_not_inputs,
    read_source,
)
lazy from noisesweep.plugins.commands.drawing import draw_changes

_MAX_TRANSITION_COUNT = 30
_PLOT_SUFFIXES = (".png", ".pdf", ".svg")


class Corrupt(Command):
    """Write a noisy copy of a data file."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", metavar="IN", help="a data file, a registered name or openml:ID")
        parser.add_argument("out", metavar="OUT", type=expand_user_path, help="its suffix gives the format")
        parser.add_argument("--noise", default="uniform", metavar="NAME", help="default: uniform")
        parser.add_argument("--level", type=float, required=True, help="a fraction from 0 to 1")
        parser.add_argument("--seed", type=int, default=0, help="default: 0")
        add_set_argument(parser)
        parser.add_argument("--list", action="store_true", help="print each changed row")
        parser.add_argument(
            "--plot", type=expand_user_path, metavar="FILE", help="draw the changes: .png, .pdf or .svg"
        )
        parser.add_argument(
            "--axes", nargs=2, metavar=("X", "Y"), help="two attributes to draw; default: PCA"
        )
        add_read_arguments(parser)

    def run(self, arguments: Namespace) -> None:
        _validate_arguments(arguments)
        model = ns.make_noise(arguments.noise, **parse_set_arguments(arguments))
        clean_data = read_source(arguments.source, arguments)
        check_outputs_are_not_inputs(clean_data, [arguments.out, arguments.plot], arguments.data_dir)
        if reason := get_decline_reason(model, clean_data.table()):
            raise NoisesweepError(f"{arguments.noise} {reason}.")
        try:
            result = ns.corrupt(clean_data.X, clean_data.y, model, level=arguments.level, seed=arguments.seed)
        except PluginError as error:
            raise PluginError(f"The noise model {arguments.noise!r} {error}") from None
        noisy_data = replace(clean_data, X=result.X, y=result.y)
        title = f"{arguments.noise} at {100 * arguments.level:g}%"
        files = _render_outputs(arguments, clean_data, noisy_data, result.changed, title)
        for path, content in files.items():
            write_file_atomically(path, content)
        change_mask = _find_changed_cells(clean_data, noisy_data)
        print(_format_summary(title, clean_data, noisy_data, change_mask))
        if arguments.list:
            print(_format_changed_rows(clean_data, noisy_data, change_mask))
        print(f"Wrote {' and '.join(map(str, files))}")


def _validate_arguments(arguments: Namespace) -> None:
    if not 0 <= arguments.level <= 1:
        raise NoisesweepError(f"--level {arguments.level:g} is not valid: expected a fraction from 0 to 1.")
    if arguments.seed < 0:
        raise NoisesweepError(f"--seed {arguments.seed} is not valid: expected 0 or more.")
    if arguments.plot and arguments.plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise NoisesweepError(f"--plot {arguments.plot} must end with one of {', '.join(_PLOT_SUFFIXES)}.")
    if arguments.axes and not arguments.plot:
        raise NoisesweepError("--axes needs --plot FILE.")


def _render_outputs(
    arguments: Namespace, clean_data: Dataset, noisy_data: Dataset, is_changed: np.ndarray, title: str
) -> dict[Path, bytes]:
    if arguments.out.is_dir() or (writer := find_format(arguments.out)) is None:
        raise NoisesweepError(f"Cannot write {arguments.out}: expected a file name.")
    files = {arguments.out: writer.write(noisy_data, arguments.out)}
    if arguments.plot:
        suffix = arguments.plot.suffix[1:].lower()
        files[arguments.plot] = draw_changes(
            clean_data, noisy_data, is_changed, arguments.axes, title, suffix
        )
    return files


def _find_changed_cells(clean_data: Dataset, noisy_data: Dataset) -> pd.DataFrame:
    """Return a mask of the cells that differ. The class is the last column."""
    old_cells, new_cells = _join_labels(clean_data), _join_labels(noisy_data)
    return (old_cells != new_cells) & ~(old_cells.isna() & new_cells.isna())


def _join_labels(dataset: Dataset) -> pd.DataFrame:
    return pd.concat([dataset.X, dataset.y], axis=1)


def _format_summary(title: str, clean_data: Dataset, noisy_data: Dataset, change_mask: pd.DataFrame) -> str:
    is_cell_changed = change_mask.to_numpy()
    is_relabelled, is_row_changed = is_cell_changed[:, -1], is_cell_changed.any(axis=1)
    lines = [
        f"{title}: changed {is_row_changed.sum():,} of {format_count(len(is_row_changed), 'row')} "
        f"(realised rate {is_row_changed.mean():.2%}): "
        f"{format_count(is_relabelled.sum(), 'label')} and "
        f"{format_count(is_cell_changed[:, :-1].sum(), 'attribute value')}"
    ]
    old_codes, new_codes = clean_data.y.cat.codes.to_numpy(), noisy_data.y.cat.codes.to_numpy()
    classes = [format_label(label) for label in clean_data.y.cat.categories]
    transitions = Counter(
        sorted(zip(old_codes[is_relabelled].tolist(), new_codes[is_relabelled].tolist(), strict=True))
    )
    for (old_class, new_class), count in transitions.most_common(_MAX_TRANSITION_COUNT):
        lines.append(f"  {classes[old_class]} -> {classes[new_class]}: {count:,}")
    if len(transitions) > _MAX_TRANSITION_COUNT:
        lines.append(
            f"  and {len(transitions) - _MAX_TRANSITION_COUNT:,} rarer ones; --list prints every row"
        )
    if empty_classes := [classes[label] for label in np.setdiff1d(old_codes, new_codes)]:
        noun = "class" if len(empty_classes) == 1 else "classes"
        lines.append(
            f"The noise emptied the {noun} {format_list(empty_classes, 20)}: no rows are left there."
        )
    return "\n".join(lines)


def _format_changed_rows(clean_data: Dataset, noisy_data: Dataset, change_mask: pd.DataFrame) -> str:
    lines = pd.Series(clean_data.lines)
    changes_by_line: dict[int, list[str]] = {}
    for (name, old_values), (_, new_values) in zip(
        _join_labels(clean_data).items(), _join_labels(noisy_data).items(), strict=True
    ):
        is_changed = change_mask[name].to_numpy()
        for line, *values in zip(
            lines[is_changed], old_values[is_changed], new_values[is_changed], strict=True
        ):
            old_text, new_text = (
                "?" if pd.isna(value) else format_label(format_cell(value)) for value in values
            )
            changes_by_line.setdefault(line, []).append(f"{format_label(name)} {old_text} -> {new_text}")
    return "\n".join(
        f"{lines.name} {line}: {'; '.join(changes_by_line[line])}" for line in sorted(changes_by_line)
    )
