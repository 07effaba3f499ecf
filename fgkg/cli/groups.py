"""`fgkg`, `fgkg train` and `fgkg eval`, and how every command ends on an error."""

import logging
from typing import Any

import click

from fgkg.domain.errors import FgkgError

INTERRUPTED = 130


class _OneLineErrors(click.Group):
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


class _StderrHandler(logging.Handler):
    """Shows the library's notes, such as a first download, on whatever stderr is at that moment."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(
    cls=_OneLineErrors,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True},
)
@click.version_option(package_name="fgkg")
def main() -> None:
    """Fashion photos and shop catalogues as a Neo4j graph.

    Example: fgkg ingest photos/
    """
    notes = logging.getLogger("fgkg")
    notes.handlers = [_StderrHandler()]
    notes.setLevel(logging.INFO)
    notes.propagate = False
    # The driver logs each retry, which would bury the one line that says what went wrong.
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)


@main.group()
def train() -> None:
    """Fit a model, on public data or on your graph.

    Example: fgkg train compat --help
    """


@main.group("eval")
def evaluate() -> None:
    """Measure a model against labels.

    Example: fgkg eval detection --help
    """
