"""The component contract, as checks that `noisesweep check-plugin` and pytest both run.

@pytest.mark.parametrize("check", noisesweep.testing.checks("my_noise"), ids=str)
def test_contract(check):
    check()
"""

from noisesweep.testing.contract import Check, checks

__all__ = ["Check", "checks"]
