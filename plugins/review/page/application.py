"""The WSGI application of the page. `serve_application` adds the token and the same-origin check."""

import json
import threading
from collections.abc import Iterable
from importlib.resources import files
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import jinja2
from pydantic import BaseModel, NonNegativeInt, ValidationError
from werkzeug import Request, Response

from noisesweep import NoisesweepError
from noisesweep.plugins.review.page.session import Mode, ReviewSession

_HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
)
_STATIC_TYPES = frozendict(
    {"page.css": "text/css", "page.js": "text/javascript", "views.js": "text/javascript"}
)


class _Parameters(BaseModel):
    """The parameters of a request.

    source: the id of the data that the tab has loaded, which defines its row and class indices.
    """

    source: str
    mode: Mode = "mixed"
    row: NonNegativeInt | None = None


class _VerdictParameters(_Parameters):
    row: NonNegativeInt
    true_class: NonNegativeInt | None
    is_random: bool


class _UndoParameters(_Parameters):
    verdict: str


class ReviewApplication:
    """Serves the page of `session`, and GET /state, POST /verdict and POST /undo, which return its state."""

    def __init__(self, session: ReviewSession, relabel_command: str) -> None:
        self._session, self._lock = session, threading.Lock()
        resources = files(__package__)
        self._files = {
            f"/{name}": (resources.joinpath(name).read_bytes(), mimetype)
            for name, mimetype in _STATIC_TYPES.items()
        }
        template = jinja2.Template(resources.joinpath("page.html.jinja").read_text("utf-8"), autoescape=True)
        page = template.render(
            dataset=session.dataset,
            relabel_command=relabel_command,
            settings={"source": session.store.source_id, "classes": list(map(str, session.store.classes))},
        )
        self._files["/"] = page.encode(errors="replace"), "text/html"

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        if request.method == "GET" and request.path in self._files:
            content, mimetype = self._files[request.path]
            response = Response(content, mimetype=mimetype)
        else:
            with self._lock:
                status, body = self._handle_request(request)
            response = Response(json.dumps(body), status, mimetype="application/json")
            # The model learns while the user reads the next row, so that its cost does not delay that row.
            response.call_on_close(self._prepare_next_row)
        response.headers.update(dict(_HEADERS))
        return response(environ, start_response)

    def _handle_request(self, request: Request) -> tuple[int, dict[str, Any]]:
        session = self._session
        try:
            match request.method, request.path:
                case "GET", "/state":
                    parameters = _Parameters.model_validate(request.args.to_dict())
                case "POST", "/verdict":
                    parameters = _VerdictParameters.model_validate_json(request.get_data())
                case "POST", "/undo":
                    parameters = _UndoParameters.model_validate_json(request.get_data())
                case _:
                    return 404, {"error": f"There is no route for {request.method} {request.path}."}
        except ValidationError as error:
            return 400, {"error": str(error)}
        if parameters.source != session.store.source_id:
            return 409, {"error": "The server now has other data than this tab. Reload the page."}
        for name, count in (("row", len(session.dataset.y)), ("true_class", len(session.store.classes))):
            if (index := getattr(parameters, name, None) or 0) >= count:
                return 400, {"error": f"Expected {name} to be below {count}; got {index}."}
        try:
            match parameters:
                case _VerdictParameters(row=row, true_class=true_class, is_random=is_random):
                    return 200, session.record_verdict(row, true_class, is_random, parameters.mode)
                case _UndoParameters():
                    return 200, session.undo_verdict(parameters.verdict, parameters.mode)
                case _:
                    return 200, session.get_state(parameters.mode, parameters.row)
        except NoisesweepError as error:
            return 500, {"error": str(error)}

    def _prepare_next_row(self) -> None:
        with self._lock:
            self._session.prepare_next_row()
