"""What the report knows about the installed metrics."""

from collections.abc import Iterable
from typing import Any

from noisesweep.kinds import Kind
from noisesweep.registry.component import REQUIRED
from noisesweep.registry.registry import get_current_registry

_FILTER_OUTPUTS = frozenset({"detection", "suspects", "suggested"})


def build_installed_metrics() -> dict[str, Any]:
    """Return an instance of each registered metric that has no required parameter."""
    components = get_current_registry().get_components(Kind.METRIC).items()
    return {
        name: component.build()
        for name, component in components
        if REQUIRED not in component.defaults.values()
    }


def select_detection_metrics(columns: Iterable[str]) -> list[str]:
    """Return the `columns` whose metric scores a filter's outputs, and so does not depend on the learner."""
    metrics = build_installed_metrics()

    def is_detection_metric(column: str) -> bool:
        outputs = set(getattr(metrics.get(column.partition(".")[0]), "needs", ()))
        return bool(outputs & _FILTER_OUTPUTS) and "training_predicted" not in outputs

    return list(filter(is_detection_metric, columns))
