"""Who may use the server, and how much they may send."""

import http.client as plain_http
import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from serving import TOKEN, serving

from fgkg.web.inputs import MAX_JSON_BYTES, MAX_PHOTOS, MAX_UPLOAD_BYTES

QUERY = {"cypher": "RETURN $collection"}


@pytest.fixture(scope="module")
def http(new_client):
    with serving(new_client()) as http:
        yield http


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("LOCALHOST", 200),
        ("[::1]:8000", 200),
        ("shop.example", 403),
        ("localhost.shop.example", 403),
        ("127.0.0.1.shop.example:8000", 403),
        ("localhost:8000@shop.example", 403),
        ("0.0.0.0:8000", 403),
    ],
)
def test_without_a_token_only_loopback_names_are_answered(http, host, status):
    assert http.get("/api/overview", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_are_refused(http, headers):
    assert http.post("/api/query", json=QUERY, headers=headers).status_code == 403
    assert http.get("/api/overview", headers=headers).status_code == 403


def test_its_own_pages_and_links_to_them_work(http):
    own = {"Origin": str(http.base_url), "Sec-Fetch-Site": "same-origin"}
    assert http.post("/api/query", json=QUERY, headers=own).status_code == 200
    page = http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]


@pytest.mark.slow
def test_with_a_token_every_route_but_health_needs_it(client):
    with serving(client, token=TOKEN) as http:
        routes = [
            (verb, path)
            for path, verbs in http.get("/openapi.json").json()["paths"].items()
            for verb in verbs
        ]
        for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Cookie": f"fgkg_session={TOKEN}"}):
            let_in = [
                path for verb, path in routes if http.request(verb, path, headers=headers).status_code != 401
            ]
            assert let_in == ["/api/health"]
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert http.get("/api/overview", headers=bearer | {"Host": "shop.example"}).status_code == 200

        cookie = http.post("/api/session", headers=bearer).headers["Set-Cookie"]
        assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, TOKEN in cookie) == (True, True, False)
        assert http.get("/api/overview").status_code == 200
        assert (
            http.post("/api/query", json=QUERY, headers={"Origin": "https://shop.example"}).status_code == 403
        )


def test_a_read_only_server_changes_nothing(client):
    with serving(client, read_only=True) as http:
        answers = [
            http.post("/api/photos", files={"photos": ("a.jpg", b"a")}),
            http.post("/api/edits", json={"id": "a", "reject": True}),
            http.post("/api/edits/undo", json={"id": "a"}),
            http.delete(f"/api/photos/{'0' * 64}"),
            http.post("/api/outfits", json={"items": ["a", "b"]}),
            http.delete("/api/outfits/a"),
            http.delete("/api/collection", params={"collection": client.collection}),
        ]
        assert [answer.json() for answer in answers] == [{"detail": "this server is read-only"}] * len(
            answers
        )


def test_large_requests_are_refused(http):
    connection = plain_http.HTTPConnection(http.base_url.host, http.base_url.port, timeout=60)
    announced = {"Content-Length": MAX_UPLOAD_BYTES + 1, "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/api/photos", headers=announced)
    assert connection.getresponse().status == 413  # without waiting for a byte of it
    connection.close()

    unannounced = iter([b" " * (MAX_JSON_BYTES + 1)])
    assert http.post("/api/query", content=unannounced).status_code == 413
    assert http.post("/api/photos", files=[("photos", ("a.jpg", b"a"))] * (MAX_PHOTOS + 1)).status_code == 422
    assert http.post("/api/photos", files={"photos": ("a.jpg", bytes(2 * MAX_JSON_BYTES))}).status_code == 200


def test_serve_refuses_unsafe_or_impossible_settings(run, monkeypatch):
    monkeypatch.delenv("FGKG_TOKEN", raising=False)
    assert "set FGKG_TOKEN" in run("serve", "--host", "0.0.0.0", exit_code=1).output
    assert "16 or more" in run("serve", "--token", "secret", exit_code=1).output
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in run("serve", "--port", taken.getsockname()[1], exit_code=1).output


@pytest.mark.models
@pytest.mark.slow
def test_serve_starts_on_loopback_and_stops_on_ctrl_c(client):
    command = [sys.executable, "-m", "fgkg", "serve", "--port", "0", "--collection", client.collection]
    environment = os.environ | {"FGKG_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next(
                found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line))
            )
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                assert http.get("/api/overview").status_code == 401
                overview = http.get("/api/overview", headers={"Authorization": f"Bearer {TOKEN}"}).json()
            assert overview["collection"] == client.collection
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0
