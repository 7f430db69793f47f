"""The built-in commands, except `run`."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.commands.check_plugin import CheckPlugin
from noisesweep.plugins.commands.corrupt import Corrupt
from noisesweep.plugins.commands.export import Export
from noisesweep.plugins.commands.inspect import Inspect
from noisesweep.plugins.commands.list_components import List
from noisesweep.plugins.commands.new_plugin import NewPlugin
from noisesweep.plugins.commands.sweeps import Sweeps
from noisesweep.plugins.commands.ui import Ui


@hookimpl
def noisesweep_commands() -> Factories:
    return {
        "check-plugin": CheckPlugin,
        "export": Export,
        "inspect": Inspect,
        "list": List,
        "corrupt": Corrupt,
        "new-plugin": NewPlugin,
        "sweeps": Sweeps,
        "ui": Ui,
    }
