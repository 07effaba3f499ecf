"""`fgkg query`."""

import json
import sys
from typing import Any

import click

from fgkg.cli.groups import main
from fgkg.cli.options import format_option, with_client
from fgkg.cli.output import note, print_rows
from fgkg.client import Client


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if bad := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"expected NAME=VALUE, got {bad[0]!r}")
    return dict(value.split("=", 1) for value in values)


@main.command()
@click.argument("cypher", required=False, metavar="[CYPHER|NAME]")
@click.option(
    "--param",
    "-p",
    "parameters",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="A value for $NAME: JSON if it parses, else text.",
)
@click.option("--write", is_flag=True, help="Let the query change the graph.")
@click.option("--all-collections", is_flag=True, help="With --collection, allow Cypher that sees the others.")
@click.option("--timeout", type=float, default=30, help="Seconds that it may take.")
@click.option("--list", "list_names", is_flag=True, help="List the named queries, or print the one named.")
@format_option
@with_client()
def query(client: Client, cypher: str | None, list_names: bool, output_format: str, **options: Any) -> None:
    """Run read-only Cypher, or a named query.

    Example: fgkg query with-part -p category=coat -p color=black -p part=pocket
    """
    from fgkg.graph.named_queries import find_named_query, parse_value

    if cypher is None:
        if not list_names:
            raise click.UsageError("give Cypher or a query's name; --list shows the names")
        return _list_names(client, output_format)
    cypher = sys.stdin.read() if cypher == "-" else cypher
    named = find_named_query(cypher.strip())
    if list_names:
        return click.echo(named.cypher if named else cypher, nl=False)
    parameters = options.pop("parameters")
    values = parameters if named else {name: parse_value(text) for name, text in parameters.items()}
    result = client.query(cypher, values, **options)
    if result.columns or output_format == "json":
        print_rows(result, output_format, result.columns)
    for change, count in result.changes.items():
        note(f"{change.replace('_', ' ')}: {count:,}")
    return None


def _list_names(client: Client, output_format: str) -> None:
    rows = []
    for named in client.named_queries():
        optional = [f"{name}={json.dumps(value)}" for name, value in named.defaults.items()]
        parameters = [*named.required, *optional]
        rows.append({"name": named.name, "description": named.description, "parameters": parameters})
    print_rows(rows, output_format)
