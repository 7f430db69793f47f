"""A disk cache of help texts and listings, valid until a package or a plugin's source changes.

Generating them imports every plugin, and therefore scikit-learn, which alone takes over a second.
"""

import hashlib
import io
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from noisesweep._utils.files import write_file_atomically
from noisesweep.errors import NoisesweepError


def run_with_output_cache(argv: Sequence[str], command: Callable[[], int]) -> int:
    """Print the cached output for `argv`, or run `command`. Output is cached only if there was no error."""
    key = _hash_repr([sys.prefix, argv, shutil.get_terminal_size((0, 0)).columns])
    file = user_cache_path("noisesweep") / "listings" / key
    source_digest = _hash_repr(list(_iterate_modification_times()))
    with suppress(OSError):
        if (cached_text := file.read_text(encoding="utf-8")).startswith(source_digest):
            sys.stdout.write(cached_text.removeprefix(source_digest))
            return 0
    stdout, stderr = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            exit_code = command()
    except SystemExit as system_exit:  # argparse and Hydra raise this after printing their help.
        exit_code = int(system_exit.code or 0)
    finally:
        sys.stdout.write(stdout.getvalue())
        sys.stderr.write(stderr.getvalue())
    if exit_code == 0 and not stderr.getvalue():
        with suppress(NoisesweepError):
            write_file_atomically(file, (source_digest + stdout.getvalue()).encode(), durable=False)
    return exit_code


def _iterate_modification_times() -> Iterator[tuple[str, int]]:
    """Yield the path and mtime of each sys.path entry, and of each source file of noisesweep or a plugin."""
    modules = {entry_point.module.partition(".")[0] for entry_point in entry_points(group="noisesweep")}
    paths = [Path(directory) for directory in sys.path]
    for module in sorted({*modules, "noisesweep.plugins", "noisesweep.conf"}):
        if spec := find_spec(module):
            paths.append(Path(spec.origin or ""))
            for directory in spec.submodule_search_locations or ():
                paths += sorted(
                    file for file in Path(directory).rglob("*") if file.suffix in (".py", ".yaml")
                )
    return ((str(path), path.stat().st_mtime_ns) for path in paths if path.exists())


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
