import subprocess
import sys

import pytest
from werkzeug import Response
from werkzeug.test import Client

from noisesweep import NoisesweepError
from noisesweep.plugins._shared.token_server import TokenGuard, open_listener

OWN_ORIGIN, OTHER_PORT_ORIGIN = "http://localhost", "http://localhost:8888"


@pytest.fixture
def guard():
    return TokenGuard(Response("page"), port=80)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_token_is_required_in_query_or_header(guard, method):
    client = Client(guard, use_cookies=False)
    for path in ("/", "/?token=", "/?token=é", f"/?token={guard.token[:-1]}"):
        assert client.open(path, method=method, headers={"Origin": OWN_ORIGIN}).status_code == 403
    assert client.open(f"/?token={guard.token}", method=method).text == "page"
    assert client.open("/", method=method, headers={"Authorization": f"Bearer {guard.token}"}).text == "page"


@pytest.mark.parametrize(
    ("method", "origin", "site", "fetch_destination", "expected_status"),
    [
        ("GET", None, None, None, 200),
        ("GET", None, "same-origin", "empty", 200),
        ("GET", None, "same-site", "document", 200),
        ("GET", None, "same-site", "iframe", 403),
        ("GET", None, "same-site", "script", 403),
        ("GET", OTHER_PORT_ORIGIN, None, None, 403),
        ("POST", OWN_ORIGIN, "same-origin", "empty", 200),
        ("POST", OWN_ORIGIN, "same-origin", "document", 200),
        ("POST", OTHER_PORT_ORIGIN, "same-site", "document", 403),
        ("POST", "null", "cross-site", "document", 403),
        ("POST", None, "same-site", "document", 403),
        ("DELETE", None, None, None, 403),
    ],
)
def test_cookie_is_valid_only_for_own_page_or_navigation(
    guard, method, origin, site, fetch_destination, expected_status
):
    client = Client(guard)
    assert client.get(f"/?token={guard.token}").headers["X-Frame-Options"] == "SAMEORIGIN"
    headers = {"Origin": origin, "Sec-Fetch-Site": site, "Sec-Fetch-Dest": fetch_destination}
    response = client.open(
        "/", method=method, headers={name: value for name, value in headers.items() if value}
    )
    assert response.status_code == expected_status


def test_occupied_port_is_an_error_only_when_explicit():
    with open_listener(None) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with open_listener(None, default_port=port) as fallback_listener:
            assert fallback_listener.getsockname()[1] != port
        with pytest.raises(NoisesweepError, match=f"Port {port} cannot be used"):
            open_listener(port)


def test_module_does_not_import_mlflow():
    script = "import sys, noisesweep.plugins._shared.token_server; sys.exit('mlflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
