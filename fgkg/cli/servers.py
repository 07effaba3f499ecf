"""The commands that run and check the installation: `serve`, `db` and `doctor`."""

import dataclasses
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fgkg.cli.groups import main
from fgkg.cli.options import EXISTING_FILE, NEW_FILE, VISION, format_option, with_client
from fgkg.cli.output import note, print_rows
from fgkg.client import Client


@main.command()
@click.option("--host", default="127.0.0.1", help="Any other address needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks one.")
@click.option("--token", envvar="FGKG_TOKEN", show_envvar=True, help="A secret that callers must send.")
@click.option("--read-only", is_flag=True, help="Refuse uploads, edits and deletions.")
@click.option("--open", "open_browser", is_flag=True, help="Open the app in a browser.")
@with_client(*VISION, "embed_only")
def serve(client: Client, open_browser: bool, **options: Any) -> None:
    """Start the web app and the HTTP API.

    Example: fgkg serve --open
    """
    from fgkg.web.server import Server

    server = Server(client, **options)
    client.collections()
    warming = server.warm_up()
    note(f"The app is at {server.url} and the API's docs at {server.url}/docs (Ctrl-C stops it)")
    if open_browser:
        click.launch(server.url)
    with suppress(KeyboardInterrupt):
        server.run()
    if warming.is_alive():
        # It only reads, and may take a minute. A normal exit would abort inside ONNX Runtime.
        os._exit(0)


@main.command()
@format_option
@with_client("device", collection=False)
def doctor(client: Client, output_format: str) -> None:
    """Check the folders, Java, the database, the device and the models.

    Example: fgkg doctor
    """
    checks = client.doctor()
    print_rows(checks, output_format)
    if not all(check.ok for check in checks):
        raise SystemExit(1)


@main.group()
def db() -> None:
    """Start, stop, inspect, back up and restore the local Neo4j server.

    Example: fgkg db status
    """


@db.command()
@with_client(collection=False)
def start(client: Client) -> None:
    """Start the server, and keep it running. One that another command starts stops when idle.

    Example: fgkg db start
    """
    note(f"Neo4j is running at {client.db_start().uri}")


@db.command()
@with_client(collection=False)
def stop(client: Client) -> None:
    """Stop the server. The graph stays on disk.

    Example: fgkg db stop
    """
    note("Stopped." if client.db_stop() else "It was not running.")


@db.command()
@click.option("--show-password", is_flag=True, help="Print the password itself, not only its file.")
@format_option
@with_client(collection=False)
def status(client: Client, show_password: bool, output_format: str) -> None:
    """Say whether the server runs, and how other Neo4j tools can connect to it.

    Example: fgkg db status --show-password
    """
    fields = dataclasses.asdict(client.db_status())
    if not show_password:
        del fields["password"]
    if output_format != "table":
        print_rows([fields], output_format)
    else:
        print_rows({"name": name, "value": value} for name, value in fields.items() if value is not None)


@db.command()
@click.argument("file", type=NEW_FILE)
@click.option("--replace", is_flag=True, help="Overwrite the file if it exists.")
@with_client(collection=False)
def backup(client: Client, file: Path, replace: bool) -> None:
    """Copy the whole graph into one file. The server pauses meanwhile.

    Example: fgkg db backup graph.zip
    """
    note(f"Wrote {file} ({client.db_backup(file, replace).stat().st_size / 1e6:,.1f} MB).")


@db.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--replace", is_flag=True, help="Discard the data that the database holds now.")
@with_client(collection=False)
def restore(client: Client, file: Path, replace: bool) -> None:
    """Load a backup into an empty database.

    Example: fgkg db restore graph.zip
    """
    client.db_restore(file, replace)
    note(f"Restored {file}.")
