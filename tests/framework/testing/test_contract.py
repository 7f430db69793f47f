import pytest

from noisesweep.kinds import AXES, Kind
from noisesweep.registry.registry import get_current_registry
from noisesweep.testing import checks

PARAMETERS = {"sklearn": {"estimator": "sklearn.tree.DecisionTreeClassifier"}}
KINDS = [*(kind for kind in AXES if kind is not Kind.TUNER), Kind.METRIC]
NAMES = sorted({name for kind in KINDS for name in get_current_registry().get_components(kind)})


@pytest.mark.parametrize("name", [*NAMES, "iris"])
def test_builtin_component_passes_the_checks(name):
    for check in checks(name, **PARAMETERS.get(name, {})):
        check()


def test_builtins_load_and_have_summaries():
    registry = get_current_registry()
    assert registry.problems == []
    components = [component for kind in Kind for component in registry.get_components(kind).values()]
    assert [str(component) for component in components if not component.summary] == []
