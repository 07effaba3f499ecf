from typing import TYPE_CHECKING

import click

from fgkg.cli.options import format_option, with_client
from fgkg.cli.output import print_rows

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@format_option
@with_client("device", collection=False)
def command(client: "Client", output_format: str) -> None:
    """Check the folders, Java, the database, the device and the models.

    Example: fgkg doctor
    """
    checks = client.doctor()
    print_rows(checks, output_format)
    if not all(check.ok for check in checks):
        raise SystemExit(1)
