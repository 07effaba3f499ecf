import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fgkg.cli.options import EXISTING_FILE, NEW_FILE, format_option, with_client
from fgkg.cli.output import note, print_rows

if TYPE_CHECKING:
    from fgkg.client import Client


@click.group()
def command() -> None:
    """Start, stop, inspect, back up and restore the local Neo4j server.

    Example: fgkg db status
    """


@command.command()
@with_client(collection=False)
def start(client: "Client") -> None:
    """Start the server. Any command that needs it does so too.

    Example: fgkg db start
    """
    note(f"Neo4j is running at {client.db_start().uri}")


@command.command()
@with_client(collection=False)
def stop(client: "Client") -> None:
    """Stop the server. The graph stays on disk.

    Example: fgkg db stop
    """
    note("Stopped." if client.db_stop() else "It was not running.")


@command.command()
@click.option("--show-password", is_flag=True, help="Print the password itself, not only its file.")
@format_option
@with_client(collection=False)
def status(client: "Client", show_password: bool, output_format: str) -> None:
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


@command.command()
@click.argument("file", type=NEW_FILE)
@click.option("--replace", is_flag=True, help="Overwrite the file if it exists.")
@with_client(collection=False)
def backup(client: "Client", file: Path, replace: bool) -> None:
    """Copy the whole graph into one file. The server pauses meanwhile.

    Example: fgkg db backup graph.zip
    """
    note(f"Wrote {file} ({client.db_backup(file, replace).stat().st_size / 1e6:,.1f} MB).")


@command.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--replace", is_flag=True, help="Discard the data that the database holds now.")
@with_client(collection=False)
def restore(client: "Client", file: Path, replace: bool) -> None:
    """Load a backup into an empty database.

    Example: fgkg db restore graph.zip
    """
    client.db_restore(file, replace)
    note(f"Restored {file}.")
