"""Compares ways to embed a worn garment: `python benchmarks/embedding.py CCP_FOLDER`.

Each garment of CCP's validation photos is cut out by its true mask, and named zero-shot.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from fgkg.domain.ontology import slot_of
from fgkg.sources.ccp import CCP_NAMES, Ccp
from fgkg.sources.photos import load_photo
from fgkg.training.detector_data import mask_box
from fgkg.vision.crops import garment_crop
from fgkg.vision.encoder import ImageEncoder, TextEncoder, build_image_network, square_pixels


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ccp", type=Path)
    parser.add_argument("--photos", type=int, default=30)
    arguments = parser.parse_args()
    ccp, encoder, network = Ccp(arguments.ccp), ImageEncoder("cpu"), build_image_network().eval()
    names = sorted(
        {names[0] for names in CCP_NAMES.values() if slot_of(names[0]) not in ("accessory", "shoes")}
    )
    sentences = TextEncoder("cpu").embed([f"a photo of {name}." for name in names])
    right = defaultdict(list)
    for photo in ccp.names("validation")[: arguments.photos]:
        picture, labels = load_photo(ccp.photo(photo)).picture, ccp.label_map(photo)
        tokens = network.tokens(torch.tensor(square_pixels(picture))[None])
        for index in np.unique(labels):
            truth, mask = CCP_NAMES.get(ccp.labels[index], ("",)), labels == index
            if truth[0] not in names:
                continue
            covered = np.asarray(
                Image.fromarray(mask).convert("F").resize((14, 14), Image.Resampling.BOX)
            ).ravel()
            crops = [garment_crop(picture, mask_box(mask), shown) for shown in (mask, None)]
            faded, plain = encoder.embed(crops)
            pooled = network.tower.head(tokens[:, covered >= covered.max() / 2])[0].numpy()
            for way, vector in {"crop, the rest faded": faded, "plain crop": plain, "pooled": pooled}.items():
                right[way].append(names[(sentences @ vector).argmax()] in truth)
    for way, outcomes in right.items():
        print(f"{way:22} {np.mean(outcomes):.1%} of {len(outcomes)} garments named right")


if __name__ == "__main__":
    main()
