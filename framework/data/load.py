"""Resolution of a name, path or object to data sets, through the registered formats."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisesweep._utils.parameters import get_parameters
from noisesweep.components.decisions import attach_decisions, get_decisions
from noisesweep.components.values import to_frame, to_label_series, to_pandas_or_numpy
from noisesweep.data.dataset import Dataset
from noisesweep.data.format import find_format, list_data_files
from noisesweep.data.options import ReadOptions, expand_user_path
from noisesweep.errors import NoisesweepError, PluginError, make_unknown_name_error
from noisesweep.kinds import Kind
from noisesweep.registry.component import Component
from noisesweep.registry.registry import Registry, get_current_registry, use_registry


def load_dataset(source: Any, **options: Any) -> Dataset:
    """Load one data set from a registered name, a file, a DataFrame, `(X, y)` or another source of a format.

    `options` are the fields of `ReadOptions`. Each of the data set's `notes` is also issued as a warning.
    """
    if unknown_keys := [key for key in options if key not in ReadOptions.list_keys()]:
        raise make_unknown_name_error("keyword", unknown_keys[0], ReadOptions.list_keys())
    dataset = replace(read_dataset(source, ReadOptions(**options, keep_label_type=True)), original=None)
    for note in dataset.notes:
        warnings.warn(f"{dataset.name}: {note}", stacklevel=2)
    return dataset


def read_dataset(source: Any, options: ReadOptions | None = None) -> Dataset:
    """Like `load_dataset`, for a command or a plugin: issue no warnings, and keep `Dataset.original`."""
    dataset, *extra_datasets = islice(_iterate_datasets(source, options or ReadOptions()), 2)
    if extra_datasets:
        raise NoisesweepError(f"{source} holds several data sets. Name one, such as {dataset.source}.")
    return dataset


def read_frame(X: Any, y: Any, groups: Any = None) -> Dataset:
    """Apply the record of decisions to the arguments of a function such as `audit`, and warn with each note.

    A DataFrame's columns keep the roles that `load_dataset` gave them, and the other roles are inferred.
    An array's columns are all attributes. The result has every row, the index and values of `X` and the
    type of `y`. Its X lacks the ids and label copies. `groups` (rows,) replaces the inferred groups.
    """
    X, labels = to_pandas_or_numpy(X), to_label_series(y)
    frame = to_frame(X)
    if len(frame) != len(labels):
        raise NoisesweepError(f"X has {len(frame)} rows but y has {len(labels)}.")
    if groups is not None and np.shape(groups) != (len(frame),):
        raise NoisesweepError(f"Expected groups of shape ({len(frame)},); got shape={np.shape(groups)}.")
    dataset = Dataset(frame, labels.set_axis(frame.index))
    feature_names = {name for name, decision in get_decisions(frame).items() if decision.is_feature}
    has_new_columns = not feature_names.issuperset(map(str, frame.columns))
    if frame is X and len(frame) and has_new_columns and not labels.hasnans and find_format((frame, labels)):
        dataset = _infer_roles(dataset)
    if groups is not None:
        dataset = replace(dataset, groups=pd.Series(np.asarray(groups), frame.index))
    for note in dataset.notes:
        warnings.warn(note, stacklevel=3)
    return dataset


def read_cells(path: Path, options: ReadOptions | None = None) -> pd.DataFrame:
    """Return the cells of the file at `path` as strings, indexed by line. The table needs no labels."""
    return next(_read_source(path, replace(options or ReadOptions(), as_text=True))).X


def load_datasets(source: Any, options: ReadOptions, registry: Registry) -> list[Dataset]:
    """Return the data sets of `source`. A directory or a group of names has several."""
    with use_registry(registry):
        return list(_iterate_datasets(source, options))


def append_test_set(training: Dataset, source: Any, options: ReadOptions, registry: Registry) -> Dataset:
    """Return the rows of `training` followed by those of `source`, read by the decisions of `training`."""
    dataset, *extra_datasets = load_datasets(source, replace(options, training_set=training), registry)
    if extra_datasets:
        raise NoisesweepError(f"test_set={source} holds several data sets. Name one.")
    return dataset


def _infer_roles(dataset: Dataset) -> Dataset:
    result = read_dataset((dataset.X, dataset.y), ReadOptions(roles_only=True, allow_no_attributes=True))
    decisions, index = result.decisions[:-1], dataset.X.index
    X = dataset.X.iloc[:, [decision.is_feature for decision in decisions]]
    attach_decisions(X, decisions)
    ids, groups = (None if part is None else part.set_axis(index) for part in (result.ids, result.groups))
    return replace(dataset, X=X, ids=ids, groups=groups, notes=result.notes)


def _iterate_datasets(source: Any, options: ReadOptions) -> Iterator[Dataset]:
    if isinstance(source, str | int) and source != "":
        return _resolve_name(str(source), options)
    return _read_source(expand_user_path(source) if isinstance(source, os.PathLike) else source, options)


def _read_source(source: Any, options: ReadOptions) -> Iterator[Dataset]:
    if (reader := find_format(source)) is None:
        yield _read_without_format(source, options)
        return
    source_name = source if isinstance(source, Path | str) else f"a {type(source).__name__}"
    result = _call_plugin(f"{type(reader).__name__}, reading {source_name},", reader.read, source, options)
    for item in result if isinstance(result, Iterator) else [result]:
        if isinstance(source, Path) and isinstance(item, pd.DataFrame | Dataset) and reader.suffixes:
            options = replace(options, file=(source, reader.get_stem(source)))
        yield from [item] if isinstance(item, Dataset) and item.original else _read_source(item, options)


def _read_without_format(source: Any, options: ReadOptions) -> Dataset:
    """Read a Dataset, `(X, y)` or a DataFrame by its dtypes alone. Of the keys, only `target` applies."""
    if isinstance(source, pd.DataFrame):
        names = list(map(str, source.columns))
        if options.target not in (None, *names):
            raise make_unknown_name_error("column", str(options.target), names)
        target = source.columns[-1 if options.target is None else names.index(options.target)]
        source = source.drop(columns=target), source[target]
    if type(source) is tuple and len(source) == 2:
        source = Dataset(*source)
    if not isinstance(source, Dataset):
        raise NoisesweepError(f"A data set is a name, a path, a DataFrame or (X, y); got {source!r:.60}.")
    keys = [
        key
        for key in ("drop", "nominal", "numeric", "text", "groups", "time", "observed")
        if getattr(options, key)
    ]
    if keys or options.training_set:
        raise NoisesweepError(
            f"{keys[0] if keys else 'test_set'}= needs a format for DataFrames, and none is registered."
        )
    X, labels = to_frame(source.X).reset_index(drop=True), to_label_series(source.y)
    y = pd.Series(pd.Categorical(labels), name="class" if labels.name is None else labels.name)
    return replace(source, X=X, y=y)


def _resolve_name(name: str, options: ReadOptions) -> Iterator[Dataset]:
    components_by_name = get_current_registry().get_components(Kind.DATASET)
    components = [
        component for key, component in components_by_name.items() if name in (key, key.partition("/")[0])
    ]
    is_path = os.path.lexists(expand_user_path(name))
    if is_path and not components:
        yield from _read_source(expand_user_path(name), options)
    elif "/" not in name and options.data_dir and (files := list_data_files(options.data_dir, name)):
        if len(files) > 1:
            raise NoisesweepError(f"{files[0]} and {files[1]} are data sets of one name. Rename or move one.")
        notes = [f"Read {files[0]} from data_dir, and not the built-in {name}."] * bool(components)
        yield from (
            replace(dataset, notes=(*notes, *dataset.notes)) for dataset in _read_source(files[0], options)
        )
    elif components:
        notes = [
            f"This is the registered set. Write ./{name} for the file or directory of that name."
        ] * is_path
        for component in [components_by_name[name]] if name in components_by_name else components:
            yield from _read_source(_build_dataset(component, options, notes), options)
    elif find_format(name):
        yield from _read_source(name, options)
    elif qualified_names := [key for key in components_by_name if key.endswith(f"/{name}")]:
        raise NoisesweepError(
            f"Unknown data set {name!r}. Did you mean {' or '.join(map(repr, qualified_names))}?"
        )
    else:
        files = list_data_files(options.data_dir) if options.data_dir else []
        known_names = [
            *sorted({key.partition("/")[0] for key in components_by_name}),
            *(file.name.partition(".")[0] for file in files),
            *(components_by_name if "/" in name else ()),
        ]
        raise make_unknown_name_error("data set", name, known_names)


def _build_dataset(component: Component, options: ReadOptions, notes: list[str]) -> Dataset:
    takes_data_dir = options.data_dir is not None and "data_dir" in get_parameters(component.factory)
    parameters = {"data_dir": options.data_dir} if takes_data_dir else {}
    dataset = _call_plugin(f"The {component} of {component.package}", component.build, parameters)
    if not isinstance(dataset, Dataset):
        raise PluginError(
            f"The {component} returned {type(dataset).__name__}; expected a noisesweep.Dataset."
        )
    name = component.name.rpartition("/")[2]
    return replace(dataset, name=name, source=component.name, notes=(*notes, *dataset.notes))


def _call_plugin(description: str, function: Any, *arguments: Any) -> Any:
    """Call `function`, and convert an unexpected exception to a PluginError that names `description`."""
    try:
        return function(*arguments)
    except NoisesweepError, MemoryError:
        raise
    except Exception as error:
        raise PluginError(f"{description} failed: {type(error).__name__}: {error}") from error
