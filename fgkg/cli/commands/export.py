import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import NEW_FILE, with_client
from fgkg.cli.output import note

if TYPE_CHECKING:
    from fgkg.client import Client
    from fgkg.export.files import ExportKind

# What each kind counts, and the options that it takes.
_KINDS = {
    "tags": ("rows", {"of"}),
    "coco": ("photos", {"sources"}),
    "scenes": ("photos", {"sources", "embeddings"}),
    "pyg": ("nodes", {"sources", "query"}),
    "dgl": ("nodes", {"sources", "query"}),
}


@click.command()
@click.argument("kind", type=click.Choice(list(_KINDS), case_sensitive=False))
@click.option("--out", type=NEW_FILE, help="The file to write. Without it, text goes to stdout.")
@click.option(
    "--of", type=click.Choice(["products", "garments"]), help="tags: by default products, if there are any."
)
@click.option(
    "--query", metavar="CYPHER", help="pyg, dgl: only the nodes that this returns, with their edges."
)
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Choice(["predicted", "annotated", "catalogue", "edited"]),
    help="All but tags: only facts from this source. Repeat it for several.",
)
@click.option("--embeddings", is_flag=True, help="scenes: with the vectors.")
@with_client()
def command(client: "Client", kind: "ExportKind", out: Path | None, **options: Any) -> None:
    """Write tags as CSV, COCO JSON, scene graphs as JSON Lines, or a PyG or DGL graph.

    Example: fgkg export tags --out tags.csv
    """
    unit, accepted = _KINDS[kind]
    given = {name: value for name, value in options.items() if value}
    if unused := given.keys() - accepted:
        flag = min(unused).replace("sources", "source")
        raise click.UsageError(f"--{flag} does not apply to {kind}.")
    if out is None and unit == "nodes":
        raise click.UsageError(f"A {kind} graph needs --out.")
    count = client.export(kind, out or sys.stdout, **given)
    note(f"Exported {count:,} {unit}.")
