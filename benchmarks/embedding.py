"""How well worn garments' vectors match product shots, on street photos that are unlike the training pairs.

python benchmarks/embedding.py ccp hm/train.csv

For each true mask of CCP's validation photos: has the nearest product shot the garment's category, and its
colour as named from its pixels? `crop` embeds the garment's box, and `pooled` is its stored vector, which is
told the category. The last two columns put the photo in a frame of nine times its area: with the photo's one
pass, and with a second.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image

from fgkg.cli.output import print_rows
from fgkg.datasets.ccp import CCP_NAMES, Ccp
from fgkg.domain.ontology import COLORS, slot_of
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.photos import load_photo
from fgkg.vision.masks import mask_box
from fgkg.vision.pixels import as_pixels
from fgkg.vision.pooling.regions import square_masks
from fgkg.vision.product_shots import varied_products
from fgkg.vision.reader import SceneReader
from fgkg.vision.shades import find_shades

WAYS = ("crop", "pooled", "far, one pass", "far, two passes")


def vectors_each_way(
    reader: SceneReader, picture: Image.Image, masks: np.ndarray, categories: list[str]
) -> Iterator[np.ndarray]:
    yield reader.encoder.embed([picture.crop(mask_box(mask)) for mask in masks])
    yield reader.pooler.outfit_vectors(*reader.encoder.encode([picture]), torch.tensor(masks), categories)
    margins = [(picture.height,) * 2, (picture.width,) * 2]
    wide = Image.fromarray(np.pad(np.asarray(picture), [*margins, (0, 0)], mode="edge"))
    (encoded,), far = reader.encoder.encode([wide]), torch.tensor(np.pad(masks, [(0, 0), *margins]))
    yield reader.pooler.pool(encoded, square_masks(far), categories).cpu().numpy()
    yield reader.pooler.outfit_vectors(encoded, far, categories)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("catalogue", type=click.Path(exists=True, path_type=Path))
def main(folder: Path, catalogue: Path) -> None:
    reader, ccp, right = SceneReader(), Ccp(folder), defaultdict(list)
    products = [product for _, product in varied_products(read_catalogue(catalogue).products, 2000)]
    shots = np.concatenate([reader.encoder.embed([load_photo(one.images[0]).picture]) for one in products])
    for photo in ccp.names("validation"):
        picture, labels = load_photo(ccp.photo(photo)).picture, ccp.label_map(photo)
        names = {
            index: CCP_NAMES[ccp.labels[index]]
            for index in np.unique(labels)
            if ccp.labels[index] in CCP_NAMES
        }
        masks = np.stack([labels == index for index in names])
        ways = np.stack(list(vectors_each_way(reader, picture, masks, [one[0] for one in names.values()])), 1)
        clusters = find_shades(as_pixels(picture), torch.tensor(masks))
        for shades, accepted, vectors in zip(clusters, names.values(), ways, strict=True):
            color = reader.tagger.colors.name(shades, np.zeros(len(COLORS), np.float32))[0][0].name
            nearest = [products[place] for place in (shots @ vectors.T).argmax(0)]
            kind = slot if (slot := slot_of(accepted[0])) in ("shoes", "bag", "accessory") else "clothes"
            right[kind, "category"].append([one.category in accepted for one in nearest])
            right[kind, "colour"].append([one.color_name == color for one in nearest])
    print_rows(
        {"garments": kind, "same": measure, "count": len(outcomes)}
        | dict(zip(WAYS, np.mean(outcomes, 0).round(2).tolist(), strict=True))
        for (kind, measure), outcomes in sorted(right.items())
    )


if __name__ == "__main__":
    main()
