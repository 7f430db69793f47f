"""The data sets on which `robust_stack` was designed, and those on which it is reported.

The rule was fixed before any experiment: within each directory, the files alternate in sorted order.
"""

from pathlib import Path

PLANTED_NOISE_DIRECTORIES = ("saez2022", "alharbi2024", "mixed")
HALVES = ("development", "test")
# These have the same rows as an earlier file, and are excluded so that each data set is in one half.
DUPLICATE_DATASETS = {
    "saez2022": {"column3C"},
    "alharbi2024": {
        "banknote",
        "blood_transfusion",
        "breast_cancer_wisconsin",
        "ionosphere",
        "iris",
        "pen_digits",
        "seeds",
        "sonar",
        "vertebral_column_3c",
        "wine",
    },
    "mixed": {"vote"},
}
TOO_SMALL_DATASETS = {"colonoscopy"}


def get_dataset_name(path: Path) -> str:
    return path.name.split(".")[0]


def list_half(directory: Path, half: str) -> list[Path]:
    excluded_names = DUPLICATE_DATASETS.get(directory.name, set()) | TOO_SMALL_DATASETS | {"README"}
    files = sorted(path for path in directory.glob("*.*") if get_dataset_name(path) not in excluded_names)
    return files[HALVES.index(half) :: 2]
