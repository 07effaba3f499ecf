from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fgkg.cli.options import NEW_FILE, format_option, with_client
from fgkg.cli.output import note, print_rows, printable

if TYPE_CHECKING:
    from fgkg.client import Client
    from fgkg.domain.scene import Garment, Region, SceneGraph

Branch = tuple[str, list["Branch"]]


@click.command()
@click.argument("image")
@click.option("--out", type=NEW_FILE, help="Draw the scene graph on the photo, into this file.")
@format_option
@with_client()
def command(client: "Client", image: str, out: Path | None, output_format: str) -> None:
    """Show a photo's scene graph, given its path or id.

    Example: fgkg show photos/street.jpg --out street.png
    """
    scene = client.show(image, out)
    if output_format == "table":
        click.echo(printable(f"{scene.path}  {scene.width} x {scene.height}  {scene.id[:16]}"))
        for line in _lines(_branches(scene)):
            click.echo(printable(line))
    elif output_format == "csv":
        print_rows(_flat_rows(scene), output_format)
    else:
        without_vectors = {"embedding": True, "garments": {"__all__": {"embedding"}}}
        print_rows([scene.model_dump(mode="json", exclude=without_vectors)], output_format)  # type: ignore[arg-type]
    if out:
        note(f"Drew {out}")


def _branches(scene: "SceneGraph") -> list[Branch]:
    garments = {garment.id: _garment(scene, garment) for garment in scene.garments}
    people: list[Branch] = [
        (f"outfit {number}", [garments[member] for member in outfit])
        for number, outfit in enumerate(scene.outfits, 1)
    ]
    worn = {member for outfit in scene.outfits for member in outfit}
    return people + [branch for id, branch in garments.items() if id not in worn] or [("no garments", [])]


def _garment(scene: "SceneGraph", garment: "Garment") -> Branch:
    categories = {other.id: other.category for other in scene.garments}
    facts = {
        "colours": [f"{color.name} {color.share:.0%} {color.hex or ''}".strip() for color in garment.colors],
        "attributes": [attribute.name for attribute in garment.attributes],
        **{
            predicate: [
                categories[link.object]
                for link in scene.relations
                if (link.subject, link.predicate) == (garment.id, predicate)
            ]
            for predicate in ("over", "above")
        },
        "landmarks": [f"{point.name} ({point.x:.0f}, {point.y:.0f})" for point in garment.landmarks],
    }
    lines = [f"{name}: {', '.join(values)}" for name, values in facts.items() if values]
    for part in garment.parts:
        lines.append(f"{_title(part)}  {', '.join(attribute.name for attribute in part.attributes)}".strip())
    return _title(garment), [(line, []) for line in lines]


def _title(region: "Region") -> str:
    sureness = f"{region.score:.2f}" if region.source == "predicted" else f"({region.source})"
    return f"{region.category} {sureness}  {region.id}"


def _lines(branches: list[Branch], indent: str = "") -> Iterator[str]:
    for number, (title, children) in enumerate(branches, 1):
        last = number == len(branches)
        yield f"{indent}{'└── ' if last else '├── '}{title}"
        yield from _lines(children, indent + ("    " if last else "│   "))


def _flat_rows(scene: "SceneGraph") -> Iterator[dict[str, object]]:
    for garment in scene.garments:
        for region in (garment, *garment.parts):
            yield region.model_dump(include={"id", "category", "score", "box", "source"}) | {
                "owner": None if region is garment else garment.id,
                "colors": [color.name for color in garment.colors] if region is garment else [],
                "attributes": [attribute.name for attribute in region.attributes],
            }
