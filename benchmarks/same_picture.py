"""How often `same_picture` takes a changed photo for the same one.

    python benchmarks/same_picture.py FOLDER --photos 300

Other colourways are the neighbouring files whose names differ only in their last three characters.
"""

import argparse
import io
import random
from collections import defaultdict
from collections.abc import Callable
from itertools import combinations, pairwise
from pathlib import Path

from PIL import Image, ImageOps

from fgkg.readers.photos import find_photos, load_photo, picture_hash, same_picture


def resaved(picture: Image.Image, kind: str, quality: int, scale: float = 1) -> Image.Image:
    content = io.BytesIO()
    ImageOps.scale(picture, scale).save(content, kind, quality=quality)
    return Image.open(content)


def cropped(picture: Image.Image, share: float) -> Image.Image:
    return ImageOps.crop(picture, tuple(round(side * share / 2) for side in picture.size * 2))


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "JPEG, quality 75": lambda picture: resaved(picture, "JPEG", 75),
    "JPEG, quality 30": lambda picture: resaved(picture, "JPEG", 30),
    "WebP, quality 60": lambda picture: resaved(picture, "WEBP", 60),
    "half size, JPEG 60": lambda picture: resaved(picture, "JPEG", 60, 0.5),
    "double size, JPEG 85": lambda picture: resaved(picture, "JPEG", 85, 2),
    "mirrored": ImageOps.mirror,
    "5% cropped": lambda picture: cropped(picture, 0.05),
    "20% cropped": lambda picture: cropped(picture, 0.2),
}


def measure(paths: list[Path], count: int) -> dict[str, list[bool]]:
    results, hashes = defaultdict(list), []
    for path in random.Random(0).sample(paths, min(count, len(paths))):
        picture = load_photo(path).picture
        hashes.append(picture_hash(picture))
        for name, change in CHANGES.items():
            results[name].append(same_picture(hashes[-1], picture_hash(change(picture))))
    results["another product"] = [same_picture(*pair) for pair in combinations(hashes, 2)]
    for pair in [pair for pair in pairwise(paths) if pair[0].stem[:-3] == pair[1].stem[:-3]][:count]:
        first, second = (picture_hash(load_photo(path).picture) for path in pair)
        results["another colourway"].append(same_picture(first, second))
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=300)
    options = parser.parse_args()
    print("| change | taken for the same |\n| --- | --- |")
    for name, same in measure(find_photos([options.folder]), options.photos).items():
        print(f"| {name} | {sum(same)} of {len(same)} |")
