"""Small scene graphs, photos and label files for the tests of the graph and the pipeline."""

import hashlib
import json
import zlib

import numpy as np
from PIL import Image

from fgkg.domain.ontology import ATTRIBUTES
from fgkg.domain.scene import Attribute, Color, Garment, Landmark, Part, Relation, SceneGraph
from fgkg.vision.encoder.model import EMBEDDING_MODEL


def vector(seed):
    values = np.random.default_rng(zlib.crc32(str(seed).encode())).normal(size=768)
    return (values / np.linalg.norm(values)).astype(np.float32)


def garment(id, category, box, color=None, attribute=None, parts=(), score=0.9, **fields):
    return Garment(
        id=id,
        category=category,
        box=box,
        score=score,
        colors=[Color(name=color, hex="#101010", share=0.75)] if color else [],
        attributes=[Attribute(name=attribute, group=ATTRIBUTES[attribute].group, score=0.8)]
        if attribute
        else [],
        parts=[
            Part(id=f"{id}-{index}", category=part, score=0.7, box=(20 * index, 50, 20 * index + 15, 70))
            for index, part in enumerate(parts)
        ],
        **{"embedding": vector(id), "category_probabilities": {category: score}} | fields,
    )


def scene(name, garments=(), **fields):
    defaults = {"model": "model-1", "embedding": vector(name), "embedding_model": EMBEDDING_MODEL}
    return SceneGraph(
        id=hashlib.sha256(name.encode()).hexdigest(),
        path=f"/photos/{name}.jpg",
        width=200,
        height=400,
        garments=list(garments),
        **defaults | fields,
    )


def street(name, coat_color="black", **fields):
    """A coat with pockets, over a striped top, above pants."""
    coat, top, pants = (f"{name}-{number}" for number in range(3))
    return scene(
        name,
        [
            garment(
                coat, "coat", (0, 20, 200, 300), coat_color, "plain", ["pocket", "pocket"], mask="0PP2",
                landmarks=[Landmark(name="left hem", x=3, y=290, score=0.5)],
            ),
            garment(top, "top", (40, 30, 160, 200), "white", "stripe", score=0.8),
            garment(pants, "pants", (40, 200, 160, 400), "blue", score=0.6),
        ],
        relations=[
            Relation(subject=coat, predicate="over", object=top, score=0.7),
            Relation(subject=top, predicate="above", object=pants),
        ],
        outfits=[[coat, top, pants]],
        **fields,
    )  # fmt: skip


def write_photo(path, seed):
    """A small picture that differs for each seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (48, 32, 3), np.uint8)).save(path)
    return path


def write_labelled_photos(folder, seeds, name="labels.json", upper="coat"):
    """A COCO file in which each photo has an upper garment with a pocket, and pants."""
    boxes = [[0, 0, 32, 30], [4, 10, 6, 6], [6, 28, 20, 20]]
    images, annotations = [], []
    for seed in seeds:
        if not (folder / f"{seed}.png").exists():
            write_photo(folder / f"{seed}.png", seed)
        images.append({"id": seed, "file_name": f"{seed}.png", "width": 32, "height": 48})
        annotations += [
            {"id": 3 * seed + kind, "image_id": seed, "category_id": kind, "bbox": box}
            for kind, box in enumerate(boxes)
        ]
    categories = [{"id": id, "name": name} for id, name in enumerate([upper, "pocket", "pants"])]
    (folder / name).write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / name


def snapshot(client):
    """Every node and relationship of the collection, in a form that two collections can share."""
    found = client.database.read(
        """
        MATCH (n:Fgkg|FgkgAbsent) WHERE n.collection = $collection
        RETURN n.uid AS key, properties(n) AS properties, labels(n) AS labels
        UNION ALL
        MATCH (a:Fgkg|FgkgAbsent)-[r]->(b) WHERE a.collection = $collection OR r.collection = $collection
        RETURN a.uid + ' ' + type(r) + ' ' + b.uid AS key, properties(r) AS properties, [] AS labels
        """,
        collection=client.collection,
    )
    lines = []
    for row in found:
        properties = {
            k: v
            for k, v in row["properties"].items()
            if k not in ("revision", "search_terms", "first_seen", "at")
        }
        line = json.dumps([row["key"], sorted(row["labels"]), properties], sort_keys=True)
        lines.append(line.replace(client.collection, "COLLECTION"))
    return sorted(lines)


def count(client, label):
    cypher = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix RETURN count(n) AS count"
    return client.database.read(cypher, prefix=f"{label}/{client.collection}/")[0]["count"]
