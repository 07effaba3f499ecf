from contextlib import suppress
from typing import TYPE_CHECKING

import click

from fgkg.cli.options import VISION, with_client
from fgkg.cli.output import note

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other address needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one.")
@click.option("--token", envvar="FGKG_TOKEN", show_envvar=True, help="A secret that callers must send.")
@click.option("--read-only", is_flag=True, help="Refuse uploads, edits and deletions.")
@click.option("--open", "open_browser", is_flag=True, help="Open the app in a browser.")
@with_client(*VISION, "embed_only")
def command(
    client: "Client", host: str, port: int, token: str | None, read_only: bool, open_browser: bool
) -> None:
    """Start the web app and the HTTP API.

    Example: fgkg serve --open
    """
    from fgkg.web.server import Server

    server = Server(client, host, port, token, read_only)
    client.db_start()
    server.warm_up()
    note(f"The app is at {server.url} and the API's docs at {server.url}/docs (Ctrl-C stops it)")
    if open_browser:
        click.launch(server.url)
    with suppress(KeyboardInterrupt):
        server.run()
