"""Classification and formatting of the errors that MLflow raises."""

import re
import textwrap
from collections.abc import Iterator
from urllib.parse import unquote

from noisesweep import NoisesweepError
from noisesweep._utils.credentials import REDACTED, redact_credentials

# Compared by name, because each HTTP library defines its own classes.
_OUTAGE_CLASS_NAMES = frozenset({"ConnectionError", "Timeout", "TimeoutError", "RetryError"})
_MAX_MESSAGE_LENGTH = 500


def is_outage(error: BaseException) -> bool:
    """Return whether `error` was caused by a server that is unreachable or temporarily unavailable."""
    return any(
        error_class.__name__ in _OUTAGE_CLASS_NAMES
        for cause in _iterate_causes(error)
        for error_class in type(cause).__mro__
    )


def format_error(error: BaseException, uri: str | None) -> str:
    """Return the reason for `error` on one line, without the credentials of `uri`."""
    if isinstance(error, NoisesweepError):
        return str(error)
    if is_outage(error):
        *_, error = _iterate_causes(error)  # The outer messages repeat the URL several times.
    message = f"{type(error).__name__}: {error}"
    password = (uri or "").partition("://")[2].rpartition("@")[0].partition(":")[2]
    # A library that misparses an unescaped password reports a part of it as the host or the port.
    for secret in filter(None, (password, unquote(password), *re.findall(r"[^@/?#:]{3,}", password))):
        message = message.replace(secret, REDACTED)
    # Word by word, since redact_credentials takes everything up to the last @ for a password.
    return textwrap.shorten(" ".join(redact_credentials(message.split())), _MAX_MESSAGE_LENGTH)


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__
