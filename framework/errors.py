"""Errors whose message is meant for the user."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class NoisesweepError(ValueError):
    """Invalid input. The command line prints the message without a traceback."""


class PluginError(NoisesweepError):
    """A component violated its contract, for example by returning an array of the wrong shape."""


def make_unknown_name_error(
    noun: str, name: object, known_names: Iterable[object], owner: str = ""
) -> NoisesweepError:
    """Return the error for an unknown `name`, suggesting the closest of `known_names`.

    `known_names` may map names to summaries. A single summary that mentions `name` then gives the suggestion.
    """
    choices = {str(choice).lower(): str(choice) for choice in known_names}
    summaries = known_names if isinstance(known_names, Mapping) else {}
    name_pattern = re.compile(rf"\b{re.escape(str(name))}\b", re.IGNORECASE)
    citing_names = [key.lower() for key, summary in summaries.items() if name_pattern.search(str(summary))]
    if close_names := citing_names[: len(citing_names) == 1] or get_close_matches(
        str(name).lower(), choices, n=1, cutoff=0.6
    ):
        hint = f"Did you mean {choices[close_names[0]]!r}?"
    elif choices:
        names = list(choices.values())
        hint = f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}"
    else:
        hint = "There are none."
    return NoisesweepError(f"Unknown {noun} {name!r}{f' of {owner}' if owner else ''}. {hint}")
