import io
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from fgkg import InputError
from fgkg.readers import downloads
from fgkg.readers.downloads import Downloader, download_folder, is_public

_content = io.BytesIO()
Image.new("RGB", (32, 48), "red").save(_content, "PNG")
PHOTO = _content.getvalue()


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        name, _, argument = self.path[1:].partition("?")
        self.server.hits[name] += 1
        first = self.server.hits[name] == 1
        if name == "together":
            self.server.barrier.wait(10)
        if name == "redirect":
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
    monkeypatch.setattr(downloads, "PAUSES", (0, 0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.hits, server.barrier = Counter(), threading.Barrier(4)
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def downloader(tmp_path):
    return Downloader(tmp_path, ["127.0.0.1"])


def test_a_photo_is_fetched_once(shop, downloader, tmp_path):
    path = downloader.fetch(f"{shop.url}/redirect?/photo")
    assert (path.suffix, path.read_bytes()) == (".png", PHOTO)
    assert Downloader(tmp_path).fetch(f"{shop.url}/redirect?/photo") == path
    assert shop.hits == {"redirect": 1, "photo": 1}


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
    monkeypatch.setattr(downloads, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match=cause):
        downloader.fetch(f"{shop.url}/{name}")
    assert list(tmp_path.iterdir()) == []


def test_a_silent_host_times_out_and_is_given_up(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "GIVE_UP_AFTER", 1)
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
    run(*allowed)
    assert shop.hits == {"photo": 1}
    assert client.query("MATCH (p:Product {collection: $collection}) RETURN size(p.embedding) AS n") == [
        {"n": 768}
    ]
    client.delete_collection()
    assert not download_folder(client.collection).exists()
