"""`noisesweep new-plugin`."""

import keyword
import re
import sys
import unicodedata
from argparse import ArgumentParser, Namespace
from importlib.metadata import packages_distributions
from importlib.resources import files
from pathlib import Path
from string import Template

from noisesweep import Command, NoisesweepError
from noisesweep._utils.formatting import format_shell_command


class NewPlugin(Command):
    """Start a plugin package."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "directory", type=Path, metavar="DIR", help="a new or empty directory, which names the package"
        )

    def run(self, arguments: Namespace) -> int:
        directory = arguments.directory.expanduser().resolve()
        if directory.exists() and (directory.is_file() or any(directory.iterdir())):
            raise NoisesweepError(f"Expected a new or empty directory; got {directory}. Choose another name.")
        module_name = _derive_module_name(directory.name)
        package_name = module_name.replace("_", "-")
        template_directory = Path(str(files("noisesweep.plugins.commands.scaffold")))
        for template_path in template_directory.rglob("*.template"):
            output_path = directory / template_path.relative_to(template_directory).with_suffix(
                ""
            ).as_posix().replace("package/", f"src/{module_name}/")
            output_path.parent.mkdir(parents=True, exist_ok=True)
            text = Template(template_path.read_text(encoding="utf-8")).substitute(
                module=module_name, package=package_name
            )
            output_path.write_text(text, encoding="utf-8")
        print(
            f"Wrote the package {package_name}. Next:\n  pip install -e {format_shell_command(directory)}\n"
            f"  noisesweep check-plugin {package_name}\n"
            "  noisesweep run -m noise=example_noise level=0,0.2 learner=example_learner"
        )
        return 0


def _derive_module_name(directory_name: str) -> str:
    """Convert `directory_name` to a module name that no installed module has."""
    ascii_name = unicodedata.normalize("NFKD", directory_name).encode("ascii", "ignore").decode()
    module_name = re.sub(r"[^a-z0-9]+", "_", ascii_name.lower()).strip("_")
    if not module_name.isidentifier() or keyword.iskeyword(module_name):
        raise NoisesweepError(
            "Expected a package name that starts with a letter and is not a keyword, such as my-noise; "
            f"got {directory_name!r}."
        )
    if module_name in sys.stdlib_module_names or module_name in {"noisesweep", *packages_distributions()}:
        raise NoisesweepError(f"A module named {module_name!r} is already installed. Choose another name.")
    return module_name
