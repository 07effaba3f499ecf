"""Queries and their right answers, built from the true labels of a public data set."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np
import torch

from fgkg.datasets.ccp import Ccp
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import COLORS
from fgkg.domain.scene import Box, SceneGraph
from fgkg.readers.photos import load_photo
from fgkg.readers.tables import read_table
from fgkg.readers.text import read_json
from fgkg.search.query_graph import MAX_OBJECTS, QueryGraph, QueryObject, QueryRelation
from fgkg.search.train import VALIDATION_STEP, labelled_scenes
from fgkg.vision.colors import ColorNamer
from fgkg.vision.masks import Mask
from fgkg.vision.pixels import as_pixels
from fgkg.vision.shades import find_shades
from fgkg.vision.tagger.model import Tagger
from fgkg.weights import shipped

MIN_SIMPLE, MIN_PAIRS, MIN_PRODUCTS = 5, 4, 10
"""How many photos a simple graph, a sentence of two garments, and a sentence of one must be true of."""
_PATTERN_WORDS = {"stripe": "striped", "check": "checked", "dot": "dotted"}
_NO_ARTICLE = ("pants", "shorts", "glasses")


@dataclass(frozen=True)
class GraphQuery:
    graph: QueryGraph
    truths: dict[Path, list[dict[str, Box]]]
    """For each relevant photo, every true way to give the objects boxes."""


@dataclass(frozen=True)
class SwappedColors:
    photo: Path
    true: str
    swapped: str


@dataclass
class Protocol:
    photos: list[Path]
    graphs: dict[str, list[GraphQuery]] = field(default_factory=dict)
    sentences: dict[str, dict[str, set[Path]]] = field(default_factory=dict)
    """For each task, each sentence with its relevant photos."""
    bindings: list[SwappedColors] = field(default_factory=list)

    @property
    def collection(self) -> str:
        """The name of a collection for these photos alone."""
        return f"eval-search-{zlib.crc32(repr(self.photos).encode()):08x}"


def read_protocol(data: Path, split: str, labels: Path | None) -> Protocol:
    data = data.resolve()
    if data.suffix.lower() == ".json":
        return _coco(list(labelled_scenes(data))[:: VALIDATION_STEP if split == "validation" else 1])
    if data.is_dir():
        return _ccp(Ccp(data), split, _label_map(data, labels, "ccp_words"))
    return _hm(data, *(_label_map(data, labels, f"hm_{name}") for name in ("types", "colors", "patterns")))


def _label_map(data: Path, labels: Path | None, name: str) -> dict[str, str]:
    path = labels or data.parent / "labels.json"
    if not path.is_file():
        raise InputError(
            f"{path} is missing: give --labels, a JSON file that maps the set's labels under {name!r}"
        )
    maps = read_json(path)
    if not isinstance(maps, dict) or not isinstance(found := maps.get(name), dict):
        raise InputError(f"{path} has no map {name!r}")
    return found


def _coco(scenes: list[SceneGraph]) -> Protocol:
    full = [_full_graph(scene) for scene in scenes if 0 < len(scene.regions()) <= MAX_OBJECTS]
    shown: defaultdict[tuple[str, str], dict[Path, list[dict[str, Box]]]] = defaultdict(dict)
    for scene in scenes:
        for garment, part in [(owner, part) for owner in scene.garments for part in owner.parts]:
            ways = shown[garment.category, part.category].setdefault(Path(scene.path), [])
            ways.append({"garment": garment.box, "part": part.box})
    simple = []
    for (owner, owned), truths in sorted(shown.items()):
        objects = [QueryObject(id="garment", category=[owner]), QueryObject(id="part", category=[owned])]
        graph = QueryGraph(objects=objects, relations=[("garment", "has_part", "part")])
        if len(truths) >= MIN_SIMPLE:
            simple.append(GraphQuery(graph, truths))
    return Protocol([Path(scene.path) for scene in scenes], {"full graphs": full, "simple graphs": simple})


def _full_graph(scene: SceneGraph) -> GraphQuery:
    relations: list[QueryRelation] = [(link.subject, link.predicate, link.object) for link in scene.relations]
    relations += [(garment.id, "has_part", part.id) for garment in scene.garments for part in garment.parts]
    objects = [QueryObject(id=region.id, category=[region.category]) for region in scene.regions()]
    truth = {region.id: region.box for region in scene.regions()}
    return GraphQuery(QueryGraph(objects=objects, relations=relations), {Path(scene.path): [truth]})


def _ccp(ccp: Ccp, split: str, words: Mapping[str, str]) -> Protocol:
    together = defaultdict(set)
    namer = Tagger.load(shipped("attributes")).colors
    protocol = Protocol([ccp.photo(name) for name in ccp.names(split)])
    for name in ccp.names(split):
        label_map = ccp.label_map(name)
        numbers = defaultdict(list)
        for number in np.flatnonzero(np.bincount(label_map.ravel())):
            if word := words.get(ccp.labels[number]):
                numbers[word].append(number)
        for first, second in combinations(sorted(numbers), 2):
            together[f"{first} and {second}"].add(ccp.photo(name))
        if len(numbers) > 1:
            masks = {word.removeprefix("a "): np.isin(label_map, found) for word, found in numbers.items()}
            protocol.bindings += _swapped_colors(ccp.photo(name), masks, namer)
    protocol.sentences["two garments"] = _frequent(together, MIN_PAIRS)
    return protocol


def _swapped_colors(path: Path, masks: Mapping[str, Mask], namer: ColorNamer) -> Iterator[SwappedColors]:
    """The sentences for the largest two garments that differ in colour, as computed from the true masks."""
    pixels, no_prior = as_pixels(load_photo(path).picture), np.zeros(len(COLORS), np.float32)
    largest = sorted(masks, key=lambda word: -masks[word].sum())
    shades = find_shades(pixels, torch.from_numpy(np.stack([masks[word] for word in largest])))
    colors = {word: namer.name(own, no_prior)[0][0].name for word, own in zip(largest, shades, strict=True)}
    for first, second in combinations(largest, 2):
        if colors[first] != colors[second]:
            true = f"{_phrase(colors[first], first)} and {_phrase(colors[second], second)}"
            swapped = f"{_phrase(colors[second], first)} and {_phrase(colors[first], second)}"
            yield SwappedColors(path, true, swapped)
            return


def _hm(
    table: Path, types: Mapping[str, str], colors: Mapping[str, str], patterns: Mapping[str, str]
) -> Protocol:
    photos = []
    relevant = defaultdict(set)
    for row in read_table(table, ["image", "product_type_name"]).rows:
        if "image" in row.cells and (category := types.get(row.cells.get("product_type_name", ""))):
            photos.append((table.parent / row.cells["image"]).resolve())
            color = colors.get(row.cells.get("perceived_colour_master_name", ""))
            pattern = patterns.get(row.cells.get("graphical_appearance_name", ""))
            for quality in {"", color or "", _PATTERN_WORDS.get(pattern or "", pattern or "")}:
                relevant[_phrase(quality, category)].add(photos[-1])
    return Protocol(photos, sentences={"one garment": _frequent(relevant, MIN_PRODUCTS)})


def _phrase(quality: str, category: str) -> str:
    phrase = f"{quality} {category}".strip()
    return phrase if category in _NO_ARTICLE else f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def _frequent(relevant: Mapping[str, set[Path]], minimum: int) -> dict[str, set[Path]]:
    return {sentence: photos for sentence, photos in sorted(relevant.items()) if len(photos) >= minimum}
