"""The results that a study published, read from conf/published."""

import io
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd

from noisesweep.errors import make_unknown_name_error
from noisesweep.stats.cells import join_components


@dataclass(frozen=True)
class Paper:
    metadata: dict[str, str]
    """`source`, `datasets`, the protocol and optionally `test`, from the file's comment lines."""
    scores: dict[tuple[str, str, str], dict[float, float]]
    """The published values by measure, noise model and method, and then by level."""

    @property
    def uses_nemenyi(self) -> bool:
        return self.metadata.get("test") == "nemenyi"


def read_paper(name: str) -> Paper:
    """Read conf/published/NAME.csv."""
    paths = {
        path.name.removesuffix(".csv"): path for path in (files("noisesweep.conf") / "published").iterdir()
    }
    if name not in paths:
        raise make_unknown_name_error("published study", name, paths)
    text = paths[name].read_text(encoding="utf-8")
    metadata = dict(line[2:].split(": ", 1) for line in text.splitlines() if line.startswith("# "))
    table = pd.read_csv(io.StringIO(text), comment="#", index_col=[0, 1, 2, 3]).rename(columns=float)
    scores = {
        (measure, noise, join_components(components)): row.dropna().to_dict()
        for (measure, noise, *components), row in table.iterrows()
    }
    return Paper(metadata, scores)
