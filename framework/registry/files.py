"""Loading of plugins that are given as Python files."""

import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from noisesweep.dependencies.tracer import TRACER
from noisesweep.dependencies.user_code import SOURCE_DIGESTS, PluginLoader, get_plugin_modules
from noisesweep.dependencies.versions import find_module_spec, get_current_version, get_file_owner, hash_bytes
from noisesweep.errors import NoisesweepError, PluginError
from noisesweep.registry.registry import Registry

# The plugin directories that the last call of `create_registry` appended to sys.path.
_appended_directories: list[str] = []


def create_registry(paths: Iterable[str | Path]) -> Registry:
    """Return a new registry of the installed plugins and the current contents of the files at `paths`."""
    files = list(dict.fromkeys(Path(path).expanduser().resolve() for path in paths))
    directories = list(dict.fromkeys(str(file.parent) for file in files))
    importlib.invalidate_caches()
    _unload_outdated_modules(directories)
    TRACER.reset()
    _set_plugin_directories(directories)
    with TRACER.activate():
        registry = Registry.from_entry_points()
        for file in files:
            _register_file(file, registry)
    return registry


def _unload_outdated_modules(directories: list[str]) -> None:
    """Unload the plugin files, and the modules that sweeps imported if any of their files has changed."""
    for name in get_plugin_modules():
        del sys.modules[name], SOURCE_DIGESTS[name]
    files = {name: sys.modules[name].__file__ or "" for name in SOURCE_DIGESTS if name in sys.modules}
    versions = {
        dependency: version
        for dependency, version in TRACER.get_versions(*files).items()
        if dependency.startswith(("file ", "folder "))
    }
    versions |= {f"file {file}": SOURCE_DIGESTS[name] for name, file in files.items()}
    is_modified = any(get_current_version(dependency) != version for dependency, version in versions.items())
    previous_directories = list(TRACER.code.shadowed_names)
    replaced_directories = previous_directories if previous_directories != directories else []
    for name, file in files.items():
        if is_modified or any(Path(file).is_relative_to(directory) for directory in replaced_directories):
            del sys.modules[name], SOURCE_DIGESTS[name]
            package, _, basename = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(basename, None)


def _set_plugin_directories(directories: list[str]) -> None:
    sys.path[:] = [entry for entry in sys.path if entry not in _appended_directories]
    _appended_directories[:] = [directory for directory in directories if directory not in sys.path]
    sys.path += _appended_directories
    for directory in directories:
        names = [module.name for module in pkgutil.iter_modules([directory])]
        TRACER.code.shadowed_names[directory] = {
            name for name in names if _is_shadowed(name, Path(directory))
        }


def _is_shadowed(name: str, directory: Path) -> bool:
    """Return whether `name` resolves to a user module outside `directory`. Libraries keep their names."""
    file = _find_module_file(name)
    is_in_directory = file in (directory / f"{name}.py", directory / name / "__init__.py")
    return file is not None and file.is_file() and get_file_owner(str(file)) == "user" and not is_in_directory


def _find_module_file(name: str) -> Path | None:
    spec = find_module_spec(name)
    return Path(spec.origin).resolve() if spec and spec.origin and spec.has_location else None


def _register_file(path: Path, registry: Registry) -> None:
    if not path.is_file():
        raise NoisesweepError(f"The plugin file {path} does not exist.")
    try:
        components = registry.register(_import_file(path), path.name)
    except PluginError:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        location = f" (line {frames[-1].lineno})" if frames else ""
        raise PluginError(f"The plugin {path.name} was not loaded{location}: {error!r}") from error
    if not components:
        raise PluginError(
            f"{path.name} registers no component. Expected a function decorated with @noisesweep.hookimpl."
        )


def _import_file(path: Path) -> ModuleType:
    """Import `path` under its own name if that is free, so that a plugin's subprocesses can import it too."""
    name, source = path.stem, path.read_bytes()
    if not name.isidentifier() or name in sys.modules or _find_module_file(name) != path:
        name = f"noisesweep_file_{hash_bytes(source)}"
    loader = PluginLoader(name, str(path), source)
    sys.modules[name] = module = importlib.util.module_from_spec(loader.make_spec())
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
