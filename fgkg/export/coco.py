"""Scene graphs as COCO JSON, with Fashionpedia's ids for its categories and attributes."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from pycocotools import mask as coco_mask

from fgkg.domain.geometry import box_areas
from fgkg.domain.ontology import ATTRIBUTES, FASHIONPEDIA_GARMENTS, GARMENTS, PARTS, slot_of
from fgkg.domain.scene import Part, Region, SceneGraph

Entry = dict[str, Any]
_FIRST_OWN_ATTRIBUTE = 1000


def write_coco(scenes: Iterable[SceneGraph], out: TextIO, folder: Path | None) -> int:
    """Streams the annotations, which are the bulk. File names are relative to `folder` where they can be."""
    builder, images = _Annotations(), list[Entry]()
    out.write('{"info": {"description": "Exported by fgkg"}, "licenses": [], "annotations": [')
    separator = "\n"
    for image_id, scene in enumerate(scenes, 1):
        size = {"width": scene.width, "height": scene.height}
        images.append(
            {"id": image_id, "file_name": _file_name(scene.path, folder), **size, "sha256": scene.id}
        )
        for annotation in builder.of_scene(scene, image_id):
            out.write(separator + json.dumps(annotation))
            separator = ",\n"
    tables = {
        "images": images,
        "categories": builder.categories.values(),
        "attributes": builder.attributes.values(),
    }
    for name, entries in tables.items():
        out.write(f'\n], "{name}": [\n' + ",\n".join(map(json.dumps, entries)))
    out.write("\n]}\n")
    return len(images)


def _file_name(path: str, folder: Path | None) -> str:
    same_drive = folder is not None and folder.anchor == Path(path).anchor
    return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()


class _Annotations:
    """Numbers the annotations, and gathers the categories and attributes that they use."""

    def __init__(self) -> None:
        self.count = 0
        self.categories: dict[str, Entry] = {}
        for name in (*FASHIONPEDIA_GARMENTS, *PARTS, *GARMENTS):
            self._category_id(name, name in PARTS)
        self.attributes = {
            name: {"id": term.number, "name": term.full_name, "supercategory": term.group}
            for name, term in sorted(ATTRIBUTES.items(), key=lambda entry: entry[1].number)
        }

    def of_scene(self, scene: SceneGraph, image_id: int) -> list[Entry]:
        entries = {region.id: self._annotation(region, scene, image_id) for region in scene.regions()}
        outfit_of = {member: number for number, outfit in enumerate(scene.outfits) for member in outfit}
        for garment in scene.garments:
            entries[garment.id] |= {
                "outfit": outfit_of.get(garment.id),
                "colors": [color.model_dump() for color in garment.colors],
                "landmarks": [point.model_dump() for point in garment.landmarks],
                "relations": [],
            }
            for part in garment.parts:
                entries[part.id]["owner_id"] = entries[garment.id]["id"]
        for link in scene.relations:
            relation = {"predicate": link.predicate, "object_id": entries[link.object]["id"]}
            entries[link.subject]["relations"].append(relation)
        return list(entries.values())

    def _annotation(self, region: Region, scene: SceneGraph, image_id: int) -> Entry:
        self.count += 1
        x1, y1, x2, y2 = region.box
        entry = {
            "id": self.count,
            "image_id": image_id,
            "category_id": self._category_id(region.category, isinstance(region, Part)),
            "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
            "area": round(float(box_areas(region.box)[0]), 2),
            "iscrowd": 0,
            "attribute_ids": [self._attribute_id(term.name, term.group) for term in region.attributes],
            "score": round(region.score, 4),
            "source": region.source,
            "fgkg_id": region.id,
        }
        if region.mask:
            rle = {"size": [scene.height, scene.width], "counts": region.mask}
            entry |= {"segmentation": rle, "area": int(coco_mask.area(rle))}
        return entry

    def _category_id(self, name: str, is_part: bool) -> int:
        supercategory = "garment parts" if is_part else slot_of(name)
        new: Entry = {"id": len(self.categories), "name": name, "supercategory": supercategory}
        return int(self.categories.setdefault(name, new)["id"])

    def _attribute_id(self, name: str, group: str) -> Any:
        number = _FIRST_OWN_ATTRIBUTE + len(self.attributes) - len(ATTRIBUTES)
        return self.attributes.setdefault(name, {"id": number, "name": name, "supercategory": group})["id"]
