"""Detection of spellings that are one value, such as Yes, yes and YES."""

import re
from collections import defaultdict
from collections.abc import Mapping

from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import casefold_text
from noisesweep.plugins.formats.inference.raw import ColumnError, format_override

# The case of these is insignificant, if the column has no other short values.
_SHORT_WORDS = {"no", "ok", "on", "up", "ja", "si", "sí", "y", "n", "t", "f", "m"}
_GENOTYPE = re.compile(r"(?:(\w)\1)+")
# The .0 of an integer that was saved as a float, and the period that ends a record in C4.5's format.
_INSIGNIFICANT_SUFFIX = re.compile(r"^(-?\d+)\.0+$|^([^.]+)\.$")


def unify_spellings(counts: Mapping[str, int], case: str | None, column_name: str) -> dict[str, str]:
    """Map each variant spelling in `counts` to the most frequent spelling of its value.

    case: the key's value, or "keep_ambiguous", which keeps ambiguous spellings apart and does not raise.
    """
    spellings_by_key = defaultdict(list)
    for spelling in counts:
        spellings_by_key[_strip_suffix(casefold_text(spelling))].append(spelling)
    variants = {key: spellings for key, spellings in spellings_by_key.items() if len(spellings) > 1}
    if case == "keep" or not variants:
        return {}
    verdicts = {key: case == "ignore" or _is_one_value(key, spellings_by_key) for key in variants}
    has_inconsistent_case = any(verdicts[key] and len(key) > 2 and key[0].isalpha() for key in variants)
    replacements: dict[str, str] = {}
    for key, spellings in variants.items():
        if verdicts[key] or (verdicts[key] is None and has_inconsistent_case):
            level = max(sorted(spellings), key=lambda spelling: (counts[spelling], spelling.istitle()))
            replacements |= {spelling: level for spelling in spellings if spelling != level}
        elif verdicts[key] is None and case is None:
            names, override = format_list(map(quote_text, spellings)), format_override("nominal", column_name)
            problem = f"{names} differ only in letter case, so it is ambiguous whether they are one value."
            raise ColumnError(problem, f"Use {override} to keep them apart, or case=ignore if they are one.")
    return replacements


def _strip_suffix(text: str) -> str:
    return _INSIGNIFICANT_SUFFIX.sub(r"\1\2", text) if "." in text else text


def _is_one_value(key: str, spellings_by_key: Mapping[str, list[str]]) -> bool | None:
    """Return None where case may distinguish the values, as in A and a, or the genotypes AA, Aa and aa."""
    casings = {_strip_suffix(" ".join(spelling.split())) for spelling in spellings_by_key[key]}
    letter_count = sum(map(str.isalpha, key))
    if len(casings) == 1 or not letter_count:
        return True
    if key in _SHORT_WORDS and all(len(name) > len(key) or name in _SHORT_WORDS for name in spellings_by_key):
        return True
    if letter_count <= 2 or _GENOTYPE.fullmatch(key):
        return None
    mixed_casings = [text for text in casings if not _has_regular_case(text)]
    if len(mixed_casings) > 1:
        return None
    return not (mixed_casings and mixed_casings[0][0].islower() and len(casings) == 2)  # hid is not hId.


def _has_regular_case(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text)
    return all(word in (word.lower(), word.upper(), word.capitalize()) for word in words)
