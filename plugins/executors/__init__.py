"""The built-in executors."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.executors.local import Inline, Local
from noisesweep.plugins.executors.on_dask import Dask


@hookimpl
def noisesweep_executors() -> Factories:
    return {"local": Local, "inline": Inline, "dask": Dask}
