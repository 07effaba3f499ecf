"""Attributes against labels that a map translates: each label accepts one or more of our names."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fgkg.datasets.pairs import read_pairs
from fgkg.domain.catalogue import Product
from fgkg.domain.ontology import label_of
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.readers.tables import read_table
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.pooling.evaluate import asked_garment
from fgkg.vision.predictions import Figure, Predictor, share

LabelMap = Mapping[str, Sequence[str]]
PHOTOS_PER_PATTERN = 20


class Case(NamedTuple):
    label: str | None
    scene: SceneGraph
    garment: Garment | None


def pair_figures(
    file: Path, limit: int | None, maps: Mapping[str, LabelMap], predictor: Predictor, text: TextEncoder
) -> list[Figure]:
    """Each column on the product shots, and on the garment of the shot's category in the worn photos."""
    products = read_pairs(file)[:limit]
    scenes = predictor.files([one.shot for one in products])
    shots = [
        (one, scene, next(iter(scene.garments), None)) for one, scene in zip(products, scenes, strict=True)
    ]
    worn = []
    for product, _, garment in shots:
        for scene in predictor.files([product.worn] if product.worn else []):
            worn.append((product, scene, garment and asked_garment(scene, garment.category)))
    figures = []
    for view, seen in (("shots", shots), ("worn", worn)):
        own = []
        for column, accepted in maps.items():
            cases = [Case(product.columns.get(column), scene, garment) for product, scene, garment in seen]
            own += _column_figures(f"{view}: {column}", cases, accepted, text)
        for measure in ("precision", "recall"):
            if columns := [one for one in own if one.measure.endswith(measure)]:
                mean, baseline = np.mean([(one.value, one.baseline or 0) for one in columns], axis=0)
                figures.append(
                    Figure(measure=f"{view}: mean {measure}", value=mean, baseline=baseline, count=len(seen))
                )
        figures += own
    return figures


def pattern_figures(
    file: Path, limit: int | None, accepted: LabelMap, predictor: Predictor, text: TextEncoder
) -> list[Figure]:
    seen: Counter[str] = Counter()
    chosen = []
    for cells in (row.cells for row in read_table(file, ("image", "pattern")).rows[:limit]):
        seen[cells["pattern"]] += 1
        if cells["pattern"] in accepted and seen[cells["pattern"]] <= PHOTOS_PER_PATTERN:
            chosen.append((cells["pattern"], file.parent / cells["image"]))
    return _column_figures("pattern", _top_garments(chosen, predictor), accepted, text)


def snapshot_figures(
    file: Path, limit: int | None, accepted: LabelMap, predictor: Predictor, text: TextEncoder
) -> list[Figure]:
    """Whether the top-scoring garment has a category that the photo's label accepts."""
    rows = [row.cells for row in read_table(file, ("image", "label")).rows[:limit]]
    labelled = [(row["label"], file.parent / row["image"]) for row in rows if row.get("label") in accepted]
    cases, names = _top_garments(labelled, predictor), sorted({*chain(*accepted.values())})
    guesses = zero_shot([case.scene for case in cases], [f"a photo of {name}." for name in names], text)
    answers = [accepted[label] for label, _ in labelled]
    return share(
        "category",
        [bool(one.garment and one.garment.category in own) for one, own in zip(cases, answers, strict=True)],
        [names[guess] in own for guess, own in zip(guesses, answers, strict=True)],
    )


MEASURES: dict[str, tuple[str, Callable[..., list[Figure]]]] = {
    "pairs": ("mango24_attributes", pair_figures),
    "patterns": ("pattern_names", pattern_figures),
    "snapshots": ("home_types", snapshot_figures),
}
"""By a table's layout: the key of its map, and how it is measured."""


def style_figures(
    products: Sequence[Product], accepted: LabelMap, predictor: Predictor, text: TextEncoder
) -> list[Figure]:
    chosen = [
        (one.shop_category, Path(one.images[0]))
        for one in products
        if one.images and one.shop_category in accepted
    ]
    return _column_figures("shoe style", _top_garments(chosen, predictor), accepted, text)


def _top_garments(labelled: Sequence[tuple[str | None, Path]], predictor: Predictor) -> list[Case]:
    scenes = predictor.files([path for _, path in labelled])
    return [
        Case(label, one, next(iter(one.garments), None))
        for (label, _), one in zip(labelled, scenes, strict=True)
    ]


def _column_figures(
    column: str, cases: Sequence[Case], accepted: LabelMap, text: TextEncoder
) -> list[Figure]:
    """Precision is over the items that got any name of the column, and recall over all that are labelled."""
    if not (cases := [case for case in cases if case.label in accepted]):
        return []
    names = sorted({name for own in accepted.values() for name in own})
    answers = [set(accepted[case.label or ""]) for case in cases]
    written = [_attributes(case.garment).intersection(names) for case in cases]
    right = [bool(own & answer) for own, answer in zip(written, answers, strict=True)]
    sentences = [f"a photo of {label_of(name)}." for name in names]
    guesses = zero_shot([case.scene for case in cases], sentences, text)
    simple = [names[guess] in answer for guess, answer in zip(guesses, answers, strict=True)]
    return share(f"{column} precision", list(compress(right, written)), simple) + share(
        f"{column} recall", right, simple
    )


def _attributes(garment: Garment | None) -> set[str]:
    return {
        one.name for region in ((garment, *garment.parts) if garment else ()) for one in region.attributes
    }


def zero_shot(scenes: Sequence[SceneGraph], sentences: Sequence[str], text: TextEncoder) -> list[int]:
    vectors = text.embed(sentences)
    return [int((vectors @ scene.embedding).argmax()) for scene in scenes if scene.embedding is not None]
