"""Building a component from its section of a job."""

import json
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone

from noisesweep._utils.parameters import get_parameters, validate_parameters
from noisesweep.cells.cell import LEVEL_TEMPLATE, ConfiguredComponent
from noisesweep.cells.digests import compute_digest
from noisesweep.components.classifier import TableClassifier
from noisesweep.components.sklearn_adapter import as_table_classifier
from noisesweep.components.stages import SklearnSplitter
from noisesweep.dependencies.fingerprint import compute_fingerprint
from noisesweep.errors import NoisesweepError, PluginError
from noisesweep.kinds import NONE, Kind
from noisesweep.registry.component import REQUIRED
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.grid import DISPLAY_NAME, EXPLICIT, OBJECT, Job, get_kind_parameters, is_disabled


def configure_component(
    kind: Kind,
    section: Job,
    registry: Registry,
    learner: ConfiguredComponent | None = None,
    level: float | None = None,
) -> ConfiguredComponent:
    """Build the component that `section` describes. Parameters set to `${level}` get `level`.

    An ensemble is built around `learner`, and is the cell's complete model even if it is `none`.
    """
    name = section["name"]
    values = {
        key: value
        for key, value in section.items()
        if key not in ("name", OBJECT, EXPLICIT, DISPLAY_NAME) and not _equals_text(value, REQUIRED)
    }
    level_parameters = frozenset(list_level_parameters(values))
    values |= dict.fromkeys(level_parameters, level)
    option_defaults = get_kind_parameters(kind, section, registry)
    options = {key: values.pop(key, default) for key, default in option_defaults.items()}
    learner_parameter = {} if learner is None else {"estimator": learner.instance}
    factory: Any
    defaults: dict[str, Any]
    parameters: dict[str, Any]
    with wrap_component_errors(f"{kind.noun} {name!r}"):
        if is_disabled(kind, section):
            factory, standalone, instance, defaults, parameters = (
                None,
                None,
                learner and learner.instance,
                {},
                {},
            )
        elif OBJECT in section:
            factory, standalone = type(section[OBJECT]), _clone_with_parameters(section[OBJECT], values)
            defaults, parameters = _get_object_parameters(standalone)
            instance = _clone_with_parameters(standalone, learner_parameter)
        else:
            component = registry.get(kind, name)
            factory, defaults = component.factory, component.defaults
            parameters = defaults | component.validate_parameters(values)
            instance = component.build(parameters | learner_parameter)
            standalone = None if learner_parameter else instance
            name = getattr(standalone, "display_name", None) or name
        if kind.options and options:
            options = validate_parameters(kind.options, options, "")
            defaults, parameters = defaults | option_defaults, parameters | options
        parameters = {key: to_plain_value(value) for key, value in parameters.items()}
        explicit_parameters = frozenset(
            key
            for key, value in parameters.items()
            if key in (*section.get(EXPLICIT, ()), *level_parameters)
            or key not in defaults
            or value != to_plain_value(defaults[key])
        )
        if getattr(instance, "is_identity", False) and not explicit_parameters:
            return configure_component(kind, {"name": NONE}, registry)
        if not (instance is None and is_disabled(kind, section)):
            instance = _validate_instance(kind, instance)
        fingerprint = compute_fingerprint([factory, standalone])
        return ConfiguredComponent(
            kind=kind,
            name=name,
            display_name=section.get(DISPLAY_NAME) or name,
            parameters=parameters,
            explicit_parameters=explicit_parameters,
            level_parameters=level_parameters & parameters.keys(),
            instance=instance,
            code=compute_fingerprint([factory, instance]),
            version=compute_digest(fingerprint.digest)[:8] + "*" * fingerprint.is_user_code,
            options=options,
        )


def list_level_parameters(section: Job) -> list[str]:
    """Return the names of the parameters in `section` that are set to `${level}`."""
    return [key for key, value in section.items() if _equals_text(value, LEVEL_TEMPLATE)]


@contextmanager
def wrap_component_errors(component: object) -> Iterator[None]:
    """Raise an exception from a component's own code as a `PluginError` that names the component."""
    try:
        yield
    except NoisesweepError:
        raise
    except Exception as error:
        raise PluginError(f"The {component} cannot be used: {type(error).__name__}: {error}") from error


def to_plain_value(value: Any) -> Any:
    """Convert a parameter to a number or text for digests, exports and MLflow. Floats keep 12 digits."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.12g}")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return f"[{','.join(str(to_plain_value(item)) for item in value)}]"
    if isinstance(value, dict):
        return json.dumps({str(key): to_plain_value(item) for key, item in value.items()}, sort_keys=True)
    text = " ".join(repr(value).split())
    return getattr(value, "__name__", type(value).__name__) if " at 0x" in text else text


def _equals_text(value: Any, text: str) -> bool:
    return isinstance(value, str) and value == text  # An array would compare element by element.


def _clone_with_parameters(component: Any, values: dict[str, Any]) -> Any:
    return clone(component).set_params(**values) if hasattr(component, "get_params") else component


def _get_object_parameters(component: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the defaults of an object's constructor, and the object's values for those parameters."""
    signature = get_parameters(component.__class__)
    parameters = {name: getattr(component, name) for name in signature if hasattr(component, name)}
    return {name: signature[name].default for name in parameters}, parameters


def _validate_instance(kind: Kind, instance: Any) -> Any:
    """Check that `instance` is a component of `kind`, and adapt it if it is scikit-learn's."""
    if kind is Kind.SPLITTER and hasattr(instance, "get_n_splits"):
        return SklearnSplitter(instance)
    if kind.base:
        if not isinstance(instance, base := pkgutil.resolve_name(f"noisesweep.components.{kind.base}")):
            raise TypeError(f"expected a noisesweep.{base.__name__}; got {type(instance).__name__}")
        return instance
    if not all(hasattr(instance, method) for method in ("fit", "predict", "get_params")):
        raise TypeError(
            f"expected a scikit-learn classifier (fit, predict, get_params); got {type(instance).__name__}"
        )
    if isinstance(instance, TableClassifier):
        validate_parameters(type(instance), instance.get_params(deep=False), type(instance).__name__)
    return as_table_classifier(instance) if kind is Kind.ENSEMBLE else instance
