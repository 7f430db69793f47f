"""An HTTP server on 127.0.0.1 that serves a WSGI application only to clients with its token."""

import secrets
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from noisesweep import NoisesweepError

HOST = "127.0.0.1"
_SAFE_METHODS = ("GET", "HEAD")


def open_listener(port: int | None, default_port: int = 0) -> socket.socket:
    """Listen on `port`. If it is None, listen on `default_port`, or on any free port if that is in use.

    Call this before slow start-up work, so that an unavailable port is reported at once.
    """
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, default_port))
    try:
        return socket.create_server((HOST, port or 0))
    except (OSError, OverflowError) as error:
        raise NoisesweepError(f"Port {port} cannot be used ({error}). Choose another with --port.") from None


def serve_application(
    application: WSGIApplication, listener: socket.socket, links: Mapping[str, str]
) -> None:
    """Print `links` with a new token, and serve `application` on `listener`, in threads, until Ctrl-C.

    `links` maps the text before each link to its fragment, such as "#/runs", or to "" for the root page.
    `application` must not change any state on GET, and must post with `fetch` or a form of its own origin.
    """
    port = listener.getsockname()[1]
    guard = TokenGuard(application, port)
    server = make_server(
        HOST, port, guard, threaded=True, request_handler=_SilentHandler, fd=listener.fileno()
    )
    with server, suppress(KeyboardInterrupt):
        lines = [
            f"{text} http://{HOST}:{port}/?token={guard.token}{fragment}" for text, fragment in links.items()
        ]
        print(*lines, "Ctrl-C stops the server.", sep="\n", flush=True)
        server.serve_forever()


class TokenGuard:
    """WSGI middleware that requires `token`: in the query, as a bearer token, or in its own cookie."""

    def __init__(self, application: WSGIApplication, port: int) -> None:
        self.token = secrets.token_hex(16)
        self._application = application
        self._cookie_name = f"noisesweep-{port}"  # All ports of a host share its cookies.

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._handle_request(Request(environ))(environ, start_response)

    def _handle_request(self, request: Request) -> Response:
        has_query_token = self._is_token(request.args.get("token", ""))
        has_bearer_token = self._is_token(request.headers.get("Authorization", "").partition(" ")[2])
        has_cookie = self._is_token(request.cookies.get(self._cookie_name, ""))
        if not (has_query_token or has_bearer_token or (has_cookie and _is_cookie_allowed(request))):
            return Response("The token is missing or invalid. Open the link that noisesweep printed.\n", 403)
        response = Response.from_app(self._application, request.environ)
        response.headers["Referrer-Policy"] = "same-origin"  # The page's URL may contain the token.
        response.headers["X-Frame-Options"] = "SAMEORIGIN"
        if has_query_token:
            response.set_cookie(self._cookie_name, self.token, httponly=True, samesite="Lax")
        return response

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())


def _is_cookie_allowed(request: Request) -> bool:
    """Return whether `request` comes from this server's own page, or is a top-level navigation with GET.

    SameSite is not sufficient, because a page on another port of 127.0.0.1 is the same site.
    """
    is_same_origin = request.origin == f"{request.scheme}://{request.host}"
    is_same_origin_fetch = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    if request.method not in _SAFE_METHODS:
        return is_same_origin and is_same_origin_fetch
    is_navigation = request.headers.get("Sec-Fetch-Dest") == "document"
    return (is_same_origin or request.origin is None) and (is_same_origin_fetch or is_navigation)


class _SilentHandler(WSGIRequestHandler):
    def log(self, *arguments: object, **options: object) -> None:
        """Log nothing, because a request line may contain the token."""
