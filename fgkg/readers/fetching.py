"""HTTP requests for addresses that a catalogue names, which are not to be trusted."""

import ipaddress
import socket
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, InvalidHeader

from fgkg.domain.errors import InputError

MAX_BYTES = 50_000_000
CONNECTIONS = 16
MAX_REDIRECTS = 5
PAUSES = (0.0, 0.5, 2.0)
"""Seconds before each attempt, unless the server asks for longer."""
MAX_WAIT = 120
"""A host that asks for a longer pause, in seconds, is left alone instead."""
GIVE_UP_AFTER = 48
"""Failures in a row to reach one host. Without this, a dead host would cost a timeout per product."""
_LOCAL_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_CARRIES_IPV4 = [ipaddress.ip_network(prefix) for prefix in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]

Headers = dict[str, str]


@dataclass(frozen=True)
class Response:
    url: str
    """After any redirects."""
    content: bytes | None
    """None if the server answered 304 Not Modified."""
    headers: urllib3.HTTPHeaderDict


class _BusyError(Exception):
    pass


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        if parsed.is_site_local:
            return False
        carries = any(parsed in network for network in _CARRIES_IPV4)
        parsed = ipaddress.IPv4Address(parsed.packed[-4:]) if carries else parsed.sixtofour or parsed
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved


def _addresses(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def _private_error(host: str) -> InputError:
    return InputError(f"{host} is a private address; --allow-host {host} permits it")


def _looks_public(host: str) -> bool:
    """For requests through a proxy, which may be the only machine that can look up public names."""
    try:
        return all(map(is_public, _addresses(host)))
    except socket.gaierror:
        return "." in host.rstrip(".") and not host.rstrip(".").endswith(_LOCAL_DOMAINS)


class _CheckedConnection(HTTPConnection):
    """Refuses private addresses at the moment of connecting, so no redirect or DNS answer evades it."""

    allowed_hosts: Collection[str] = ()

    def _new_conn(self) -> socket.socket:
        addresses = _addresses(self.host)
        if self.host.lower() not in self.allowed_hosts and not all(map(is_public, addresses)):
            raise _private_error(self.host)
        for address in addresses:
            try:
                return urllib3.util.connection.create_connection((address, self.port), self.timeout)
            except OSError as error:
                failure = error
        raise failure


class Fetcher:
    """Safe to share between threads.

    It retries and follows redirects itself, because urllib3 reads the bodies that it passes over without
    any limit.
    """

    def __init__(self, allowed_hosts: Collection[str], timeout: float) -> None:
        """`timeout` is the longest silence, in seconds. A whole answer may take six times that."""
        self.timeout = timeout
        self.allowed_hosts = {host.lower().strip("[]") for host in allowed_hosts}
        self._failures = Counter[str]()
        self._not_before: dict[str, float] = {}
        self._options: dict[str, Any] = {"maxsize": CONNECTIONS, "retries": False, "timeout": timeout}
        self._proxies = urllib.request.getproxies()
        self._proxy_pools = cache(self._new_proxy_pools)
        self._looks_public = cache(_looks_public)
        self._direct = urllib3.PoolManager(64, **self._options)

        def checked(pool: type[Any], *bases: type[Any]) -> Any:
            connection = type("Connection", bases, {"allowed_hosts": self.allowed_hosts})
            return type(pool.__name__, (pool,), {"ConnectionCls": connection})

        self._direct.pool_classes_by_scheme = {
            "http": checked(urllib3.HTTPConnectionPool, _CheckedConnection),
            "https": checked(urllib3.HTTPSConnectionPool, _CheckedConnection, HTTPSConnection),
        }

    def get(self, url: str, conditions: Callable[[str], Headers]) -> Response:
        """`conditions` gives the conditional headers for each address that the request leads to."""
        host, cause = urlsplit(url).netloc, ""
        if self._failures[host] >= GIVE_UP_AFTER:
            raise InputError(f"not tried, because {host} keeps failing")
        for pause in PAUSES:
            time.sleep(pause)
            try:
                response = self._follow(url, conditions)
            except _BusyError as error:
                cause = str(error)
            except (HTTPError, OSError) as error:
                cause = f"download failed: {error.args[-1] if error.args else error}"
            else:
                self._failures[host] = 0
                return response
        self._failures[host] += 1
        raise InputError(cause)

    def _follow(self, url: str, conditions: Callable[[str], Headers]) -> Response:
        for _ in range(MAX_REDIRECTS + 1):
            pools, host, asked = self._pools_for(url), urlsplit(url).netloc, conditions(url)
            self._wait_for(host)
            headers = {"User-Agent": "fgkg", "Accept": "image/*"} | asked
            response = pools.request("GET", url, headers=headers, redirect=False, preload_content=False)
            try:
                location = response.get_redirect_location()
                if not location and not (response.status == 304 and asked):
                    return Response(url, self._body(response, host), response.headers)
                length = response.length_remaining
                if not response.headers.get("Transfer-Encoding") and length is not None and length < 1 << 16:
                    response.drain_conn()  # so that the connection can be used again
            finally:
                response.close()  # a body that was read to its end has given its connection back already
                response.release_conn()
            if not location:
                return Response(url, None, response.headers)
            # http.client decodes headers as Latin-1, but servers send UTF-8, or the bytes of a file's name.
            text = location.encode("latin-1").decode("utf-8", "backslashreplace")
            url = urljoin(url, text.replace("\\x", "%"))
        raise InputError(f"more than {MAX_REDIRECTS} redirects")

    def _pools_for(self, url: str) -> urllib3.PoolManager:
        parts = urllib3.util.parse_url(url)
        if parts.scheme not in ("http", "https") or not parts.host:
            raise InputError("only http and https addresses are read")
        proxy = self._proxies.get(parts.scheme) or self._proxies.get("all")
        if not proxy or urllib.request.proxy_bypass(parts.netloc or ""):
            return self._direct
        host = parts.host.strip("[]")
        if host not in self.allowed_hosts and not self._looks_public(host):
            raise _private_error(host)
        return self._proxy_pools(proxy if "://" in proxy else f"http://{proxy}")

    def _new_proxy_pools(self, proxy: str) -> urllib3.PoolManager:
        try:
            parts = urllib3.util.parse_url(proxy)
            login = urllib3.make_headers(proxy_basic_auth=parts.auth and unquote(parts.auth))
            return urllib3.ProxyManager(
                parts._replace(auth=None).url, 64, proxy_headers=login, **self._options
            )
        except ValueError:
            # urllib3's own message would show the proxy's password.
            raise InputError("the proxy setting should be like http://USER:PASSWORD@HOST:PORT") from None

    def _wait_for(self, host: str) -> None:
        """Keeps every thread to the pause that the host last asked for."""
        while (wait := self._not_before.get(host, 0) - time.monotonic()) > 0:
            if wait > MAX_WAIT:
                raise InputError(f"{host} asks not to be called for {wait / 60:.0f} minutes")
            time.sleep(wait)

    def _body(self, response: Any, host: str) -> bytes:
        answer = f"the server answered {response.status} {response.reason}"
        if response.status in (408, 429, 500, 502, 503, 504):
            with suppress(InvalidHeader, OverflowError, ValueError):
                wait = urllib3.Retry().get_retry_after(response) or 0
                self._not_before[host] = max(self._not_before.get(host, 0), time.monotonic() + wait)
            raise _BusyError(answer)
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
