"""Formatting of users' names and values in messages."""

import os
import shlex
import shutil
import subprocess
import textwrap
from collections.abc import Iterable


def quote_text(text: object) -> str:
    """Return `text` quoted, with control characters escaped, and truncated to 40 characters."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def format_label(label: object) -> str:
    """Return `label` as text, quoted only if it is long or has control characters."""
    text = str(label)
    return text if text.isprintable() and len(text) <= 40 else quote_text(text)


def format_list(items: Iterable[object], limit: int = 5) -> str:
    texts = list(map(str, items))
    return ", ".join(texts[:limit]) + (", ..." if len(texts) > limit else "")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def format_shell_command(*words: object) -> str:
    """Return `words` joined and quoted for this system's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(list(map(str, words)))


def wrap_text(text: str, indent: str) -> str:
    width = max(shutil.get_terminal_size((120, 0)).columns, 60)
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
