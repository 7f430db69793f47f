"""Declaration and combination of the data types that a component's parts support."""

from collections.abc import Callable, Iterator
from typing import Any

from noisesweep import NoisesweepError, Supports, Table
from noisesweep.components.supports import get_decline_reason

NUMERIC_ONLY = Supports(nominal=False, missing=False)
# Training an SVM takes time that grows at least with the square of the rows.
SVM_SUPPORTS = Supports(nominal=False, missing=False, max_rows=100_000)


def needs[Function: Callable[..., Any]](supports: Supports) -> Callable[[Function], Function]:
    """Return a decorator that sets a function's `supports`. Models built from the function inherit it."""

    def set_supports(function: Function) -> Function:
        function.supports = supports  # type: ignore[attr-defined]
        return function

    return set_supports


def get_error_message(check: Callable[[Table], object] | None, table: Table) -> str | None:
    """Call `check(table)`, and return the message of the `NoisesweepError` that it raises, or None."""
    try:
        if check is not None:
            check(table)
    except NoisesweepError as error:
        return str(error)
    return None


class Composite:
    """A mixin that supports the data that all its fields support, including the items of tuple fields."""

    @property
    def supports(self) -> Supports:
        declarations = [part.supports for part in list_fields(self) if hasattr(part, "supports")]
        return Supports(
            nominal=all(declaration.nominal for declaration in declarations),
            missing=all(declaration.missing for declaration in declarations),
            multiclass=all(declaration.multiclass for declaration in declarations),
            max_rows=min(
                (declaration.max_rows for declaration in declarations if declaration.max_rows is not None),
                default=None,
            ),
        )

    def declines(self, table: Table) -> str | None:
        return next(filter(None, (get_decline_reason(part, table) for part in list_fields(self))), None)


def list_fields(composite: Composite) -> Iterator[Any]:
    for value in vars(composite).values():
        yield from value if isinstance(value, tuple) else (value,)
