"""The built-in learners.

`noisesweep list` imports this package, so it must not import Numba. The imports are lazy so that a worker
that needs one family of learners does not load the others.
"""

from noisesweep import Factories, hookimpl
lazy from noisesweep.plugins.learners import adapters, entropy, gini, ripper
lazy from noisesweep.plugins.learners.majority import Majority


@hookimpl
def noisesweep_learners() -> Factories:
    return {"majority": Majority, **entropy.LEARNERS, **ripper.LEARNERS, **gini.LEARNERS, **adapters.LEARNERS}
