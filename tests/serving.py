"""A real server on loopback, and the example shop with scene graphs that are written here, for speed."""

import re
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from builders import garment, scene
from PIL import Image, ImageDraw

from fgkg.domain.geometry import encode_mask
from fgkg.domain.scene import Color, Landmark, Part, Relation
from fgkg.graph.files import PhotoFile
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.readers.photos import photo_id
from fgkg.web.server import Server

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
TOKEN = "a-token-for-the-tests"
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def serving(client, **options):
    server = Server(client, port=0, **options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http:
            yield http
    finally:
        server.stop()
        thread.join()


def _mask(*polygons):
    sheet = Image.new("1", (600, 900))
    for polygon in polygons:
        ImageDraw.Draw(sheet).polygon(polygon, 1)
    return encode_mask(np.array(sheet.convert("L")) > 0)


def _looks():
    left = [(274, 148), (204, 182), (174, 464), (214, 468), (200, 508), (272, 514)]
    coat = garment("coat", "coat", (174, 140, 426, 620), "black", "plain", score=0.95)
    coat.mask = _mask(left, [(600 - x, y) for x, y in left])
    coat.category_probabilities = {"coat": 0.8, "jacket": 0.15}
    coat.parts = [
        Part(id="pocket", category="pocket", score=0.8, box=(222, 400, 264, 473)),
        Part(id="lapel", category="lapel", score=0.7, box=(322, 140, 362, 305)),
    ]
    coat.landmarks = [Landmark(name="left hem", x=206, y=608), Landmark(name="right hem", x=394, y=608)]
    return {
        "coat-over-dress": [
            coat,
            garment("dress", "dress", (172, 160, 428, 652), "red", "floral"),
            garment("boot", "shoe", (232, 800, 280, 880), "brown", score=0.7),
            garment("other-boot", "shoe", (320, 800, 368, 880), "brown", score=0.6),
        ],
        "t-shirt-and-jeans": [
            garment("tee", "top", (180, 158, 420, 420), "white", "stripe"),
            garment("jeans", "pants", (221, 410, 379, 812), "blue", score=0.8),
        ],
        "black-coat": [garment("lone-coat", "coat", (98, 64, 502, 832), "black", "plain")],
        "blue-jeans": [garment("lone-jeans", "pants", (158, 63, 442, 841), "blue", "plain")],
        "brown-bag": [garment("lone-bag", "bag", (50, 146, 550, 723), "brown")],
        "floral-dress": [garment("lone-dress", "dress", (102, 70, 498, 832), "red", "floral")],
        "striped-t-shirt": [garment("lone-tee", "top", (48, 164, 552, 714), "white", "stripe")],
        "white-t-shirt": [garment("plain-tee", "top", (48, 164, 552, 714), "white", "plain")],
    }


def fill(client, folder, shop=True):
    """Copies the examples into the folder, and gives each photo's id by its name."""
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    relations = {
        "coat-over-dress": [("coat", "over", "dress"), ("dress", "above", "boot"), ("coat", "above", "boot")],
        "t-shirt-and-jeans": [("tee", "above", "jeans")],
    }
    scenes = {}
    for name, garments in _looks().items():
        path = folder / "photos" / f"{name}.jpg"
        for one in garments:
            one.colors = [Color(name=one.colors[0].name, share=0.9)]
        scenes[name] = scene(
            name,
            garments,
            model=client.vision.model,
            relations=[Relation(subject=a, predicate=how, object=b) for a, how, b in relations.get(name, [])],
            outfits=[[one.id for one in garments]] if name in relations else [],
        ).model_copy(update={"id": photo_id(path), "path": str(path), "width": 600, "height": 900})
    files = [PhotoFile(one.path, "", one.id, str(folder)) for one in scenes.values()]
    write_scenes(client.database, client.collection, list(scenes.values()), files)
    if shop:
        # The photos of people stay on their own: search gives a product in the place of its photos.
        catalogue = folder / "shop" / "products.csv"
        rows = re.sub(r"\|[^,]*", "", catalogue.read_text())
        catalogue.write_text(f"{rows}HAT/1,{MARKUP},Hats,Green,9.00,true,,felt\n")
        assert not client.ingest(catalogue, folder / "shop" / "outfits.jsonl").skipped
    return {name: one.id for name, one in scenes.items()}
