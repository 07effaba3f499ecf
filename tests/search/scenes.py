"""Small scene graphs, written without a model."""

import numpy as np

from fgkg.domain.ontology import ATTRIBUTES
from fgkg.domain.scene import Attribute, Color, Garment, Part, SceneGraph
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.vision.layering import relate
from fgkg.vision.runtime.backbones import SIGLIP

BOXES = {
    "jacket": (60, 80, 240, 280),
    "coat": (60, 80, 240, 380),
    "dress": (90, 90, 210, 400),
    "top": (90, 90, 210, 250),
    "skirt": (90, 240, 210, 400),
    "belt": (100, 230, 200, 245),
}


def direction(seed):
    vector = np.random.default_rng(seed).normal(size=768)
    return vector / np.linalg.norm(vector)


def garment(category, color, pattern="plain", score=0.9, pocket=False, embedding=None, **runners_up):
    x, y = BOXES[category][:2]
    return Garment(
        id="",
        category=category,
        score=score,
        box=BOXES[category],
        colors=[Color(name=color)],
        attributes=[Attribute(name=pattern, group=ATTRIBUTES[pattern].group, score=0.9)],
        parts=[Part(id="", category="pocket", score=0.8, box=(x + 20, y + 130, x + 60, y + 170))] * pocket,
        category_probabilities={category: score, **runners_up},
        color_probabilities={color: 0.9},
        attribute_probabilities={pattern: 0.9, "midi": 0.7},
        embedding=embedding,
    )


def scene(name, *garments, embedding=None):
    made = SceneGraph(
        id=name, path=f"/photos/{name}.jpg", width=300, height=500, garments=garments, model="test"
    )
    for number, region in enumerate(made.regions()):
        region.id = f"{name}-{number}"
    made.relations = relate(made.garments)
    made.embedding, made.embedding_model = embedding, None if embedding is None else SIGLIP
    return made


def store(client, *scenes):
    write_scenes(client.database, client.collection, scenes)


def ids(result):
    return [hit.id for hit in result]
