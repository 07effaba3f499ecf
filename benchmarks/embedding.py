"""Compares ways to embed a worn garment: `python benchmarks/embedding.py CCP_FOLDER CATALOGUE`.

Each garment of CCP's validation photos is cut out by its true mask. A vector is judged by its zero-shot name,
and by the nearest of the catalogue's product shots: is that of its category, and of its computed colour?
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from fgkg.cli.output import print_rows
from fgkg.domain.ontology import COLORS, slot_of
from fgkg.sources.catalogues import read_catalogue
from fgkg.sources.ccp import CCP_NAMES, Ccp
from fgkg.sources.photos import load_photo
from fgkg.training.detector_data import mask_box
from fgkg.training.tagger_examples import varied_products
from fgkg.vision.colors import find_shades
from fgkg.vision.crops import garment_crop
from fgkg.vision.encoder import ImageEncoder, TextEncoder, build_image_network, square_pixels
from fgkg.vision.tagger import Tagger
from fgkg.weights import shipped


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ccp", type=Path)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("--photos", type=int, default=50)
    parser.add_argument("--products", type=int, default=2000)
    arguments = parser.parse_args()
    ccp, encoder, network = Ccp(arguments.ccp), ImageEncoder("cpu"), build_image_network().eval()
    namer, no_hint = Tagger(shipped("attributes")).colors, np.zeros(len(COLORS), np.float32)
    names = sorted(
        {names[0] for names in CCP_NAMES.values() if slot_of(names[0]) not in ("accessory", "shoes")}
    )
    sentences = TextEncoder("cpu").embed([f"a photo of {name}." for name in names])
    catalogue = read_catalogue(arguments.catalogue).products
    products = [product for _, product in varied_products(catalogue, arguments.products)]
    shots = np.concatenate([encoder.embed([load_photo(one.images[0]).picture]) for one in products])
    right = defaultdict(list)
    for photo in ccp.names("validation")[: arguments.photos]:
        picture, labels = load_photo(ccp.photo(photo)).picture, ccp.label_map(photo)
        tokens = network.tokens(torch.tensor(square_pixels(picture))[None])
        for index in np.unique(labels):
            truth, mask = CCP_NAMES.get(ccp.labels[index], ("",)), labels == index
            if truth[0] not in names:
                continue
            color = namer.name(find_shades(np.asarray(picture), mask), no_hint)[0][0].name
            covered = np.asarray(
                Image.fromarray(mask).convert("F").resize((14, 14), Image.Resampling.BOX)
            ).ravel()
            crops = [garment_crop(picture, mask_box(mask), shown) for shown in (mask, None)]
            faded, plain = encoder.embed(crops)
            pooled = network.tower.head(tokens[:, covered >= covered.max() / 2])[0].numpy()
            for way, vector in {"crop, the rest faded": faded, "plain crop": plain, "pooled": pooled}.items():
                named, nearest = names[(sentences @ vector).argmax()], products[(shots @ vector).argmax()]
                right[way].append([named in truth, nearest.category in truth, nearest.color_name == color])
    measures = ("zero-shot name", "nearest product's category", "its colour")
    print_rows(
        {"vector": way, "garments": len(outcomes), **dict(zip(measures, np.mean(outcomes, 0), strict=True))}
        for way, outcomes in right.items()
    )


if __name__ == "__main__":
    main()
