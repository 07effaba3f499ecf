"""The pooling network's examples: collages, encoded once and kept on disk in shards of 250 pairs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fgkg.datasets.pairs import read_pairs, shuffled_pairs
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import FASHIONPEDIA_GARMENTS, PAIRED, slot_of
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.photos import find_photos, load_photo
from fgkg.readers.tables import read_table
from fgkg.vision.detector.detections import Detection, Floats
from fgkg.vision.detector.looks import PRODUCT_SHOT
from fgkg.vision.detector.model import Detector
from fgkg.vision.encoder.model import ImageEncoder
from fgkg.vision.locator.model import NOT_LOCATED
from fgkg.vision.masks import Mask, mask_box
from fgkg.vision.painting import paint_masks
from fgkg.vision.pixels import as_pixels
from fgkg.vision.pooling import collages
from fgkg.vision.pooling.collages import Collage, Piece
from fgkg.vision.pooling.regions import describe_regions, square_masks
from fgkg.vision.product_shots import product_outline, varied_products
from fgkg.vision.selection import choose_garments
from fgkg.vision.tagger.model import Tagger

PAIRS_PER_SHARD = 250
PEOPLE_PER_STREET = (1, 2, 3, 2, 3)
ACCESSORIES_PER_STREET = 3
HOMES_PER_SHARD = 28
PRODUCTS_PER_CATALOGUE = 2000
BOX_ONLY = 0.1
"""The share of masks that are filled to their box, as from a detector or label file without masks."""
MIN_AGREEMENT = 0.08
STUDIO, STREET, HOME = range(3)


class Shard(TypedDict):
    """`tokens` has a row for each collage, `shots` for each pair, and the rest for each garment shown."""

    tokens: Tensor
    shots: Tensor
    view: Tensor
    """The garment's row in `tokens`."""
    kind: Tensor
    category: Sequence[str]
    product: Tensor
    shop: Tensor
    target: Tensor
    coverage: Tensor
    summary: Tensor


class CatalogueShot(NamedTuple):
    path: Path
    category: str
    shop: int


class ShardMaker:
    """`backdrops` are street photos and home photos: each a folder, or a table with an `image` column."""

    def __init__(
        self,
        pairs: Path,
        limit: int,
        catalogues: Sequence[Path],
        backdrops: tuple[Path, Path],
        models: tuple[ImageEncoder, Detector, Tagger],
    ) -> None:
        self.encoder, self.detector, self.tagger = models
        self.pairs = [(product.shot, worn) for product, worn in shuffled_pairs(read_pairs(pairs))[:limit]]
        self.streets, self.homes = map(_photos_in, backdrops)
        self.shots = [
            shot for shop, file in enumerate(catalogues, 1) for shot in _catalogue_shots(file, shop)
        ]
        self.accessories = [
            index for index, shot in enumerate(self.shots) if _is_worn_accessory(shot.category)
        ]
        counts = Counter(self.shots[index].category for index in self.accessories)
        self.odds = np.array([counts[self.shots[index].category] ** -0.3 for index in self.accessories])

    def shard(self, number: int) -> Shard:
        random = np.random.default_rng([0, number])
        numbers = range(len(self.pairs))[number * PAIRS_PER_SHARD :][:PAIRS_PER_SHARD]
        shots = np.stack([self._vector(self.pairs[pair][0]) for pair in numbers])
        people = list(filter(None, map(self._person, numbers, shots, strict=True)))
        if not people:
            raise InputError("the detector finds none of the products in their worn photos")
        tokens: list[Tensor] = []
        rows, regions = [], []
        for kind, collage in self._collages(people, random):
            if shown := collage.shown():
                (encoded,) = self.encoder.encode([Image.fromarray(collage.pixels)])
                masks = [_filled(mask) if random.random() < BOX_ONLY else mask for _, mask in shown]
                squares = square_masks(torch.from_numpy(np.stack(masks)))
                regions.append(describe_regions(encoded.square.cpu(), encoded.early_tokens.cpu(), squares))
                rows += [(len(tokens), kind, piece) for piece, _ in shown]
                tokens.append(encoded.tokens.cpu().bfloat16())
        views, kinds, pieces = zip(*rows, strict=True)
        return Shard(
            tokens=torch.stack(tokens),
            shots=torch.from_numpy(shots),
            view=torch.tensor(views),
            kind=torch.tensor(kinds),
            category=[piece.category for piece in pieces],
            product=torch.tensor([piece.product for piece in pieces]),
            shop=torch.tensor([piece.shop for piece in pieces]),
            target=torch.from_numpy(np.stack([piece.target for piece in pieces])),
            coverage=torch.cat([one.coverage for one in regions]),
            summary=torch.cat([one.summary for one in regions]),
        )

    def _collages(self, people: list[Piece], random: np.random.Generator) -> Iterator[tuple[int, Collage]]:
        def backdrop(photos: Sequence[Path]) -> Image.Image:
            return load_photo(photos[int(random.integers(len(photos)))]).picture

        yield from ((STUDIO, collages.studio(person, random)) for person in people)
        counts = cycle(PEOPLE_PER_STREET)
        while people:
            street, count = backdrop(self.streets), next(counts)
            drawn: Iterable[int] = ()
            if self.accessories:
                drawn = random.choice(self.accessories, ACCESSORIES_PER_STREET, p=self.odds / self.odds.sum())
            yield STREET, collages.street(street, people[:count], self._cut_outs(drawn), random)
            people = people[count:]
        drawn = random.choice(len(self.shots), min(len(self.shots), HOMES_PER_SHARD), replace=False)
        for piece in self._cut_outs(drawn):
            yield HOME, collages.home(backdrop(self.homes), piece, random)

    def _person(self, pair: int, shot: Floats) -> Piece | None:
        """The worn photo with the product's mask, or None if the detector does not find the product."""
        picture = load_photo(self.pairs[pair][1]).picture
        (output,) = self.detector.run([as_pixels(picture)], [PRODUCT_SHOT], [NOT_LOCATED])
        detections = self.detector.interpret(output)
        found = (
            list(choose_garments(detections, self.detector.thresholds[0]).values()) or detections.garments[:1]
        )
        tagged = self.tagger.heads["category"].probabilities(shot)
        category, indices = product_among(found, tagged, worn=bool(detections.wearers))
        if not indices:
            return None
        masks = paint_masks(found, detections.window, picture.size).cpu().numpy()
        if (garment := np.asarray(masks[indices].any(0))).sum() <= 40:
            return None
        pixels = np.asarray(picture)
        opacity = collages.person_opacity(pixels, np.asarray(masks.any(0)))
        return Piece(pixels, opacity, _opaque(garment), category, pair, 0, shot)

    def _cut_outs(self, indices: Iterable[int]) -> list[Piece]:
        pieces = []
        for index in indices:
            path, category, shop = self.shots[index]
            picture = load_photo(path).picture
            picture.thumbnail((240, 340))
            if outline := product_outline(np.asarray(picture), category):
                left, top, right, bottom = box = mask_box(outline[0])
                pixels, mask = np.asarray(picture.crop(box)), _opaque(outline[0][top:bottom, left:right])
                pieces.append(Piece(pixels, mask, mask, category, -1 - index, shop, self._vector(path)))
        return pieces

    def _vector(self, path: Path) -> Floats:
        return np.asarray(self.encoder.embed([load_photo(path).picture])[0])


def product_among(found: Sequence[Detection], tagged: dict[str, float], worn: bool) -> tuple[str, list[int]]:
    """The product's category and its indices in `found`, given the category probabilities of its shot."""
    likeliest = max(tagged, key=tagged.__getitem__)
    by_group: dict[str, float] = {}
    for name, chance in tagged.items():
        by_group[_group(name)] = by_group.get(_group(name), 0) + chance
    agreements = [
        sum(
            p * (tagged.get(name, 0) + by_group.get(_group(name), 0)) for name, p in one.probabilities.items()
        )
        for one in found
    ]
    if max(agreements, default=0) <= MIN_AGREEMENT:
        # The second photo of a pair of shoes is often another product shot, which the detector misnames.
        return likeliest, [] if worn and len(found) > 1 else list(range(len(found)))
    best = int(np.argmax(agreements))
    category = found[best].category if _group(found[best].category) == _group(likeliest) else likeliest
    pair = [index for index, one in enumerate(found) if one.category == category]
    return category, pair if category in PAIRED else [best]


def _group(category: str) -> str:
    """Its slot; but a hat is not taken for a belt, so each accessory is a group of its own."""
    return category if slot_of(category) == "accessory" else slot_of(category)


def _catalogue_shots(file: Path, shop: int) -> list[CatalogueShot]:
    """A varied choice, and all the shoes and bags, since the pairs show hardly any of those being worn."""
    products = read_catalogue(file).products
    ranked = varied_products(products, len(products))
    kept = {
        position: CatalogueShot(Path(product.images[0]), product.category or "", shop)
        for rank, (position, product) in enumerate(ranked)
        if rank < PRODUCTS_PER_CATALOGUE or product.category in ("shoe", "bag")
    }
    return [kept[position] for position in sorted(kept)]


def _is_worn_accessory(category: str) -> bool:
    """Whether it is small, and the detector finds it on people, which it does not for jewellery."""
    return category in FASHIONPEDIA_GARMENTS and slot_of(category) in ("shoes", "bag", "accessory")


def _photos_in(source: Path) -> list[Path]:
    if source.is_dir():
        photos = find_photos([source])
    else:
        rows = read_table(source, ["image"]).rows
        photos = [source.parent / row.cells["image"] for row in rows if "image" in row.cells]
    if not photos:
        raise InputError(f"{source} has no photos")
    return photos


def _opaque(mask: Mask) -> collages.Bytes:
    return mask.astype(np.uint8) * np.uint8(255)


def _filled(mask: Floats) -> Floats:
    left, top, right, bottom = mask_box(mask > 0.5)
    filled = mask.copy()
    filled[top:bottom, left:right] = 1
    return filled
