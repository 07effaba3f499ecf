"""Compares ways to embed a worn garment: `python benchmarks/embedding.py ccp hm/train.csv stanford`.

On CCP's validation photos, with true masks: is the nearest product shot of the garment's category, and of
its computed colour? On Stanford's training photos, with predicted masks: can a linear probe read attributes?
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

from fgkg.cli.output import print_rows
from fgkg.datasets.attribute_sets import STANFORD_CLASSES, read_stanford
from fgkg.datasets.ccp import CCP_NAMES, Ccp
from fgkg.domain.ontology import COLORS, slot_of
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.photos import load_photo
from fgkg.vision.colors import find_shades
from fgkg.vision.crops import garment_crop
from fgkg.vision.detector.model import Detector
from fgkg.vision.encoder.model import ImageEncoder, build_image_network, square_pixels
from fgkg.vision.masks import mask_box
from fgkg.vision.product_shots import varied_products
from fgkg.vision.tagger.examples import most_visible_top
from fgkg.vision.tagger.model import Tagger
from fgkg.weights import shipped

encoder, network = ImageEncoder("cpu"), build_image_network().eval()


@torch.inference_mode()
def both_ways(picture: Image.Image, regions: list[tuple[object, np.ndarray]]) -> Iterator[np.ndarray]:
    """For each box and mask: the crop's vector, and the one pooled from a pass over the whole photo."""
    tokens = network.tokens(torch.tensor(square_pixels(picture))[None])
    for box, mask in regions:
        covered = np.ravel(Image.fromarray(mask).convert("F").resize((14, 14), Image.Resampling.BOX))
        pooled = network.tower.head(tokens[:, covered >= covered.max() / 2])[0].numpy()
        yield np.stack(
            [encoder.embed([garment_crop(picture, box, mask)])[0], pooled / np.linalg.norm(pooled)]
        )


def street_to_shop(ccp: Ccp, catalogue: Path) -> Iterator[tuple[str, int, np.ndarray]]:
    products = [product for _, product in varied_products(read_catalogue(catalogue).products, 2000)]
    shots = np.concatenate([encoder.embed([load_photo(one.images[0]).picture]) for one in products])
    namer, no_hint = Tagger(shipped("attributes")).colors, np.zeros(len(COLORS), np.float32)
    right = defaultdict(list)
    for photo in ccp.names("validation")[:50]:
        picture, labels = load_photo(ccp.photo(photo)).picture, ccp.label_map(photo)
        worn = [
            (names, labels == index)
            for index in np.unique(labels)
            if (names := CCP_NAMES.get(ccp.labels[index])) and slot_of(names[0]) not in ("accessory", "shoes")
        ]
        vectors = both_ways(picture, [(mask_box(mask), mask) for _, mask in worn])
        for (names, mask), both in zip(worn, vectors, strict=True):
            color = namer.name(find_shades(np.asarray(picture), mask), no_hint)[0][0].name
            nearest = [products[place] for place in (shots @ both.T).argmax(0)]
            right["nearest product's category"].append([one.category in names for one in nearest])
            right["nearest product's colour"].append([one.color_name == color for one in nearest])
    return ((measure, len(outcomes), np.mean(outcomes, 0)) for measure, outcomes in right.items())


def probes(stanford: Path) -> Iterator[tuple[str, int, np.ndarray]]:
    detector, tagged = Detector(shipped("detector"), "cpu"), list(read_stanford(stanford, test=False))
    examples = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(tagged))[:400]:
        picture = load_photo(tagged[place].path).picture
        if top := most_visible_top(picture, detector):
            (both,) = both_ways(picture, [(top[0].box * np.tile(picture.size, 2), top[1])])
            for facet, answer in tagged[place].answers.items():
                if answer in STANFORD_CLASSES[facet]:
                    examples[facet].append((both, STANFORD_CLASSES[facet].index(answer)))
    for facet, pairs in examples.items():
        vectors, answers = map(np.array, zip(*pairs, strict=True))
        probe = LogisticRegression(C=100, max_iter=500)
        means = [cross_val_score(probe, vectors[:, way], answers, cv=KFold(5)).mean() for way in (0, 1)]
        yield facet, len(pairs), np.array(means)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ccp", "catalogue", "stanford"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    print_rows(
        {"measure": measure, "garments": count, "crop": crop, "pooled": pooled}
        for measure, count, (crop, pooled) in (
            *street_to_shop(Ccp(given.ccp), given.catalogue),
            *probes(given.stanford),
        )
    )
