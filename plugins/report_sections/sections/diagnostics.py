"""An ensemble's gain against imbalance and overlap, and each member's accuracy against its bag's noise."""

import numpy as np
import pandas as pd

from noisesweep._utils.formatting import format_count
from noisesweep.kinds import Kind
from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.formatting import format_measure_name, format_number
from noisesweep.plugins.report_sections.score_array import Scenario, average_known
from noisesweep.plugins.report_sections.sections.ablations import find_ablation_pairs
from noisesweep.report import Figure, Group, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.cells import FINISHED

MAX_POINTS = 700
CHARACTERISTIC_TITLES = frozendict(imbalance="Imbalance ratio", nn_error="1-NN error", fisher="Fisher ratio")
_CHARACTERISTIC_COLUMNS = [
    f"{name}_{stage}" for name in CHARACTERISTIC_TITLES for stage in ("clean", "noisy")
]
_CONDITION_KEYS = [*Scenario._fields, "level"]
_POINT_KEYS = [*_CONDITION_KEYS, "dataset"]


class Diagnostics(AlignedSection):
    """An ensemble's gain against imbalance and overlap, and each bag's noise against its accuracy."""

    position = 65
    needs = ("members", "difficulty")
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        return Section("Where an ensemble gains", [*_build_gain_parts(results), _build_bag_figure(results)])


def _build_gain_parts(results: AlignedResults) -> list[Table | Figure]:
    if not (results.has_measure(_CHARACTERISTIC_COLUMNS[0]) and (gains := _compute_ensemble_gains(results))):
        return []
    characteristics = results.cells.reindex(columns=[*_POINT_KEYS, *_CHARACTERISTIC_COLUMNS])
    points = pd.DataFrame(gains, columns=[*_POINT_KEYS, "gain"]).drop_duplicates(_POINT_KEYS)
    points = points.join(characteristics.groupby(_POINT_KEYS).mean(), on=_POINT_KEYS)
    gain_title = f"Gain in {format_measure_name(results.metrics[0])}"
    definition = (
        "The gain is a method's lead with an ensemble over itself without, averaged over the methods."
    )
    groups = []
    for (*scenario_fields, level), group in points.groupby(_CONDITION_KEYS, sort=False):
        scenario = Scenario(*scenario_fields)
        rows: list[Row] = [
            [dataset, *(format_number(value, ".3f") for value in values), format_number(gain, "+.4f")]
            for dataset, gain, *values in group[["dataset", "gain", *_CHARACTERISTIC_COLUMNS]]
            .to_numpy()
            .tolist()
        ]
        groups.append(Group(scenario.format_condition(level), scenario.get_csv_keys(level), rows))
    columns = [
        f"{title} {stage}" for title in CHARACTERISTIC_TITLES.values() for stage in ("before", "after")
    ]
    table = Table(
        "imbalance_and_overlap",
        "Imbalance and overlap, before and after noise",
        definition,
        ["Data set", *columns, gain_title],
        groups,
        is_collapsed=True,
    )
    if len(points) < 3:
        return [table]
    sample, caption_suffix = _sample_points(points)
    caption = (
        "The ensemble's gain against the imbalance and overlap of the training data: a point for each data "
        "set, noise model and level. Classes overlap more as the 1-NN error rises and the Fisher ratio "
        f"falls. {definition}{caption_suffix}"
    )
    titles = {f"{name}_noisy": title for name, title in CHARACTERISTIC_TITLES.items()}
    figure = figures.make_figure(
        "ensemble_gain", caption, lambda: figures.draw_gain_scatter(sample, titles, gain_title)
    )
    return [figure, table]


def _compute_ensemble_gains(results: AlignedResults) -> list[tuple]:
    """Return the values of _POINT_KEYS and the mean gain for each condition and data set."""
    gains = []
    for array in results.main_arrays:
        level_indices, methods, baselines = find_ablation_pairs(results, array, Kind.ENSEMBLE)
        advantages = array.compute_advantages(level_indices, methods, baselines)
        for index in np.unique(level_indices):
            means = zip(
                array.datasets, average_known(advantages[level_indices == index].T).tolist(), strict=True
            )
            gains += [
                (*array.get_scenario(index), array.levels[index], dataset, mean) for dataset, mean in means
            ]
    return gains


def _build_bag_figure(results: AlignedResults) -> Figure | None:
    cells = results.cells[(results.cells["status"] == FINISHED) & (results.cells["level"] > 0)]
    if results.source.members is None or "cell" not in cells or (members := results.source.members()).empty:
        return None
    members = cells[["cell", "level"]].drop_duplicates("cell").merge(members, on="cell").dropna()
    measures = ["noise_share", "accuracy"]
    residuals = members[measures] - members.groupby("cell")[measures].transform("mean")
    if len(members) < 3 or not (residuals.std() > 1e-9).all():
        return None
    sample, caption_suffix = _sample_points(members.join(residuals.add_suffix("_centred")))
    caption = (
        "The fraction of corrupted rows in each bag against that member's accuracy on the clean test fold. "
        "The right panel subtracts each cell's means, which removes the effects of data set, level and "
        f"method. Its correlation is {residuals['noise_share'].corr(residuals['accuracy']):+.2f} over "
        f"{format_count(len(members), 'member')}.{caption_suffix}"
    )
    return figures.make_figure("bags", caption, lambda: figures.draw_bag_scatter(sample))


def _sample_points(points: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return up to MAX_POINTS shuffled `points`, and a caption sentence if some were omitted."""
    caption_suffix = f" A random {MAX_POINTS} of the {len(points):,} points are drawn." * (
        len(points) > MAX_POINTS
    )
    return points.sample(min(len(points), MAX_POINTS), random_state=0), caption_suffix
