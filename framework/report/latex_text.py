"""Escaping of arbitrary text for pdfLaTeX, and estimates of its typeset width."""

import re
import unicodedata
from functools import cache

_COMMANDS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # Braces prevent ligatures, and stop a preceding \\ from reading these as its argument.
    **{character: f"{{{character}}}" for character in "[]*`ßæÆœŒøØłŁ"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "-": "-{}",
    "\u2212": "$-$",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "…": r"\dots{}",
    "†": r"\dag{}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
_SPECIAL_CHARACTER = re.compile(r"""[][&%$#_{}*`\\~^<>|"]|-(?=-)|[^ -~]""")
# Grave, acute, circumflex, tilde, macron, breve, dot, diaeresis, ring, double acute, caron, cedilla.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
# Upper bounds in points, for Computer Modern at 10 points.
_WIDTHS = {
    ".,:;'il!|[]": 2.8,
    " fjtr()_I-": 4.0,
    "0123456789acegosz/↑↓": 5.0,
    "bdhknpquvxy": 5.6,
    "mMWÆŒ%…": 12.0,
}
_DEFAULT_WIDTH, _CODE_POINT_WIDTH = 7.9, 60.0


def escape_latex(text: str) -> str:
    """Escape `text`. A character that pdfLaTeX cannot typeset becomes its code point, such as [U+6570]."""
    return _SPECIAL_CHARACTER.sub(lambda match: _get_command(match[0]), unicodedata.normalize("NFC", text))


def estimate_width(text: str) -> float:
    """Return an upper bound on the width of `text`, in points, in a 10-point font."""
    return sum(map(_estimate_character_width, text))


def _get_command(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}" if character.isprintable() else " "


@cache
def _estimate_character_width(character: str) -> float:
    if "U+" in escape_latex(character):
        return _CODE_POINT_WIDTH
    letter = unicodedata.normalize("NFD", character)[0]
    return next((width for letters, width in _WIDTHS.items() if letter in letters), _DEFAULT_WIDTH)
