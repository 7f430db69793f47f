"""The options that control how a data set is read."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path

from noisesweep.data.dataset import Dataset
from noisesweep.errors import NoisesweepError

_CHOICES = {
    "header": (True, False),
    "decimal": ("point", "comma"),
    "dates": ("dmy", "mdy", "ymd"),
    "case": ("keep", "ignore"),
}


def expand_user_path(path: str | os.PathLike[str]) -> Path:
    """Expand ~ to the home directory. Unlike `Path.expanduser`, accept a file named ~draft.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@dataclass(frozen=True)
class ReadOptions:
    """Each positional field is a sweep key and a keyword of `load_dataset`.

    None means that the value is inferred. The core sets the keyword-only fields.
    allow_absent_columns: a key may list a column that the table lacks, because it applies to several tables.
    allow_no_attributes: the table may consist of only ids and labels.
    training_set: the source is a test set, which is read by this data set's decisions and appended to it.
    file: the path and stem of the file that a DataFrame came from.
    as_text: X holds every cell as a string.
    roles_only: only the roles of the columns are needed, so no row is dropped and the labels are not checked.
    keep_label_type: labels from memory keep their type, and are not converted to strings.
    """

    target: str | None = None
    data_dir: str | None = None
    drop: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    dates: str | None = None
    case: str | None = None
    groups: str | None = None
    time: str | None = None
    observed: tuple[str, ...] = ()
    allow_absent_columns: bool = field(default=False, kw_only=True)
    allow_no_attributes: bool = field(default=False, kw_only=True)
    training_set: Dataset | None = field(default=None, kw_only=True)
    file: tuple[Path, str] | None = field(default=None, kw_only=True)
    as_text: bool = field(default=False, kw_only=True)
    roles_only: bool = field(default=False, kw_only=True)
    keep_label_type: bool = field(default=False, kw_only=True)

    @classmethod
    def list_keys(cls) -> list[str]:
        """Return the names of the fields that are sweep keys."""
        return [spec.name for spec in fields(cls) if not spec.kw_only]

    def __post_init__(self) -> None:
        # The command line parses a column named 3 as a number, and `drop=id` as a single string.
        for key in ("target", "sheet", "groups", "time"):
            if (name := getattr(self, key)) is not None:
                object.__setattr__(self, key, str(name))
        for key in ("drop", "nominal", "numeric", "text", "observed"):
            value = getattr(self, key)
            names = () if value is None else [value] if isinstance(value, str | int | float) else value
            object.__setattr__(self, key, tuple(map(str, names)))
        if self.data_dir is not None:
            object.__setattr__(self, "data_dir", str(expand_user_path(str(self.data_dir))))
        for key, choices in _CHOICES.items():
            if (value := getattr(self, key)) not in (None, *choices):
                raise NoisesweepError(
                    f"{key}={value} is not valid: expected {' or '.join(map(str, choices)).lower()}."
                )
        try:
            "".encode(self.encoding)
        except LookupError, TypeError, ValueError:
            raise NoisesweepError(
                f"encoding={self.encoding} is not valid: expected a text encoding such as cp1252 or utf-16."
            ) from None
