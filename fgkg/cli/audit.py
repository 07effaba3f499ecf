"""`fgkg audit`."""

from typing import TYPE_CHECKING, Any

import click

from fgkg.cli import options
from fgkg.cli.groups import main
from fgkg.cli.output import print_rows, progress
from fgkg.client import Client

if TYPE_CHECKING:
    from fgkg.audit.findings import Finding


@main.command()
@click.option(
    "--problem",
    type=click.Choice(["duplicate", "category", "color"]),
    multiple=True,
    help="Look only for this; repeat for several.",
)
@click.option("--limit", type=options.POSITIVE, help="Only the surest so many.")
@options.filter_options
@options.format_option
@options.with_client("attributes")
def audit(client: Client, output_format: str, **request: Any) -> None:
    """Find products that are listed twice, or whose photo contradicts their category or colour.

    Example: fgkg audit --limit 50
    """
    with progress() as report:
        findings = client.audit(report=report, **request)
    print_rows(
        map(_row, findings), output_format, ["problem", "score", "id", "stated", "seen", "other", "title"]
    )


def _row(finding: Finding) -> dict[str, Any]:
    product, other = finding.product, finding.other
    own = finding.model_dump(exclude={"product", "other"})
    return own | {"id": product.id, "other": other and other.id, "title": product.title, "path": product.path}
