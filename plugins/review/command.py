"""The `noisesweep review` command."""

from argparse import ArgumentParser, Namespace

from noisesweep import Command
from noisesweep._utils.formatting import format_count, format_shell_command
lazy from noisesweep.data.options import expand_user_path
lazy from noisesweep.plugins._shared.token_server import open_listener, serve_application
lazy from noisesweep.plugins.review.page.application import ReviewApplication
lazy from noisesweep.plugins.review.page.session import ReviewSession

DEFAULT_PORT = 5050


class ReviewCommand(Command):
    """Verify an audit's suspects in the browser, one row at a time."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "directory", nargs="?", default="audit", metavar="DIR", help="an audit's output; default: audit"
        )
        parser.add_argument("--port", type=int, help=f"default: {DEFAULT_PORT}, or any free port")

    def run(self, arguments: Namespace) -> None:
        directory = expand_user_path(arguments.directory)
        with open_listener(arguments.port, DEFAULT_PORT) as listener:
            session = ReviewSession(directory)
            relabel_command = format_shell_command("noisesweep", "relabel", directory, "OUT")
            print(f"Verdicts are saved in {session.store.path}.")
            serve_application(ReviewApplication(session, relabel_command), listener, {"Review at": ""})
        if verified_count := len(session.store.get_verified_labels()):
            print(f"\n{format_count(verified_count, 'verified label')}. To apply them: {relabel_command}")
