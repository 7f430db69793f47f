"""Versions of dependencies: `{"module helper": digest, "library numpy": "numpy 2.3.1", "file a.json": None}`.

A key is the dependency's kind, a space and its name. The version None means that the dependency is absent.
"""

import hashlib
import os
import re
import sys
import sysconfig
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import version
from pathlib import Path
from typing import Literal

type DependencyVersions = dict[str, str | None]
type Owner = Literal["python", "noisesweep", "library", "user"]

# The kind of a dependency that is never up to date. The value is part of the store's format.
UNCACHEABLE = "unvouched"

_STDLIB_DIRECTORIES = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib")})
_SITE_PACKAGE_PATTERN = re.compile(r"(.*[\\/](?:site|dist)-packages)[\\/]([^\\/.]+)")
_CORE_DIRECTORY = Path(__file__).parents[1]
# In a source checkout, plugins/ is a sibling of the core's directory.
_SOURCE_DIRECTORIES = (
    (_CORE_DIRECTORY,)
    if (_CORE_DIRECTORY / "plugins").is_dir()
    else (_CORE_DIRECTORY, _CORE_DIRECTORY.with_name("plugins"))
)


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


@cache
def get_file_owner(file: str) -> Owner:
    """Classify the absolute path `file`. The files of an installed third-party plugin count as "user"."""
    if any(Path(file).is_relative_to(directory) for directory in _SOURCE_DIRECTORIES):
        return "noisesweep"
    if match := _SITE_PACKAGE_PATTERN.match(file):
        return "library" if match[2] in _get_distributions(match[1]) else "user"
    return "python" if file.startswith((*_STDLIB_DIRECTORIES, "<")) else "user"


def get_module_owner(name: str) -> Owner:
    """Classify the imported module `name` by its file. A module without a file counts as "python"."""
    if name == "__main__":
        return "user"
    if name.partition(".")[0] == "noisesweep":
        return "noisesweep"
    namespace = getattr(sys.modules.get(name), "__dict__", {})
    return get_file_owner(namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), "<none>"))


def get_current_version(dependency: str) -> str | None:
    """Return the version of `dependency` on this machine. `UserCode.get_version` handles user modules."""
    kind, _, name = dependency.partition(" ")
    try:
        match kind:
            case "library":
                return _get_library_version(name)
            case "file":
                status = Path(name).stat()
                return _hash_file(str(Path(name).absolute()), status.st_ctime_ns, status.st_size)
            case "folder":
                return hash_bytes(repr(sorted(os.listdir(name))).encode())  # noqa: PTH208
            case "place":  # The path of a module's source file.
                return getattr(find_module_spec(name), "origin", None) or getattr(
                    sys.modules.get(name), "__file__", None
                )
    except OSError, ValueError:
        return None
    return UNCACHEABLE


def find_module_spec(name: str) -> ModuleSpec | None:
    """Return the spec from which module `name` was or would be imported, without importing its parents."""
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        return spec
    package, _, basename = name.rpartition(".")
    if package:
        directories = getattr(find_module_spec(package), "submodule_search_locations", None)
        return PathFinder.find_spec(basename, list(directories)) if directories else None
    return next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)


@cache
def get_required_libraries(library: str) -> frozenset[str]:
    """Return the top-level modules of the distributions that the module `library` requires."""
    metadata = "\n".join(_read_metadata(directory) for directory in _find_metadata_directories(library))
    requirements = re.findall(r"^Requires-Dist: (?!.*\bextra *==)([\w.-]+)", metadata, re.MULTILINE)
    names = {re.sub(r"[-.]", "_", requirement).lower() for requirement in requirements}
    return frozenset(
        module
        for site_directory in _get_site_directories()
        for module, directories in _get_distributions(site_directory).items()
        if any(directory.name.partition("-")[0].lower() in names for directory in directories)
    )


@cache
def _hash_file(path: str, _ctime_ns: int, _size: int) -> str:
    if not Path(path).is_file():
        return "no regular file"
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:20]


def _get_library_version(library: str) -> str | None:
    if library == "python":
        return f"python {sys.version.split()[0]}"
    if library == "noisesweep":
        return _get_noisesweep_version()
    fields = []
    for directory in _find_metadata_directories(library):
        fields += re.findall(r"^(?:Name|Version): *(\S+)", _read_metadata(directory), re.MULTILINE)[:2]
        # A distribution that is built from a directory can change without a new version number.
        if (directory / "direct_url.json").exists():
            fields[-1] += f"+{str(get_current_version(f'file {directory}/RECORD'))[:8]}"
    return " ".join(fields) or None


@cache
def _get_noisesweep_version() -> str:
    files = (file for directory in _SOURCE_DIRECTORIES for file in directory.rglob("*.py"))
    digests = sorted(hash_bytes(file.read_bytes()) for file in files)
    return f"noisesweep {version('noisesweep')}+{hash_bytes(''.join(digests).encode())[:8]}"


def _read_metadata(directory: Path) -> str:
    """Return the headers of the metadata file in the `.dist-info` or `.egg-info` `directory`."""
    file = next(directory.glob("METADATA"), directory / "PKG-INFO")
    return file.read_text("utf-8", errors="replace").partition("\n\n")[0]


def _get_site_directories() -> list[str]:
    return [entry for entry in sys.path if entry.endswith("-packages")]


def _find_metadata_directories(library: str) -> list[Path]:
    matches = (_get_distributions(directory).get(library) for directory in _get_site_directories())
    return next(filter(None, matches), [])


def _get_distributions(site_directory: str) -> dict[str, list[Path]]:
    """Map each top-level module to the metadata directories of its distributions, excluding plugins."""
    path = Path(site_directory)
    return _scan_distributions(path, path.stat().st_mtime_ns) if path.is_dir() else {}


@cache
def _scan_distributions(site_directory: Path, _mtime_ns: int) -> dict[str, list[Path]]:
    # This takes 30 ms, whereas importlib.metadata.packages_distributions takes a second.
    distributions: dict[str, list[Path]] = {}
    for directory in sorted(site_directory.glob("*.*-info")):
        entry_points, *listings = (
            directory / name for name in ("entry_points.txt", "top_level.txt", "RECORD")
        )
        if not (entry_points.exists() and b"[noisesweep]" in entry_points.read_bytes()):
            listing = next((file.read_text("utf-8") for file in listings if file.exists()), "")
            for module in set(re.findall(r"^(\w+)(?:$|/|\.py,|\.[\w.-]*(?:so|pyd),)", listing, re.MULTILINE)):
                distributions.setdefault(module, []).append(directory)
    distributions.pop("__pycache__", None)
    return distributions
