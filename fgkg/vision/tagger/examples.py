"""Labelled garments for the tagger, with their vectors, from catalogues and public sets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from fgkg.datasets import attribute_sets as sets
from fgkg.datasets.attribute_sets import TaggedPhoto
from fgkg.datasets.ccp import CCP_STYLES, Ccp
from fgkg.datasets.pairs import ProductPhotos, answers_of, read_pairs, ruled_out_by, shuffled_pairs
from fgkg.domain.geometry import decode_mask
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.readers.annotations.scenes import annotated_scene
from fgkg.readers.annotations.sources import read_labelled_images
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.photos import load_photo
from fgkg.vision.detector.detections import Floats
from fgkg.vision.encoder.model import SIDE, ImageEncoder
from fgkg.vision.masks import Mask, mask_box, resized, working_size
from fgkg.vision.pixels import as_pixels
from fgkg.vision.pooling.evaluate import asked_garment
from fgkg.vision.product_shots import product_outline
from fgkg.vision.reader import SceneReader
from fgkg.vision.shades import find_shades
from fgkg.vision.tagger.evaluate import labelled_garment
from fgkg.vision.tagger.labels import garment_labels, product_labels
from fgkg.vision.tagger.model import NONE
from fgkg.vision.tagger.own_tags import is_clothing
from fgkg.vision.tagger.questions import Example, Labels, built_in_questions
from fgkg.vision.tagger.tags import hidden_facets, photo_context, view_of

PAIRS_SHARE, WORN_SHARE = 3, 9
"""The pairs give this many times fewer product shots than a catalogue, as their labels say less. Any source
gives that many times fewer worn photos, which cost more to read."""
_UNSEEN_PAIRS_FROM = 0.42
"""The pooling network is too good on the pairs that it learnt from, the first two fifths of MANGO's."""
_OF_THE_OUTLINE = ("length", "shape", "fit", "waistline", "waistband")
"""A cut-out cannot tell these: the pose and other garments shape its outline."""
Sample = list[tuple[int, dict[str, float]]]
"""Positions, each with how many garments it stands for, by question."""


def varied(labelled: Sequence[Labels], limit: int) -> Sample:
    """Up to `limit`, in turn from each answer to each question, so that every rare one is among them."""
    questions = built_in_questions()
    answers = [
        [(name, answer) for name, question in questions.items() if (answer := question.answer(one, name))]
        for one in labelled
    ]
    seen: Counter[object] = Counter()
    ranked = []
    for position in np.random.default_rng(0).permutation(len(labelled)).tolist():
        seen.update(own := answers[position])
        ranked.append((min((seen[answer] for answer in own), default=len(labelled)), position))
    # Of the commonest answers there are enough, so the rest of the sample is drawn without regard to them.
    rarest = [position for _, position in sorted(ranked)[: limit * 3 // 4]]
    chosen = list(dict.fromkeys([*rarest, *(position for _, position in ranked)]))[:limit]
    taken = Counter(answer for position in chosen for answer in answers[position])
    return [(at, {answer[0]: seen[answer] / taken[answer] for answer in answers[at]}) for at in chosen]


@dataclass
class ExampleReader:
    reader: SceneReader
    encoder: ImageEncoder
    limit: int
    """The most product shots to take from one source."""

    def examples_in(self, source: Path) -> Iterator[Example]:
        readers = {
            "labels": self._labels,
            "ccp": self._ccp,
            "stanford": self._stanford,
            "pairs": self._pairs,
            "patterns": self._patterns,
            "snapshots": self._snapshots,
            "catalogue": self._catalogue,
        }
        for example in readers[sets.layout_of(source)](source):
            example.source = str(source)
            yield example

    def _catalogue(self, file: Path) -> Iterator[Example]:
        listed = read_catalogue(file).products
        products = [one for one in listed if one.category and one.images and Path(one.images[0]).is_file()]
        labelled = list(map(product_labels, products))
        for at, stands_for in varied(labelled, self.limit):
            picture = load_photo(Path(products[at].images[0])).picture
            example = Example(labelled[at], self.encoder.embed([picture])[0], stands_for=stands_for)
            picture.thumbnail((240, 340))
            pixels, category = np.asarray(picture), labelled[at].category or ""
            is_plain = "color" in labelled[at].answers and "plain" in labelled[at].attributes
            if is_plain and (outline := product_outline(pixels, category)):
                example.shade = find_shades(as_pixels(picture), torch.tensor(outline[0])[None])[0][0].lab
            yield example

    def _pairs(self, file: Path) -> Iterator[Example]:
        products = read_pairs(file)
        labelled = list(map(_pair_labels, products))
        for at, stands_for in varied(labelled, self.limit // PAIRS_SHARE):
            vector = self._embedded(products[at].shot)
            labelled[at].category = self.reader.tagger.category(vector)
            yield Example(labelled[at], vector, stands_for=stands_for)
        pairs = shuffled_pairs(products)
        pairs = pairs[round(_UNSEEN_PAIRS_FROM * len(pairs)) :]
        labelled = [_pair_labels(one) for one, _ in pairs]
        for at, stands_for in varied(labelled, self.limit // WORN_SHARE):
            shot, (scene,) = self._embedded(pairs[at][0].shot), self.reader.read([load_photo(pairs[at][1])])
            if garment := asked_garment(scene, self.reader.tagger.category(shot)):
                example = _as_seen(labelled[at], garment, scene, stands_for)
                # On a person, an open collar or a lapel makes a V, and Stanford's set calls it one.
                if example.labels.answers.get("neckline") == frozenset({NONE}):
                    example.labels.answers["neckline"] |= {"v-neck"}
                example.shot = shot
                yield example

    def _stanford(self, folder: Path) -> Iterator[Example]:
        return self._worn(list(sets.read_stanford(folder, test=False)))

    def _patterns(self, file: Path) -> Iterator[Example]:
        """Its photos show little but the cloth, so they also stand for product shots."""
        return self._worn(list(sets.read_dress_patterns(file)), as_shots_too=True)

    def _worn(self, tagged: Sequence[TaggedPhoto], as_shots_too: bool = False) -> Iterator[Example]:
        labelled = [Labels(answers=dict(one.answers), group=one.path.stem) for one in tagged]
        for at, stands_for in varied(labelled, self.limit // WORN_SHARE):
            photo = load_photo(tagged[at].path)
            (scene,) = self.reader.read([photo])
            if as_shots_too and scene.embedding is not None:
                yield Example(replace(labelled[at], category="dress"), scene.embedding, stands_for=stands_for)
            if garment := labelled_garment(tagged[at], scene):
                shot = scene.embedding if as_shots_too else self._cut_out(photo, _mask_of(garment, scene))
                yield _on_the_street(_as_seen(labelled[at], garment, scene, stands_for), garment, scene, shot)

    def _snapshots(self, file: Path) -> Iterator[Example]:
        tagged = list(sets.read_snapshots(file))
        labelled = [Labels(answers=one.answers, group=one.path.stem) for one in tagged]
        for at, stands_for in varied(labelled, self.limit):
            vector = self._embedded(tagged[at].path)
            labelled[at].category = self.reader.tagger.category(vector)
            yield Example(labelled[at], vector, stands_for=stands_for)

    def _ccp(self, folder: Path) -> Iterator[Example]:
        ccp = Ccp(folder)
        for name in ccp.names("train")[: self.limit // WORN_SHARE]:
            photo, label_map = load_photo(ccp.photo(name)), ccp.label_map(name)
            (scene,) = self.reader.read([photo])
            for garment in {one.category: one for one in reversed(scene.garments) if one.mask}.values():
                mask = _mask_of(garment, scene)
                style = CCP_STYLES.get(ccp.labels[np.bincount(label_map[mask], minlength=1).argmax()])
                answers = {style[0]: frozenset(style[1].split("|"))} if style else {}
                example = _as_seen(Labels(answers=answers, group=name), garment, scene, {})
                if is_clothing(garment.category):
                    yield _on_the_street(example, garment, scene, self._cut_out(photo, mask))
                elif style:
                    yield example

    def _labels(self, source: Path) -> Iterator[Example]:
        for image in read_labelled_images(source, use="train"):
            photo = load_photo(image.path)
            scene, size = annotated_scene(image, photo), working_size(photo.picture.size)
            if not scene.garments:
                continue
            masks = torch.from_numpy(
                np.stack([resized(_mask_of(one, scene), size) for one in scene.garments])
            )
            (encoded,) = self.reader.encoder.encode([photo.picture])
            vectors = self.reader.pooler.outfit_vectors(
                encoded, masks, [one.category for one in scene.garments]
            )
            scene.embedding = encoded.vector
            for garment, vector in zip(scene.garments, vectors, strict=True):
                yield Example(garment_labels(garment), vector, "worn", photo=photo_context(garment, scene))
            if len(scene.garments) == 1:
                yield Example(garment_labels(scene.garments[0]), encoded.vector)

    def _embedded(self, path: Path) -> Floats:
        return np.asarray(self.encoder.embed([load_photo(path).picture])[0])

    def _cut_out(self, photo: Photo, mask: Mask) -> Floats:
        """The vector of the garment alone on white, in a square that keeps its shape."""
        mask = resized(mask, photo.picture.size)
        alone = Image.fromarray(np.where(mask[..., None], np.asarray(photo.picture), 255)).crop(
            mask_box(mask)
        )
        return np.asarray(self.encoder.embed([ImageOps.pad(alone, (SIDE, SIDE), color="white")])[0])


def _pair_labels(product: ProductPhotos) -> Labels:
    return Labels(answers=answers_of(product), ruled_out=ruled_out_by(product), group=product.shot.stem)


def _as_seen(labels: Labels, garment: Garment, scene: SceneGraph, stands_for: dict[str, float]) -> Example:
    assert garment.embedding is not None
    hidden = hidden_facets(garment, scene)
    labels.category = garment.category
    labels.answers = {facet: names for facet, names in labels.answers.items() if facet not in hidden}
    return Example(
        labels,
        garment.embedding,
        view_of(garment, scene),
        photo=photo_context(garment, scene),
        stands_for=stands_for,
    )


def _on_the_street(example: Example, garment: Garment, scene: SceneGraph, shot: Floats | None) -> Example:
    """With a stand-in for its product shot, so that fabrics and styles are not learnt in a studio alone."""
    for facet in (*hidden_facets(garment, scene), *sets.STANFORD_CLASSES, *_OF_THE_OUTLINE):
        example.labels.answers.setdefault(facet, frozenset())
    example.shot = shot
    return example


def _mask_of(garment: Garment, scene: SceneGraph) -> Mask:
    if garment.mask:
        return decode_mask(garment.mask, scene.width, scene.height)
    mask = np.zeros((scene.height, scene.width), bool)
    left, top, right, bottom = np.ceil(garment.box).astype(int)
    mask[top:bottom, left:right] = True
    return mask
