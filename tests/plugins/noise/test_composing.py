import numpy as np
import pytest
from noise_tables import corrupt_table, make_blobs, make_line_table, make_mixed_table

from noisesweep import NoisesweepError, Supports, make_noise
from noisesweep.components.supports import get_decline_reason
from noisesweep.plugins.noise import AttributeNoise, Chain, LabelNoise, Map, Rows, Top, needs, other_class

TABLE = make_blobs(100, 100)


def test_functions_compose_into_models():
    table, selector = make_line_table([3, 9, 1, 9], "aabb"), Top(lambda table: table.X[:, 0])
    assert corrupt_table(
        LabelNoise(selector, Map(lambda _: np.array([1, 0]))), table, 0.25
    ).table.y.tolist() == [
        0,
        1,
        1,
        1,
    ]
    zeroing_model = AttributeNoise(Rows(selector), lambda table, level, rng: np.zeros(table.X.shape))
    assert corrupt_table(zeroing_model, table, 0.5).table.X.ravel().tolist() == [3, 0, 1, 0]


def test_model_inherits_supports_of_its_parts():
    score = needs(Supports(missing=False, max_rows=500))(lambda table: table.X[:, 0])
    model = Chain(LabelNoise(Top(score), other_class), make_noise("nonlinearwise"))
    assert model.supports == Supports(nominal=False, missing=False, max_rows=500)
    assert "nominal" in get_decline_reason(model, make_mixed_table())
    assert "'z'" in get_decline_reason(
        make_noise("chain", models=[{"name": "to_default", "default": "z"}]), TABLE
    )


def test_chain_passes_parameters_and_scaled_level():
    models = [{"name": "per_attribute_uniform", "profile": {"x1": 1}}, "uniform"]
    result = corrupt_table("chain", TABLE, 0.4, models=models, profile=[1, 0.5])
    assert (result.table.X != TABLE.X).sum(axis=0).tolist() == [0, 80]
    assert result.relabelled.sum() == 40


def test_chain_passes_output_to_next_model():
    result = corrupt_table("chain", TABLE, 1, models=["uniform", "uniform"])
    assert result.chosen.all() and not result.changed.any()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"models": ["unifrom"]}, "Did you mean 'uniform'"),
        ({"models": [{"k": 1}]}, "with the key 'name'"),
        ({"models": [{"name": "neighborwise", "k": 0}]}, "k=0 is not valid"),
        ({"profile": [1]}, "2 models"),
    ],
)
def test_invalid_chain_raises(parameters, message):
    with pytest.raises(NoisesweepError, match=message):
        make_noise("chain", **parameters)
