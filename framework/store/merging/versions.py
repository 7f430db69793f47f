"""Comparison of identifiers and dependency versions between two stores."""

from collections.abc import Iterator
from itertools import count

from noisesweep.dependencies.versions import DependencyVersions


def iterate_variants(identifier: str) -> Iterator[str]:
    """Yield `ID`, `ID-2`, `ID-3`, ... for an `identifier` that is any of these.

    Keys and ids are derived from configurations, so two stores can use one for different results.
    """
    base = identifier.partition("-")[0]
    yield base
    yield from (f"{base}-{number}" for number in count(2))


def select_user_dependencies(versions: DependencyVersions) -> DependencyVersions:
    """Return `versions` without libraries and paths, which are expected to differ between machines."""
    return {
        name: version for name, version in versions.items() if not name.startswith(("library ", "place "))
    }


def has_same_user_code(first: DependencyVersions, second: DependencyVersions) -> bool:
    """Return whether each user module and file that is in both `first` and `second` has one version."""
    return all(
        second.get(name, version) == version for name, version in select_user_dependencies(first).items()
    )


def get_release(versions: DependencyVersions) -> str:
    """Return the release of noisesweep in `versions`, or "". Fingerprints are comparable within a release."""
    return (versions.get("library noisesweep") or "").partition("+")[0]
