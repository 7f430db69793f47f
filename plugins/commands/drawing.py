"""A plot of the rows that noise changed."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from noisesweep import BoolArray, Dataset, FloatArray, NoisesweepError, NumericEncoding
from noisesweep._utils.formatting import format_label
from noisesweep.errors import make_unknown_name_error
from noisesweep.plugins._shared.palette import COLOURS, MARKERS

_MAX_POINT_COUNT = 20_000
_MAX_LEGEND_SIZE = 21


def draw_changes(
    clean_data: Dataset,
    noisy_data: Dataset,
    is_changed: BoolArray,
    axes: Sequence[str] | None,
    title: str,
    image_format: str,
) -> bytes:
    """Plot the clean and noisy rows side by side, on the attributes `axes` or two principal components."""
    rows = np.random.default_rng(0).permutation(len(is_changed))[:_MAX_POINT_COUNT]
    frames = (dataset.X.iloc[rows].select_dtypes(exclude="str") for dataset in (clean_data, noisy_data))
    clean_points, noisy_points, names = _project_rows(next(frames), next(frames), axes)
    classes = clean_data.y.cat.remove_unused_categories().cat.categories
    marker_size = float(np.clip(6000 / len(rows), 4, 28))
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}):
        figure = Figure(figsize=(10.5, 4.6), layout="constrained")
        clean_panel, noisy_panel = figure.subplots(1, 2, sharex=True, sharey=True)
        all_rows_mask, is_outlined = np.ones(len(rows), dtype=bool), is_changed[rows]
        handles = _scatter_classes(
            clean_panel,
            clean_points,
            clean_data.y.iloc[rows],
            classes,
            all_rows_mask,
            s=marker_size,
            lw=0,
            alpha=0.8,
        )
        _scatter_classes(
            noisy_panel,
            noisy_points,
            noisy_data.y.iloc[rows],
            classes,
            ~is_outlined,
            s=marker_size,
            lw=0,
            alpha=0.35,
        )
        _scatter_classes(
            noisy_panel,
            noisy_points,
            noisy_data.y.iloc[rows],
            classes,
            is_outlined,
            s=1.4 * marker_size,
            ec="black",
            lw=marker_size / 30,
        )
        sample_prefix = f"{len(rows):,} of " if len(rows) < len(is_changed) else ""
        clean_panel.set(
            title=f"{format_label(clean_data.name)}, clean\n{sample_prefix}{len(is_changed):,} rows",
            xlabel=names[0],
            ylabel=names[1],
        )
        noisy_panel.set(title=f"{title}\n{is_changed.sum():,} changed rows outlined", xlabel=names[0])
        if len(classes) <= _MAX_LEGEND_SIZE:
            legend = figure.legend(
                handles,
                list(map(format_label, classes)),
                loc="outside right upper",
                title=format_label(clean_data.y.name),
            )
            for handle in legend.legend_handles:
                handle.set_sizes([28])  # type: ignore[union-attr]
        stream = io.BytesIO()
        figure.savefig(stream, format=image_format, dpi=150)
    return stream.getvalue()


def _scatter_classes(
    panel: Any, points: FloatArray, labels: pd.Series, classes: pd.Index, rows: BoolArray, **style: Any
) -> list[Any]:
    return [
        panel.scatter(
            *points[rows & (labels == label).to_numpy()].T,
            color=COLOURS[index % len(COLOURS)],
            marker=MARKERS[(index + index // len(COLOURS)) % len(MARKERS)],
            **style,
        )
        for index, label in enumerate(classes)
    ]


def _project_rows(
    clean_data: pd.DataFrame, noisy_data: pd.DataFrame, axes: Sequence[str] | None
) -> tuple[FloatArray, FloatArray, list[str]]:
    numeric_names = list(clean_data.select_dtypes("number").columns)
    if axes is None and len(numeric_names) == clean_data.shape[1] == 2:
        axes = numeric_names
    if axes is None:
        return _project_on_principal_components(clean_data, noisy_data)
    for name in axes:
        if name not in numeric_names:
            raise make_unknown_name_error("numeric attribute", name, numeric_names)
    return (
        clean_data[list(axes)].to_numpy(float),
        noisy_data[list(axes)].to_numpy(float),
        list(map(format_label, axes)),
    )


def _project_on_principal_components(
    clean_data: pd.DataFrame, noisy_data: pd.DataFrame
) -> tuple[FloatArray, FloatArray, list[str]]:
    """Project the standardised attributes, after one-hot encoding and mean imputation."""
    table = Dataset(pd.concat([clean_data, noisy_data]), pd.Series(0, range(2 * len(clean_data)))).table()
    clean_points, noisy_points = np.split(table.X, 2)
    encoding = NumericEncoding(clean_points, table.level_counts, fill="mean", max_levels=20)
    values = encoding.transform(clean_points)
    if min(values.shape) < 2 or not values.std(axis=0).any():
        raise NoisesweepError("A plot needs two attributes that vary.")
    pca = PCA(2, random_state=0).fit(values)
    names = [
        f"Principal component {number} ({variance_ratio:.0%} of the variance)"
        for number, variance_ratio in enumerate(pca.explained_variance_ratio_, 1)
    ]
    return pca.transform(values), pca.transform(encoding.transform(noisy_points)), names
