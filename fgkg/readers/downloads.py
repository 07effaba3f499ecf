"""Product photos from their URLs, into the cache."""

import hashlib
import ipaddress
import os
import socket
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write, cache_folder, home_folder
from fgkg.readers.photos import open_image

MAX_BYTES = 50_000_000
CONNECTIONS = 16
MAX_REDIRECTS = 5
PAUSES = (0.0, 0.5, 2.0)
"""Seconds before each attempt, unless the server asks for longer."""
GIVE_UP_AFTER = 48
"""Failures in a row to reach one host. Without this, a dead host would cost a timeout per product."""
_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic"} | {
    name: f".{name.lower()}" for name in ("PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
}
_CARRIES_IPV4 = [ipaddress.ip_network(prefix) for prefix in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


def download_folder(collection: str) -> Path:
    """One for each collection, so that deleting a collection can take its photos too."""
    owner = f"{home_folder()}\n{os.environ.get('NEO4J_URI', '')}\n{collection}"
    return cache_folder() / "photos" / hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        if parsed.is_site_local:
            return False
        carries = any(parsed in network for network in _CARRIES_IPV4)
        parsed = ipaddress.IPv4Address(parsed.packed[-4:]) if carries else parsed.sixtofour or parsed
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved


class _BusyError(Exception):
    def __init__(self, message: str, wait: float) -> None:
        super().__init__(message)
        self.wait = wait


class _CheckedConnection(HTTPConnection):
    """Refuses private addresses at the moment of connecting, so no redirect or DNS answer evades it."""

    allowed_hosts: Collection[str] = ()

    def _new_conn(self) -> socket.socket:
        found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        if self.host.lower() not in self.allowed_hosts and not all(map(is_public, addresses)):
            raise InputError(f"{self.host} is a private address; --allow-host {self.host} permits it")
        for address in addresses:
            try:
                return urllib3.util.connection.create_connection((address, self.port), self.timeout)
            except OSError as error:
                failure = error
        raise failure


class Downloader:
    def __init__(self, folder: Path, allowed_hosts: Collection[str] = (), timeout: float = 20.0) -> None:
        """`timeout` is the longest silence, in seconds. A whole photo may take six times that."""
        self.folder, self.timeout = folder, timeout
        self._failures = Counter[str]()
        headers = {"User-Agent": "fgkg", "Accept": "image/*"}
        self._pools = urllib3.PoolManager(64, headers, maxsize=CONNECTIONS, retries=False, timeout=timeout)
        allowed = {"allowed_hosts": {host.lower().strip("[]") for host in allowed_hosts}}

        def checked(pool: type[Any], *bases: type[Any]) -> Any:
            return type(pool.__name__, (pool,), {"ConnectionCls": type("Connection", bases, allowed)})

        self._pools.pool_classes_by_scheme = {
            "http": checked(urllib3.HTTPConnectionPool, _CheckedConnection),
            "https": checked(urllib3.HTTPSConnectionPool, _CheckedConnection, HTTPSConnection),
        }

    def cached(self, url: str) -> Path | None:
        stem = self._stem(url)
        paths = (stem.with_suffix(suffix) for suffix in _SUFFIXES.values())
        return next((path for path in paths if path.exists()), None)

    def fetch_all(self, urls: Iterable[str]) -> Iterator[tuple[str, Path | InputError]]:
        def attempt(url: str) -> Path | InputError:
            try:
                return self.fetch(url)
            except InputError as error:
                return error

        distinct = list(dict.fromkeys(urls))
        threads = ThreadPoolExecutor(CONNECTIONS)
        try:
            yield from zip(distinct, threads.map(attempt, distinct), strict=True)
        finally:
            threads.shutdown(cancel_futures=True)

    def fetch(self, url: str) -> Path:
        if path := self.cached(url):
            return path
        try:
            content = self._content(url)
        except (InputError, ValueError) as error:
            raise InputError(f"{url}: {error}") from error
        path = self._stem(url).with_suffix(_SUFFIXES[str(open_image(content, url).format)])
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft:
            draft.write_bytes(content)
        return path

    def _stem(self, url: str) -> Path:
        digest = hashlib.sha256(url.encode()).hexdigest()
        return self.folder / digest[:2] / digest[2:34]

    def _content(self, url: str) -> bytes:
        """urllib3's own retries and redirects read the bodies that they pass over, with no limit."""
        host, retry_after, cause = urlsplit(url).netloc, 0.0, ""
        if self._failures[host] >= GIVE_UP_AFTER:
            raise InputError(f"not tried, because {host} keeps failing")
        for pause in PAUSES:
            time.sleep(max(pause, retry_after))
            try:
                content = self._follow(url)
            except _BusyError as error:
                retry_after, cause = error.wait, str(error)
            except (HTTPError, OSError) as error:
                cause = f"download failed: {error.args[-1] if error.args else error}"
            else:
                self._failures[host] = 0
                return content
        self._failures[host] += 1
        raise InputError(cause)

    def _follow(self, url: str) -> bytes:
        for _ in range(MAX_REDIRECTS + 1):
            if urlsplit(url).scheme not in ("http", "https"):
                raise InputError("only http and https addresses are read")
            response = self._pools.request("GET", url, redirect=False, preload_content=False)
            try:
                if not (location := response.get_redirect_location()):
                    return self._body(response)
                url = urljoin(url, location)
            finally:
                response.close()  # a body that was read to its end has given its connection back already
                response.release_conn()
        raise InputError(f"more than {MAX_REDIRECTS} redirects")

    def _body(self, response: Any) -> bytes:
        answer = f"the server answered {response.status} {response.reason}"
        if response.status in (408, 429, 500, 502, 503, 504):
            wait = response.headers.get("Retry-After", "")
            raise _BusyError(answer, min(float(wait), 30) if wait.isdecimal() else 0)
        if response.status != 200:
            raise InputError(answer)
        too_large = InputError(f"larger than the limit of {MAX_BYTES / 1e6:.0f} MB")
        if (response.length_remaining or 0) > MAX_BYTES:
            raise too_large
        content, deadline = bytearray(), time.monotonic() + 6 * self.timeout
        while chunk := response.read1(1 << 16, decode_content=True):
            content += chunk
            if len(content) > MAX_BYTES:
                raise too_large
            if time.monotonic() > deadline:
                raise InputError(f"not finished after {6 * self.timeout:.0f} seconds")
        return bytes(content)
