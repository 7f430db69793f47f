"""Validation of a component's parameters against the signature and annotations of its factory."""

import inspect
import os
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval
lazy from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from noisesweep.errors import NoisesweepError, make_unknown_name_error

Share = Annotated[float, Interval(ge=0, le=1)]
Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]


@cache
def get_parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(factory, eval_str=True).parameters
    except NameError:  # An annotation names a type that is not imported, so its value is not validated.
        return inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters
    except ValueError:  # A compiled class may have no signature.
        return {}


def accepts_any_keyword(factory: Callable[..., Any]) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in get_parameters(factory).values())


def validate_parameters(factory: Callable[..., Any], values: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Return `values` converted to their annotated types. Raise on an unknown name or an invalid value."""
    parameters = get_parameters(factory)
    validated = dict(values)
    for name, value in values.items():
        if name not in parameters:
            if not accepts_any_keyword(factory):
                raise make_unknown_name_error("parameter", name, parameters, owner)
        elif value is not parameters[name].default:
            description = f"{owner}: {name}" if owner else name
            validated[name] = _validate_value(_create_validator(factory, name), value, description)
    return validated


def _validate_value(validator: Any, value: Any, description: str) -> Any:
    try:
        return validator.validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise NoisesweepError(f"{description}={value!r} is not valid: {reason}.") from None


@cache
def _create_validator(factory: Callable[..., Any], name: str) -> Any:
    annotation = get_parameters(factory)[name].annotation
    if annotation is inspect.Parameter.empty or isinstance(annotation, str | ForwardRef):
        annotation = Any
    # Numbers are accepted as text, since Hydra parses a class named 1 as a number.
    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    try:
        return TypeAdapter(annotation, config=config)
    except PydanticUserError:  # Dataclasses and models have their own config.
        return TypeAdapter(annotation)


def build_record[Record](cls: type[Record], values: Any, owner: str = "") -> Record:
    """Build the dataclass `cls` from the entries of `values` that match its fields, and validate them.

    A nested record has an `owner`, its key in the job, and raises on unknown keys.
    """
    if not isinstance(values, Mapping):
        raise NoisesweepError(f"{owner}={values!r} is not valid: set its keys, as in {owner}.KEY=VALUE.")
    field_types: dict[str, Any] = {field.name: field.type for field in fields(cls)}  # type: ignore[arg-type]
    arguments = {
        name: build_record(field_types[name], value, name)
        if is_dataclass(field_types.get(name))
        else _convert_path(value)  # type: ignore[arg-type]
        for name, value in values.items()
        if owner or name in field_types
    }
    return cls(**validate_parameters(cls, arguments, owner))


def _convert_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
