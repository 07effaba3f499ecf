import hashlib
import io
import os
import socket
import threading
import time
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

from fgkg import InputError
from fgkg.readers import fetching
from fgkg.readers.downloads import Downloader, download_folder, forget_download
from fgkg.readers.fetching import is_public


def photo(color, kind="PNG"):
    content = io.BytesIO()
    Image.new("RGB", (32, 48), color).save(content, kind)
    return content.getvalue()


PHOTO = photo("red")
OLD_DATE = "Wed, 01 Jan 2020 00:00:00 GMT"


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, self.client_address))
        name, _, argument = self.path[1:].partition("?")
        self.server.hits[name] += 1
        first = self.server.hits[name] == 1
        if name == "together":
            self.server.barrier.wait(10)
        if name in self.server.pages:
            status, body, headers = self.server.pages[name]
            pairs = [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
            if any(self.headers[asked] == headers.get(own, "") for own, asked in pairs):
                status, body = 304, b""
            self.server.statuses.append(status)
            self.answer(status, body, **headers)
        elif name == "limited" and first:
            self.answer(429, b"", **{"Retry-After": self.server.retry_after})
        elif name == "redirect":
            self.answer(302, b"", Location=argument or self.path)
        elif name == "busy" and first:
            self.answer(503, b"later")
        elif name == "cut" and first:
            self.answer(200, PHOTO[:40], length=len(PHOTO), Connection="close")
        elif name == "endless":
            self.answer(200, PHOTO * 1000, length=False, Connection="close")
        elif name == "silent":
            time.sleep(0.5)
            self.close_connection = True
        else:
            self.answer(404 if name == "gone" else 200, b"<html>" if name == "page" else PHOTO)

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers, self.client_address))
        self.answer(403, b"")

    def answer(self, status, body, length=None, **headers):
        self.send_response(status)
        sized = {} if length is False else {"Content-Length": length or len(body)}
        for name, value in (sized | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def shop(monkeypatch):
    monkeypatch.setattr(fetching, "PAUSES", (0, 0, 0))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.hits, server.barrier = Counter(), threading.Barrier(4)
        server.pages, server.requests, server.statuses = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def downloader(tmp_path):
    return Downloader(tmp_path, ["127.0.0.1"])


def test_a_photo_is_kept_under_the_address_that_named_it(shop, downloader, tmp_path):
    path = downloader.fetch(f"{shop.url}/redirect?/photo")
    assert (path.suffix, path.read_bytes()) == (".png", PHOTO)
    assert Downloader(tmp_path).cached(f"{shop.url}/redirect?/photo") == path


@pytest.mark.parametrize(
    ("before", "after", "statuses"),
    [
        ({"ETag": 'W/"1"'}, {"ETag": 'W/"2"'}, [200, 304, 200, 304]),
        (
            {"Last-Modified": OLD_DATE},
            {"Last-Modified": OLD_DATE.replace("2020", "2025")},
            [200, 304, 200, 304],
        ),
        ({}, {}, [200] * 4),
    ],
)
def test_a_photo_is_written_again_only_when_it_was_replaced(shop, tmp_path, before, after, statuses):
    url, paths = f"{shop.url}/main", set()
    for content, headers in ((PHOTO, before), (photo("blue", "JPEG"), after)):
        shop.pages["main"] = 200, content, headers
        for is_new in (True, False):
            downloader = Downloader(tmp_path, ["127.0.0.1"])
            paths.add(path := downloader.fetch(url))
            assert path.read_bytes() == content
            assert (url in downloader.written) == (path.stat().st_mtime > 0) == is_new
            os.utime(path, (0, 0))
    assert shop.statuses == statuses
    assert len(paths) == 1


def test_a_date_is_not_trusted_for_another_redirect_target(shop, downloader):
    for name, content in (("a", PHOTO), ("b", photo("blue"))):
        shop.pages = {
            "main": (302, b"", {"Location": name}),
            name: (200, content, {"Last-Modified": OLD_DATE}),
        }
        assert downloader.fetch(f"{shop.url}/main").read_bytes() == content


def test_checks_of_unchanged_photos_share_one_connection(shop, downloader):
    shop.pages["main"] = 200, PHOTO, {"ETag": '"1"'}
    for _ in range(4):
        downloader.fetch(f"{shop.url}/redirect?/main")
    assert len({client for _, _, client in shop.requests}) == 1


def test_a_cached_photo_without_validators_is_checked_in_full_once(shop, downloader):
    shop.pages["main"] = 200, PHOTO, {"ETag": '"1"'}
    path = downloader.fetch(f"{shop.url}/main")
    path.with_suffix(".json").unlink()
    assert [downloader.fetch(f"{shop.url}/main") for _ in range(2)] == [path, path]
    assert shop.statuses == [200, 200, 304]


@pytest.mark.parametrize("answer", [(404, b""), (503, b""), (200, b"<html>"), (200, photo("blue")[:60])])
def test_a_failed_check_keeps_the_cached_photo(shop, downloader, answer):
    shop.pages["main"] = 200, PHOTO, {"ETag": '"1"'}
    path = downloader.fetch(f"{shop.url}/main")
    shop.pages["main"] = *answer, {"ETag": '"2"'}
    for _ in range(2):
        with pytest.raises(InputError):
            downloader.fetch(f"{shop.url}/main")
    assert path.read_bytes() == PHOTO


def test_forgetting_removes_a_download_and_nothing_else(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("FGKG_CACHE", str(tmp_path / "cache"))
    shop.pages["main"] = 200, PHOTO, {"ETag": '"1"'}
    folder = download_folder("shop")
    path = Downloader(folder, ["127.0.0.1"]).fetch(f"{shop.url}/main")
    (own := tmp_path / "own.png").write_bytes(PHOTO)
    for one in (path, path, own, folder / "../../../own.png"):
        forget_download(one)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [own]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_followed(shop, downloader, monkeypatch, as_date):
    waits = []
    monkeypatch.setattr(fetching, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits)))
    shop.retry_after = formatdate(time.time() + 60, usegmt=True) if as_date else "60"
    assert downloader.fetch(f"{shop.url}/limited").read_bytes() == PHOTO
    assert sum(waits) == pytest.approx(60, abs=5)


def test_a_host_that_asks_for_a_long_pause_is_left_alone(shop, downloader):
    shop.retry_after = "3600"
    for name in ("limited", "photo"):
        with pytest.raises(InputError, match="asks not to be called for 60 minutes"):
            downloader.fetch(f"{shop.url}/{name}")
    assert shop.hits == {"limited": 1}


@pytest.mark.parametrize(
    ("location", "requested"),
    [
        ("/robe été.png".encode(), "/robe%20%C3%A9t%C3%A9.png"),
        ("/靴.png?v=à".encode(), "/%E9%9D%B4.png?v=%C3%A0"),
        ("/été.png".encode("latin-1"), "/%E9t%E9.png"),
        (b"/%C3%A9.png", "/%C3%A9.png"),
    ],
)
def test_a_redirect_keeps_the_bytes_of_its_address(shop, downloader, location, requested):
    shop.pages["main"] = 301, b"", {"Location": location.decode("latin-1")}
    downloader.fetch(f"{shop.url}/main")
    assert shop.requests[-1][0] == requested


@pytest.fixture
def proxy(shop, monkeypatch):
    """The test server as the proxy of a network in which no other name can be looked up."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror("unknown name")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in ("http_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"me:p%40ss@127.0.0.1:{shop.server_port}")
    return shop


def test_the_users_proxy_is_used_with_its_login(proxy, tmp_path):
    assert Downloader(tmp_path).fetch("http://shop.example/a.png").read_bytes() == PHOTO
    with pytest.raises(InputError, match="Tunnel connection failed: 403"):
        Downloader(tmp_path).fetch("https://shop.example/a.png")
    assert {(path, headers["Proxy-Authorization"]) for path, headers, _ in proxy.requests} == {
        ("http://shop.example/a.png", "Basic bWU6cEBzcw=="),
        ("shop.example:443", "Basic bWU6cEBzcw=="),
    }


@pytest.mark.parametrize("host", ["127.0.0.1", "intranet", "files.internal"])
def test_a_private_address_is_not_reached_through_the_proxy(proxy, tmp_path, host):
    with pytest.raises(InputError, match="is a private address"):
        Downloader(tmp_path).fetch(f"http://{host}:{proxy.server_port}/a.png")
    assert not proxy.requests


def test_no_proxy_goes_round_it(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    Downloader(tmp_path, ["127.0.0.1"]).fetch(f"{proxy.url}/photo")
    assert proxy.requests[0][0] == "/photo"


def test_an_unusable_proxy_is_named_without_its_password(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", f"socks5://me:secret@127.0.0.1:{proxy.server_port}")
    with pytest.raises(InputError, match="the proxy setting should be") as refusal:
        Downloader(tmp_path).fetch("http://shop.example/a.png")
    assert "secret" not in str(refusal.value)


def test_photos_are_fetched_at_the_same_time(shop, downloader):
    results = dict(downloader.fetch_all(f"{shop.url}/together?{number}" for number in range(4)))
    assert [path.read_bytes() for path in results.values()] == [PHOTO] * 4
    assert not shop.barrier.broken


@pytest.mark.parametrize("name", ["busy", "cut"])
def test_a_passing_failure_is_tried_again(shop, downloader, name):
    assert downloader.fetch(f"{shop.url}/{name}").read_bytes() == PHOTO
    assert shop.hits[name] == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone", "404"),
        ("page", "not a JPEG"),
        ("endless", "larger than the limit"),
        ("redirect", "more than 5 redirects"),
        ("redirect?file:///photo.png", "only http and https"),
    ],
)
def test_what_is_no_photo_is_refused_and_not_kept(shop, downloader, tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(fetching, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match=cause):
        downloader.fetch(f"{shop.url}/{name}")
    assert list(tmp_path.iterdir()) == []


def test_a_silent_host_times_out_and_is_given_up(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "GIVE_UP_AFTER", 1)
    downloader = Downloader(tmp_path, ["127.0.0.1"], timeout=0.05)
    for cause in ("timed out", "keeps failing"):
        with pytest.raises(InputError, match=cause):
            downloader.fetch(f"{shop.url}/silent")


@pytest.mark.parametrize("start", ["http://127.0.0.1", "http://localhost", "https://localhost"])
def test_a_private_address_is_never_contacted(shop, tmp_path, start):
    with pytest.raises(InputError, match="is a private address; --allow-host"):
        Downloader(tmp_path).fetch(f"{start}:{shop.server_port}/photo")
    assert not shop.hits


def test_nor_through_a_redirect_from_an_allowed_host(shop, downloader):
    with pytest.raises(InputError, match="localhost is a private address"):
        downloader.fetch(f"{shop.url}/redirect?http://localhost:{shop.server_port}/photo")
    assert shop.hits == {"redirect": 1}


def test_private_addresses_are_known_in_every_spelling():
    """Only classifies them: nothing is sent."""
    private = ["10.0.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fd00::1", "fe80::1"]
    wrapped = ["::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"]
    assert not any(map(is_public, private + wrapped))
    assert all(map(is_public, ["11.0.0.1", "2600::1", "64:ff9b::11.0.0.1"]))


@pytest.mark.models
def test_ingest_fetches_only_when_it_may_and_delete_clears_the_cache(shop, run, client, tmp_path):
    feed = tmp_path / "feed.csv"
    feed.write_text(f"id,title,image\na,Red top,{shop.url}/photo\n")
    allowed = ("ingest", feed, "--embed-only", "--allow-host", "127.0.0.1")
    assert f"feed.csv:2: {shop.url}/photo: 127.0.0.1 is a private" in run("ingest", feed, exit_code=1).stderr
    run(*allowed, "--no-download")
    run(*allowed, "--dry-run")
    assert not shop.hits

    run(*allowed)
    assert shop.hits == {"photo": 1}
    shop.pages["photo"] = 404, b"", {}
    assert "1 photos could not be checked" in run(*allowed).stderr
    shop.pages["photo"] = 200, photo("blue"), {}
    run(*allowed)
    pictured = client.query(
        "MATCH (:Product {collection: $collection})-[:PICTURED_IN]->(i) RETURN i.id AS id"
    )
    assert pictured == [{"id": hashlib.sha256(photo("blue")).hexdigest()}]
    assert client.query("MATCH (p:Product {collection: $collection}) RETURN size(p.embedding) AS n") == [
        {"n": 768}
    ]
    client.delete(products="a")
    assert not [path for path in download_folder(client.collection).rglob("*") if path.is_file()]
    run(*allowed)
    client.delete_collection()
    assert not download_folder(client.collection).exists()
