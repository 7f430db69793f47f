"""Components in the form in which they are sent to workers."""

import copy
import pickle
from dataclasses import dataclass, field
from typing import Any

from noisesweep.cells.clock import untimed
from noisesweep.dependencies.fingerprint import Fingerprint
from noisesweep.dependencies.pickling import get_global_random_state, pickle_object
from noisesweep.errors import NoisesweepError


@dataclass(eq=False)
class SerializedComponent:
    """A component with its own pickle, so that each use gets a copy and a load error fails only its cells."""

    name: str
    title: str
    digest: str
    modules: frozenset[str]
    pickle_data: bytes
    library_overrides: list[str]
    original: Any = field(default=None, repr=False)

    @classmethod
    def serialize(cls, component: Any, name: str, title: str, code: Fingerprint) -> SerializedComponent:
        modules, overrides = frozenset(code.modules), sorted(code.library_overrides)
        return cls(name, title, code.digest, modules, pickle_object(component), overrides, component)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"original": None}

    def load(self) -> Any:
        """Return a new copy of the component."""
        with untimed():  # Unpickling may import a large library.
            # In the script's own process, unpickling would detach its classes from its globals.
            if self.original is not None:
                generator = get_global_random_state()
                return copy.deepcopy(self.original, {id(generator): generator})
            if self.library_overrides:
                raise NoisesweepError(
                    f"the script replaced {', '.join(self.library_overrides)}, but workers import libraries "
                    "as they are installed. Override the method in a subclass."
                )
            return pickle.loads(self.pickle_data)
