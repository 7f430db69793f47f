"""Redaction of the credentials in a URI, before it is printed or stored."""

import re
from collections.abc import Mapping
from typing import Any

REDACTED = "***"
URI_VARIABLE = "MLFLOW_TRACKING_URI"  # Unlike an override, it is never printed or saved by Hydra.

_SECRET_KEY_SUBSTRINGS = ("pass", "pwd", "token", "secret", "key", "sig", "credential", "odbc")


def redact_credentials(value: Any) -> Any:
    """Redact the user, password and secret query values of `value`: a URI, or a list or mapping of values.

    Pass each argument of a command separately. Passwords are often unescaped, so the URI is assumed to
    extend to the end of the string, and its password to the last @.
    """
    if isinstance(value, Mapping):
        return {key: redact_credentials(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_credentials(item) for item in value]
    if not isinstance(value, str) or "://" not in value:
        return value
    scheme, _, remainder = value.partition("://")
    location, query_separator, query = remainder.partition("?")
    remainder = location + query_separator + "&".join(map(_redact_query_field, query.split("&")))
    _, user_separator, address = remainder.rpartition("@")
    is_path = remainder.startswith("/")
    return f"{scheme}://{f'{REDACTED}@{address}' if user_separator and not is_path else remainder}"


def redact_text(text: str) -> str:
    """Redact the credentials of each URI in `text`, in which whitespace or a quote ends a URI."""
    return re.sub(r"""://[^\s'"]+""", lambda match: redact_credentials(match[0]), text)


def _redact_query_field(field: str) -> str:
    for index, character in enumerate(field):
        if character == "=" and any(
            substring in field[:index].lower() for substring in _SECRET_KEY_SUBSTRINGS
        ):
            return f"{field[:index]}={REDACTED}"
    return field
