"""The command line. A module with a click `command` becomes the command named after its file."""

import importlib
import logging
import pkgutil
from typing import Any

import click

from fgkg.domain.errors import FgkgError

INTERRUPTED = 130


class PackageGroup(click.Group):
    """Imports a command's module only when it is asked for."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name.replace("_", "-") for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(
            f"{self.package}.{cmd_name.replace('-', '_')}"
        ).command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has had enough
        except (FgkgError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


class _Notes(logging.Handler):
    """Shows the library's notes, such as a first download, on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(
    cls=PackageGroup,
    package="fgkg.cli.commands",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="fgkg")
def main() -> None:
    """Fashion photos and shop catalogues as a Neo4j graph.

    Example: fgkg ingest photos/
    """
    notes = logging.getLogger("fgkg")
    notes.handlers = [_Notes()]
    notes.setLevel(logging.INFO)
    notes.propagate = False
    # The driver logs each retry, which would bury the one line that says what went wrong.
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)
