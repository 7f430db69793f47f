"""A sub-command of `noisesweep`."""

from abc import ABC, abstractmethod
from argparse import ArgumentParser, Namespace


class Command(ABC):
    """A sub-command. The first line of its docstring appears in the help. Every command takes `--plugins`."""

    @abstractmethod
    def add_arguments(self, parser: ArgumentParser) -> None: ...

    @abstractmethod
    def run(self, arguments: Namespace) -> int | None:
        """Run the command, and return its exit code or None for 0. The registry includes the plugin files."""
