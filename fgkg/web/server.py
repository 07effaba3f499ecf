"""The HTTP server. It listens only on loopback, unless it has a token."""

import logging
import socket
import threading

import uvicorn

from fgkg.client import Client
from fgkg.domain.errors import FgkgError, InputError
from fgkg.web.app import create_app
from fgkg.web.guard import is_loopback

MIN_TOKEN_LENGTH = 16
log = logging.getLogger(__name__)


class Server:
    """Holds its port from the start, so `url` is known before `run`. Port 0 picks a free one."""

    def __init__(
        self,
        client: Client,
        host: str = "127.0.0.1",
        port: int = 8000,
        token: str | None = None,
        read_only: bool = False,
    ) -> None:
        check_exposure(host, token)
        self.client = client
        self._socket = _listen(host, port)
        address, port = self._socket.getsockname()[:2]
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}"
        settings = uvicorn.Config(
            create_app(client, token, read_only),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than proxies and clients keep theirs, or they reuse a closed one
            timeout_graceful_shutdown=20,
        )
        self._uvicorn = uvicorn.Server(settings)

    def run(self) -> None:
        """Serves until `stop`, Ctrl-C or SIGTERM."""
        with self._socket:
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    def warm_up(self) -> threading.Thread:
        """Loads the outfit model and the catalogue in the background. Other models load on first use."""

        def load() -> None:
            try:
                self.client.warm_outfits()
            except FgkgError as error:
                log.warning("Outfits cannot be scored: %s", error)

        thread = threading.Thread(target=load, name="warm-up", daemon=True)
        thread.start()
        return thread


def check_exposure(host: str, token: str | None) -> None:
    hint = "`openssl rand -hex 24` makes one"
    if token is None:
        if not is_loopback(host):
            raise InputError(f"other machines could reach {host!r}, so set FGKG_TOKEN; {hint}")
    elif len(token) < MIN_TOKEN_LENGTH or not all("!" <= character <= "~" for character in token):
        raise InputError(f"a token is {MIN_TOKEN_LENGTH} or more ASCII characters without spaces; {hint}")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from error
    # asyncio leaves this off on a socket that it did not make, which delays each answer by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
