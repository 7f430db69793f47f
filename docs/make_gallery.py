"""Draw docs/images/noise-gallery.png. Run as `python docs/make_gallery.py`."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

import noisesweep as ns
from noisesweep.api import NoisyData
from noisesweep.plugins._shared.palette import COLOURS, MARKERS

LEVEL = 0.15
# Okabe and Ito's colours, and a shape for each class as well.
CLASS_STYLES = dict(zip("abc", zip(COLOURS, MARKERS, strict=False), strict=False))
PANELS = [
    ("Clean data", "none", {}),
    ("Random rows", "uniform", {}),
    ("Rates by class", "pairwise", {}),
    ("Related classes", "next_class", {}),
    ("Borderline", "neighborwise", {}),
    ("Borderline", "nonlinearwise", {}),
    ("Far from the border", "large_margin", {}),
    ("Regions", "near_mean", {}),
    ("Fitted models", "hardest", {}),
    ("Attributes", "attribute_gaussian", {"k": 0.1}),
    ("Borderline attributes", "border_row_gaussian", {"k": 0.1}),
    ("Both", "chain", {"models": [{"name": "row_gaussian", "k": 0.1}, "uniform"]}),
]


def make_clusters() -> tuple[np.ndarray, np.ndarray]:
    codes = np.repeat([0, 1, 2], [110, 80, 60])
    centres = np.array([[0, 0], [3.4, 0.2], [1.7, 3]])
    return centres[codes] + np.random.default_rng(7).normal(size=(len(codes), 2)), np.array(
        list(CLASS_STYLES)
    )[codes]


def draw_panel(axes: Axes, X: np.ndarray, y: np.ndarray, noisy_data: NoisyData) -> None:
    is_moved, is_relabelled = (noisy_data.X != X).any(axis=1), noisy_data.y != y
    axes.add_collection(
        LineCollection(list(np.stack([X, noisy_data.X], axis=1)[is_moved]), colors="0.35", linewidths=0.7)
    )
    for label, (colour, marker) in CLASS_STYLES.items():
        is_member = noisy_data.y == label
        style = {"color": colour, "marker": marker}
        axes.scatter(
            *noisy_data.X[is_member & ~noisy_data.changed].T, s=14, alpha=0.35, linewidths=0, **style
        )
        axes.scatter(*noisy_data.X[is_member & is_moved].T, s=20, linewidths=0, zorder=2, **style)
        axes.scatter(
            *noisy_data.X[is_member & is_relabelled].T,
            s=36,
            edgecolors="black",
            linewidths=0.9,
            zorder=3,
            **style,
        )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color("0.8")


def make_legend_handles() -> list[Line2D]:
    return [
        *(
            Line2D([], [], color=colour, marker=marker, linestyle="", label=f"class {label}")
            for label, (colour, marker) in CLASS_STYLES.items()
        ),
        Line2D(
            [],
            [],
            color="black",
            marker="o",
            fillstyle="none",
            linestyle="",
            label="relabelled (new class shown)",
        ),
        Line2D([], [], color="0.35", linewidth=0.7, label="moved"),
    ]


def main() -> None:
    X, y = make_clusters()
    figure = Figure(figsize=(10.4, 8), dpi=100, layout="constrained")
    grid = figure.subplots(3, 4, sharex=True, sharey=True)
    for axes, (family, model, parameters) in zip(grid.flat, PANELS, strict=True):
        draw_panel(axes, X, y, ns.corrupt(X, y, model, level=LEVEL, **parameters))
        axes.set_title(f"{family}\n{model}", fontsize=10)
    figure.legend(handles=make_legend_handles(), loc="outside lower center", ncols=5, frameon=False)
    path = Path(__file__).parent / "images" / "noise-gallery.png"
    figure.savefig(path)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    main()
