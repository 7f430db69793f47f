"""Recovery of the user's modules as they were when a sweep ran."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from noisesweep._utils.credentials import redact_text
from noisesweep.dependencies.user_code import compute_module_version
from noisesweep.dependencies.versions import find_module_spec, hash_bytes
from noisesweep.store.maintenance import SweepSummary
from noisesweep.store.sources import get_sources, load_dependency_versions
from noisesweep.store.store import Store

UNCHANGED = "as it was when the sweep ran"


class SourceFile(NamedTuple):
    """A module's relative path in the archive, its source if that was found, and how the two relate."""

    name: str
    text: str | None
    status: str


def collect_sources(store: Store, summary: SweepSummary) -> list[SourceFile]:
    """Return the user modules of a sweep, from its snapshots or else from disk, without URI credentials."""
    snapshots, dependencies = get_sources(summary.record), load_dependency_versions(store, summary.record.id)
    module_versions = {
        name.removeprefix("module "): versions
        for name, versions in dependencies.items()
        if name.startswith("module ")
    }
    plugin_paths = {path.stem: path for path in _find_plugin_files(store, summary.record.config)}
    files = []
    for name in dict.fromkeys([*snapshots, *module_versions, *(() if snapshots else plugin_paths)]):
        versions, snapshot = module_versions.get(name, set()), snapshots.get(name)
        if snapshot and versions <= {snapshot.version}:
            files.append(SourceFile(format_module_path(name, Path(snapshot.path)), snapshot.text, UNCHANGED))
        else:
            directories = [
                *(path.parent for path in plugin_paths.values()),
                Path(),
                store.folder.absolute().parent,
            ]
            path = plugin_paths.get(name) or next(_find_module_files(name, directories), None)
            files.append(_read_current_file(name, path, versions, summary.start_time))
    return list(map(redact_source, files))


def redact_source(file: SourceFile) -> SourceFile:
    if file.text is None or (text := redact_text(file.text)) == file.text:
        return file
    return SourceFile(file.name, text, f"{file.status}, except that the credentials in a URI are redacted")


def format_module_path(name: str, path: Path | None) -> str:
    """Return the relative path at which the module `name`, from the file `path`, can be imported."""
    parts = [*name.split("."), *(["__init__"] if path and path.stem == "__init__" else [])]
    if path and name.startswith("noisesweep_file_"):  # A plugin file whose own name was not importable.
        parts = [name, path.stem]
    return "/".join(re.sub(r"[^\w-]", "_", part) or "_" for part in parts) + ".py"


def _read_current_file(name: str, path: Path | None, versions: set[str], start_time: float) -> SourceFile:
    """Read a module that has no snapshot, and compare it with its `versions` or else with `start_time`."""
    if path is None or not path.is_file():
        return SourceFile(format_module_path(name, path), None, "not found, and so not included")
    source = path.read_bytes()
    if versions:
        is_unchanged = versions == {compute_module_version(hash_bytes(source))}
        status = UNCHANGED if is_unchanged else "changed since the sweep ran"
    elif path.stat().st_mtime > start_time:
        status = "may have changed: it was modified after the sweep started, which recorded no digest of it"
    else:
        status = "not modified since the sweep started, which recorded no digest of it"
    return SourceFile(format_module_path(name, path), source.decode(errors="surrogateescape"), status)


def _find_plugin_files(store: Store, config: str) -> Iterator[Path]:
    """Yield the Python files in the key `plugins`. The sweep's working directory is not recorded."""
    plugins = (yaml.load(config, yaml.BaseLoader) or {}).get("plugins", [])
    for path in (Path(name).expanduser() for name in plugins if name.endswith(".py")):
        sibling_path = store.folder.absolute().parent / path
        yield sibling_path if sibling_path.is_file() else path


def _find_module_files(name: str, directories: list[Path]) -> Iterator[Path]:
    relative_path = Path(format_module_path(name, None))
    for directory in directories:
        candidates = (directory / relative_path, directory / relative_path.with_suffix("") / "__init__.py")
        yield from filter(Path.is_file, candidates)
    if (spec := find_module_spec(name)) and (spec.origin or "").endswith(".py"):
        yield Path(str(spec.origin))
