"""`fgkg show`: a photo's scene graph as a tree, as rows or as a picture."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fgkg.cli.groups import main
from fgkg.cli.options import NEW_FILE, format_option, with_client
from fgkg.cli.output import note, print_rows, printable
from fgkg.client import Client

if TYPE_CHECKING:
    from fgkg.domain.scene import Garment, Region, SceneGraph


@main.command()
@click.argument("image")
@click.option("--out", type=NEW_FILE, help="Draw the scene graph on the photo, into this file.")
@format_option
@with_client()
def show(client: Client, image: str, out: Path | None, output_format: str) -> None:
    """Show a photo's scene graph, given its path or id.

    Example: fgkg show photos/street.jpg --out street.png
    """
    scene = client.show(image, out)
    if output_format == "table":
        _print_tree(scene)
    elif output_format == "csv":
        print_rows(_flat_rows(scene), output_format)
    else:
        without_vectors = {"embedding": True, "garments": {"__all__": {"embedding"}}}
        print_rows([scene.model_dump(mode="json", exclude=without_vectors)], output_format)  # type: ignore[arg-type]
    if out:
        note(f"Drew {out}")


def _print_tree(scene: SceneGraph) -> None:
    from rich.console import Console
    from rich.tree import Tree

    tree = Tree(printable(f"{scene.path}  {scene.width} x {scene.height}  {scene.id[:16]}"))
    outfits = [(tree.add(f"outfit {number}"), ids) for number, ids in enumerate(scene.outfits, 1)]
    for garment in scene.garments:
        parent = next((outfit for outfit, ids in outfits if garment.id in ids), tree)
        branch = parent.add(printable(_title(garment)))
        for line in _facts(scene, garment):
            branch.add(printable(line))
    if not scene.garments:
        tree.add("no garments")
    Console(width=10_000, markup=False, emoji=False).print(tree)  # wide, so that no id or path is cut


def _facts(scene: SceneGraph, garment: Garment) -> list[str]:
    categories = {other.id: other.category for other in scene.garments}
    links = [link for link in scene.relations if link.subject == garment.id]
    facts = {
        "colours": [f"{color.name} {color.share:.0%} {color.hex or ''}".strip() for color in garment.colors],
        "attributes": [attribute.name for attribute in garment.attributes],
        "over": [categories[link.object] for link in links if link.predicate == "over"],
        "above": [categories[link.object] for link in links if link.predicate == "above"],
        "landmarks": [f"{point.name} ({point.x:.0f}, {point.y:.0f})" for point in garment.landmarks],
    }
    lines = [f"{name}: {', '.join(values)}" for name, values in facts.items() if values]
    for part in garment.parts:
        lines.append(f"{_title(part)}  {', '.join(attribute.name for attribute in part.attributes)}".strip())
    return lines


def _title(region: Region) -> str:
    confidence = f"{region.score:.2f}" if region.source == "predicted" else f"({region.source})"
    return f"{region.category} {confidence}  {region.id}"


def _flat_rows(scene: SceneGraph) -> Iterator[dict[str, object]]:
    for garment in scene.garments:
        for region in (garment, *garment.parts):
            yield region.model_dump(include={"id", "category", "score", "box", "source"}) | {
                "owner": None if region is garment else garment.id,
                "colors": [color.name for color in garment.colors] if region is garment else [],
                "attributes": [attribute.name for attribute in region.attributes],
            }
