"""Labels for the data sets, conditions, methods and protocols of the exported table."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.kinds import AXES, NONE, Kind
from noisesweep.stats.scores import DECIMALS, round_scores

FINISHED = "finished"
COMPONENT_COLUMNS = ("dataset", *(axis.key for axis in AXES))
METHOD_COLUMNS = sorted(
    (axis.key for axis in AXES if axis.role == "method"), key=lambda key: key != Kind.LEARNER.key
)
SETTING_COLUMNS = [axis.key for axis in AXES if axis.role == "condition" and axis is not Kind.NOISE]
"""The axes of a condition, other than the noise model and its level."""
IDENTITY_COLUMNS = ["protocol", "dataset", "setting", "noise", "level", "method", "seed"]
_PROTOCOL_AXES = [axis.key for axis in AXES if axis.role == "protocol"]
_DEFAULTS = frozendict(dataset="data", learner="learner", status=FINISHED, reason="", seed=0)
_SEARCH_SPACE = f"{Kind.TUNER.key}.space"
_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]\d\d)?)")


def score_table(
    cells: pd.DataFrame, metric: str = "accuracy", *, noise: str | None = None, level: float | None = None
) -> pd.DataFrame:
    """Return the scores of one condition, with a row per data set and a column per method.

    `noise` and `level` are optional if `cells` has only one. Seeds are averaged; unfinished cells give NaN.
    """
    if metric not in cells:
        raise make_unknown_name_error("metric", metric, cells.select_dtypes("number").columns)
    rows = merge_duplicate_cells(label_cells(cells))
    if level is not None:
        rows = rows[rows["level"] == round(level, DECIMALS)]
    if noise is not None:
        is_shared_clean_cell = (rows["noise"] == NONE) & (level == 0)
        rows = rows[(rows["noise"] == noise) | is_shared_clean_cell]
    if rows.empty:
        raise NoisesweepError(f"The table has no cell with noise={noise} and level={level}.")
    for column in ("protocol", *SETTING_COLUMNS, "noise", "level"):
        if len(values := rows[column].unique()) > 1:
            choices = "; ".join(map(str, values[:10]))
            raise NoisesweepError(f"The table holds more than one {column} ({choices}). Select one.")
    groups = get_finished_scores(rows, metric).groupby([rows["dataset"], rows["method"]])
    means = groups.agg(pd.Series.mean, skipna=False).unstack()
    return means.reindex(index=rows["dataset"].unique(), columns=rows["method"].unique())


def get_finished_scores(cells: pd.DataFrame, column: str) -> pd.Series:
    """Return `column` as floats, with NaN where the cell is unfinished or the value is not finite."""
    values = cells[column].astype(float)
    return values.where((cells["status"] == FINISHED) & np.isfinite(values))


def label_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Add swept parameters to the component names, and the columns `method`, `setting` and `protocol`.

    The column `KIND_name` keeps each name without parameters. Labelling a labelled table relabels it.
    """
    cells = cells.reset_index(drop=True).drop(columns="protocol", errors="ignore")
    for column, default in (dict.fromkeys(COMPONENT_COLUMNS, NONE) | dict(_DEFAULTS)).items():
        is_present = column in cells
        cells[column] = (
            cells[column].astype(object).where(cells[column].notna(), default) if is_present else default
        )
    cells = cells.assign(**{f"{kind}_name": _get_bare_names(cells, kind) for kind in COMPONENT_COLUMNS})
    levels = pd.Series(cells.get("level", 0), cells.index, dtype=float)  # NaN for real noise.
    cells["level"] = round_scores(levels.mask(levels.isna() & (cells["noise_name"] == NONE), 0).to_numpy())
    cells = relabel_cells(cells)
    protocol_parameters = [column for kind in _PROTOCOL_AXES for column in get_parameter_columns(cells, kind)]
    protocol_keys = [column for column in cells if str(column).startswith("protocol.")]
    protocol = cells[[*protocol_parameters, *_PROTOCOL_AXES, *protocol_keys]]
    return cells.assign(protocol=_format_assignments(protocol.mask(protocol.isin([NONE]))))


def relabel_cells(cells: pd.DataFrame, kinds: Iterable[str] = COMPONENT_COLUMNS) -> pd.DataFrame:
    """Recompute the names of `kinds` from `KIND_name` and the parameters, and then `method` and `setting`."""
    parameters = {kind: _format_swept_parameters(cells, kind) for kind in kinds}
    cells = cells.assign(
        **{kind: _append_parameters(cells[f"{kind}_name"], texts) for kind, texts in parameters.items()}
    )
    if (tuner := Kind.TUNER.key) in parameters:
        pairs = zip(parameters[tuner], _number_search_spaces(cells), strict=True)
        cells[tuner] = _append_parameters(
            cells[f"{tuner}_name"], (", ".join(filter(None, pair)) for pair in pairs)
        )
    return cells.assign(
        method=list(map(join_components, cells[METHOD_COLUMNS].to_numpy())),
        setting=format_settings(cells),
    )


def merge_duplicate_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep one clean cell for all noise models, and one data set for all its copies (column `aliases`)."""
    return _merge_clean_cells(_merge_dataset_copies(cells))


def sort_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Sort labelled `cells` into a canonical order that does not depend on the order of the input."""
    columns = ["protocol", "dataset", "dataset_digest", "setting", "noise", "level", *METHOD_COLUMNS, "seed"]
    return cells.sort_values(
        [column for column in columns if column in cells],
        key=lambda values: values if values.name == "level" else rank_names(values),
    ).reset_index(drop=True)


def rank_names(names: pd.Series) -> pd.Series:
    """Return the rank of each name in natural order: `none` first, and embedded numbers by value."""

    def get_sort_key(name: str) -> tuple:
        tokens = _NUMBER.split(name.casefold())
        return (
            name != NONE,
            [float(token) if index % 2 else token for index, token in enumerate(tokens)],
            name,
        )

    texts = names.astype(str).fillna("")
    return texts.map({name: rank for rank, name in enumerate(sorted(texts.unique(), key=get_sort_key))})


def join_components(names: Iterable[str]) -> str:
    """Join the component `names` with ` + `, omitting `none`."""
    return " + ".join(name for name in names if name != NONE)


def format_settings(cells: pd.DataFrame) -> list[str]:
    """Join each cell's components in SETTING_COLUMNS. All but the sampler are prefixed with their key."""
    prefixes = ["" if kind == Kind.SAMPLER.key else f"{kind} " for kind in SETTING_COLUMNS]
    return [
        " + ".join(prefix + name for prefix, name in zip(prefixes, names, strict=True) if name != NONE)
        for names in cells[SETTING_COLUMNS].to_numpy()
    ]


def find_method(cells: pd.DataFrame, control: str) -> str:
    """Return the method that has exactly the components in `control`, or the only one that includes them."""
    components = set(control.replace(" ", "").split("+"))
    methods = cells.drop_duplicates("method").set_index("method")
    matches = [method for method in methods.index if set(method.replace(" ", "").split("+")) == components]
    if not matches:
        names = methods[[*METHOD_COLUMNS, *(f"{kind}_name" for kind in METHOD_COLUMNS)]]
        rows = names.replace(" ", "", regex=True).iterrows()
        matches = [method for method, row in rows if components <= set(row)]
    if not matches:
        raise make_unknown_name_error("control", control, methods.index)
    if len(matches) > 1:
        candidates = " or ".join(map(repr, matches[:6]))
        raise NoisesweepError(f"The control {control!r} could be {candidates}. Name one.")
    return matches[0]


def get_parameter_columns(cells: pd.DataFrame, kind: str) -> list[str]:
    """Return the columns `KIND.parameter` of `cells` in alphabetical order."""
    return sorted(column for column in cells.columns if str(column).startswith(f"{kind}."))


def format_values(values: pd.Series) -> list[str]:
    """Format a parameter column as text: empty for NaN, and `10` for the float 10.0."""
    return [
        "" if is_missing else f"{value:.15g}" if isinstance(value, float) else str(value)
        for value, is_missing in zip(values.tolist(), values.isna().tolist(), strict=True)
    ]


def format_search_spaces(cells: pd.DataFrame) -> list[str]:
    """Format each cell's `tune.space` as text, which is empty for a cell without one."""
    columns = [column for column in get_parameter_columns(cells, Kind.TUNER.key) if _is_search_space(column)]
    return [text.removeprefix("space=") for text in _format_assignments(cells[columns])]


def _is_search_space(column: str) -> bool:
    return f"{column}.".startswith(f"{_SEARCH_SPACE}.")


def _get_bare_names(cells: pd.DataFrame, kind: str) -> list[str]:
    """Return the names in the column `kind`, without the parameters that `label_cells` appended."""
    names = cells[kind].astype(str)
    return [
        bare_name if name.startswith(f"{bare_name} (") else name
        for name, bare_name in zip(names, cells.get(f"{kind}_name", names), strict=True)
    ]


def _append_parameters(names: Iterable[str], parameters: Iterable[str]) -> list[str]:
    return [f"{name} ({text})" if text else name for name, text in zip(names, parameters, strict=True)]


def _format_swept_parameters(cells: pd.DataFrame, kind: str) -> list[str]:
    """Format the parameters of each cell's `kind` that take several values for that component."""
    names, swept_values = cells[f"{kind}_name"], {}
    for column in get_parameter_columns(cells, kind):
        if not _is_search_space(column):
            texts = pd.Series(format_values(cells[column]), cells.index, dtype=object)
            swept_values[column] = texts.where(texts.groupby(names).transform("nunique") > 1)
    return _format_assignments(pd.DataFrame(swept_values, cells.index))


def _number_search_spaces(cells: pd.DataFrame) -> list[str]:
    """Return `space N` for methods that differ only in `tune.space`, and an empty string for the rest."""
    spaces = pd.Series(format_search_spaces(cells), cells.index, dtype=object)
    if spaces.nunique() < 2:
        return [""] * len(cells)
    keys = [cells[kind] for kind in METHOD_COLUMNS]
    ranks = rank_names(spaces[spaces.groupby(keys).transform("nunique") > 1])
    return [f"space {ranks[row] + 1}" if row in ranks.index else "" for row in cells.index]


def _format_assignments(parameters: pd.DataFrame) -> list[str]:
    """Format each row of `parameters` as `a=1, b=2`, omitting missing values."""
    columns = [
        [text and f"{column.split('.', 1)[-1]}={text}" for text in format_values(parameters[column])]
        for column in parameters
    ]
    return [", ".join(filter(None, row)) for row in zip(*columns, strict=True)] or [""] * len(parameters)


def _merge_dataset_copies(cells: pd.DataFrame) -> pd.DataFrame:
    """Identify data sets by digest: copies get the first name, and name clashes get a digest suffix."""
    if "dataset_digest" not in cells or cells.empty:
        return cells
    digests = cells["dataset_digest"].astype(object)
    digests = digests.where(digests.notna(), digests.groupby(cells["dataset"]).transform("first"))
    digests = digests.where(digests.notna(), cells["dataset"]).astype(str)
    is_ambiguous = digests.groupby(cells["dataset"]).transform("nunique") > 1
    names = (
        cells["dataset"].mask(is_ambiguous, cells["dataset"] + " [" + digests.str[:6] + "]").groupby(digests)
    )
    cells = cells.assign(dataset=names.transform("first"), aliases=digests.map(names.unique().map(tuple)))
    finished_first = cells.sort_values("status", key=lambda status: status != FINISHED, kind="stable")
    is_duplicate = finished_first.duplicated(IDENTITY_COLUMNS).sort_index()
    return cells[~(is_duplicate & (cells["aliases"].map(len) > 1))]


def _merge_clean_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Move level 0 under the noise model `none`, unless the noise models have different clean results."""
    is_clean = cells["level"] == 0
    if (cells.loc[is_clean, "noise"] == NONE).all():
        return cells
    merged_cells = cells.assign(noise=cells["noise"].mask(is_clean, NONE))
    noise_parameters = get_parameter_columns(cells, "noise")
    result_columns = [column for column in cells.select_dtypes("number") if column not in noise_parameters]
    is_duplicate = merged_cells.duplicated(
        list(dict.fromkeys([*IDENTITY_COLUMNS, "status", *result_columns]))
    )
    merged_cells = merged_cells[~(is_clean & is_duplicate)]
    has_conflict = merged_cells[merged_cells["level"] == 0].duplicated(IDENTITY_COLUMNS).any()
    return cells if has_conflict else merged_cells
