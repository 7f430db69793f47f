"""`noisesweep ui`."""

from argparse import ArgumentParser, Namespace

from noisesweep import Command
from noisesweep.plugins._shared.command_arguments import add_results_dir_argument
lazy from noisesweep.plugins._shared.token_server import open_listener, serve_application
lazy from noisesweep.plugins.commands.ui.application import create_application
lazy from noisesweep.plugins.tracking.browsing import open_sweep_pages
lazy from noisesweep.plugins.tracking.destination import strip_credentials

_DEFAULT_PORT = 5000


class Ui(Command):
    """Browse the runs in MLflow."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_results_dir_argument(parser)
        parser.add_argument("--sweep", metavar="ID", help="the sweep to show; default: the last sweep")
        parser.add_argument(
            "--port", type=int, help=f"default: {_DEFAULT_PORT}, or a free port if that is in use"
        )

    def run(self, arguments: Namespace) -> None:
        with open_listener(arguments.port, _DEFAULT_PORT) as listener:
            print("Starting MLflow...", flush=True)
            with open_sweep_pages(arguments.results_dir, arguments.sweep) as pages:
                address = strip_credentials(pages.destination.uri)
                is_remote = address.startswith("http")
                links = {"The runs are on your tracking server:" if is_remote else "Open": pages.table_path}
                if pages.chart_path:
                    links["Scores against the noise level:"] = pages.chart_path
                if is_remote:
                    print(*(f"{text} {address}/{path}" for text, path in links.items()), sep="\n")
                else:
                    serve_application(create_application(pages.destination), listener, links)
