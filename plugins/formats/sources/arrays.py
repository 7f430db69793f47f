"""Reading of NumPy's .npy and .npz files. Nothing in them is unpickled."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import to_frame
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.formats.inference.limits import check_limit
from noisesweep.plugins.formats.inference.raw import RawTable
from noisesweep.plugins.formats.sources.frames import from_frame

_MATRIX_NAMES = ("x", "embeddings", "embedding", "features", "data")
_LABEL_NAMES = ("y", "labels", "label", "target", "targets", "class")


def read_table(path: Path, options: ReadOptions) -> RawTable:
    arrays = _load_arrays(path)
    if "" in arrays:
        return _read_single_array(path, arrays[""], options)
    matrix_names = [name for name, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    if (matrix_name := _select_name(matrix_names, _MATRIX_NAMES)) is None:
        shapes = format_list((f"{quote_text(name)} {array.shape}" for name, array in arrays.items()), 10)
        raise NoisesweepError(
            f"{path} must hold one matrix of rows by attributes, or several with one called X, "
            f"but it has {shapes or 'none'}. Save it with numpy.savez(file, X=X, y=y)."
        )
    X = to_frame(arrays[matrix_name])
    vectors = {
        name: array.ravel() for name, array in arrays.items() if array.shape in ((len(X),), (len(X), 1))
    }
    target = _select_name(list(vectors), _LABEL_NAMES)
    if not (target or options.target or options.training_set) or not vectors:
        advice = f"Choose one of {format_list(vectors)} with target=NAME" if vectors else "Save them as y"
        raise NoisesweepError(f"{path}: which array holds the labels of its {len(X):,} rows? {advice}.")
    raw = from_frame(pd.concat([X, pd.DataFrame(vectors)], axis=1), str(path))
    vector_names = frozenset(column.name for column in raw.columns[X.shape[1] :])
    unused_names = [
        quote_text(name) for name in arrays if name not in (matrix_name, options.target or target)
    ]
    note = f"The attributes are the array {quote_text(matrix_name)}, and not {format_list(unused_names)}."
    return replace(raw, target=target, ignored_names=vector_names, notes=(note,) if unused_names else ())


def _read_single_array(path: Path, array: Any, options: ReadOptions) -> RawTable:
    """Read a .npy file. Its last column is the class, unless `options.target` names a file of labels."""
    if array.dtype.names and array.ndim == 1:
        return from_frame(pd.DataFrame(array), str(path))
    if array.ndim != 2:
        raise NoisesweepError(f"{path} must hold rows by attributes, but its shape is {array.shape}.")
    X = to_frame(array)
    if options.target and options.target.lower().endswith(".npy"):
        if options.training_set:
            raise NoisesweepError(f"{path} has no labels. Save a test set with numpy.savez(file, X=X, y=y).")
        file = Path(options.target).expanduser()
        file = file if file.exists() else path.parent / file
        labels = _load_arrays(file).get("", np.empty(0))
        if labels.shape not in ((len(X),), (len(X), 1)):
            raise NoisesweepError(f"{path} has {len(X):,} rows, but the shape of {file} is {labels.shape}.")
        X = pd.concat([X, pd.Series(labels.ravel(), name=options.target)], axis=1)
    elif options.target is None and array.dtype.kind == "f" and (array[:, -1:] % 1 > 0).any():
        advice = "Give the labels' file as in target=labels.npy."
        raise NoisesweepError(f"{path}: the last column has fractions, so it holds no classes. {advice}")
    return from_frame(X, str(path))


def _select_name(names: list[str], preferred_names: tuple[str, ...]) -> str | None:
    """Return the only one of `names`, or else the one that comes first in `preferred_names`."""
    matches = (name for preferred_name in preferred_names for name in names if name.lower() == preferred_name)
    return names[0] if len(names) == 1 else next(matches, None)


def _load_arrays(path: Path) -> Mapping[str, Any]:
    """Return the arrays of `path` by name. The one array of a .npy file has an empty name."""
    try:
        if zipfile.is_zipfile(path):
            with np.load(path, allow_pickle=False) as archive:
                byte_count = sum(member.file_size for member in archive.zip.infolist())
                check_limit(f"{path}, unpacked,", byte_count, "bytes")
                arrays = dict(archive)
        else:
            arrays = {"": np.load(path, allow_pickle=False)}
    except NoisesweepError:
        raise
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        problem = "is not a complete NumPy file. Save it again with numpy.savez"
        if "object" in str(error).lower() or "pickle" in str(error):
            problem = "holds Python objects, which are never unpickled. Save them as with y.astype(str)"
        raise NoisesweepError(f"{path} {problem}.") from None
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    return {name: array.astype(array.dtype.newbyteorder("="), copy=False) for name, array in arrays.items()}
