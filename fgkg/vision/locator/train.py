"""Trains the locator on the detector's training photos, on collages of them, and on photos without labels."""

import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.readers.photos import find_photos, load_photo
from fgkg.vision.detector.looks import WHOLE
from fgkg.vision.detector.model import Detector
from fgkg.vision.detector.training.batches import Batch, Batches, Canvas
from fgkg.vision.detector.training.loss import with_drawn_classes
from fgkg.vision.detector.training.samples import WEARER, Target, TrainingSet
from fgkg.vision.encoder.siglip import GRID, WIDTH
from fgkg.vision.locator.model import NOT_LOCATED
from fgkg.vision.locator.network import LocatorNetwork, box_cells, features_of
from fgkg.vision.pixels import as_pixels
from fgkg.vision.reader import SceneReader
from fgkg.vision.training import Losses, optimise
from fgkg.weights.files import new_weights_path

log = logging.getLogger(__name__)
BATCH = 16
COLLAGE_SHAPES = ((448, 308), (364, 504), (308, 560), (392, 392))
PHOTOS_PER_COLLAGE = 6
Example = tuple[Image.Image, Canvas]
"""A picture, and a canvas of its size that holds its targets."""


def train_locator(
    data: TrainingSet,
    photos: Sequence[AnyPath],
    unworn: Sequence[AnyPath],
    out: Path,
    epochs: int,
    vision: SceneReader,
) -> Path:
    """Returns `out`. The detector says where the people are in `photos`; `unworn` photos show nobody."""
    if not isinstance(detector := vision.detector, Detector):
        raise InputError("the locator learns from one of fgkg's own detectors")
    batches = Batches(data.samples, data.garments, data.parts, BATCH, seed=0)
    # Beside the output, because the system's temporary folder is often held in memory.
    with tempfile.TemporaryDirectory(dir=new_weights_path(out).parent) as folder:
        file, vectors, rows = Path(folder) / "features", [], []
        with file.open("wb") as stream:
            for picture, canvas in examples(batches, find_photos(photos), find_photos(unworn), detector):
                (encoded,) = vision.encoder.encode([picture])
                features_of(encoded).half().cpu().numpy().tofile(stream)
                vectors.append(encoded.vector)
                rows.append(targets_of(canvas, batches))
        features = np.memmap(file, np.float16, "r").reshape(len(rows), GRID**2, 2 * WIDTH)
        network = LocatorNetwork([*data.garments, *data.parts])
        fit_locator(network, features, torch.tensor(np.stack(vectors)), rows, epochs).save(out)
    return out


def examples(
    batches: Batches, unlabelled: Sequence[Path], unworn: Sequence[Path], detector: Detector
) -> Iterator[Example]:
    random = np.random.default_rng(0)

    def labelled(size_wh: tuple[int, int], targets: Sequence[Target], names: frozenset[str]) -> Canvas:
        canvas = Canvas(*size_wh[::-1], random)
        canvas.targets, canvas.labelled = list(targets), names
        return canvas

    for sample in batches.samples:
        if sample.kind != "background":
            yield load_photo(sample.path).picture, labelled(sample.size_wh, sample.targets, sample.labelled)
    for number in range(len(batches.samples) // PHOTOS_PER_COLLAGE):
        canvas = batches.scene(Canvas(*COLLAGE_SHAPES[number % len(COLLAGE_SHAPES)], random))
        yield Image.fromarray(canvas.pixels), canvas
    for path in unlabelled:
        picture = load_photo(path).picture
        (output,) = detector.run([as_pixels(picture)], [WHOLE], [NOT_LOCATED])
        boxes = output.wearers * np.tile(picture.size, 2)
        wearers = [Target(tuple(box), (WEARER,)) for box in boxes]
        yield picture, labelled(picture.size, wearers, frozenset({WEARER}))
    for picture in (load_photo(path).picture for path in unworn):
        yield picture, labelled(picture.size, [], frozenset({WEARER}))


def targets_of(canvas: Canvas, batches: Batches) -> Batch:
    """With boxes in shares of the picture, and without pixels or masks."""
    row, nothing = Batch(*map(torch.from_numpy, batches.arrays(canvas))), torch.empty(0)
    boxes = row.boxes / torch.tensor([canvas.width, canvas.height] * 2)
    return row._replace(boxes=boxes, pixels=nothing, instances=nothing, parsing=nothing)


def fit_locator(
    network: LocatorNetwork, features: np.ndarray, vectors: Tensor, rows: Sequence[Batch], epochs: int
) -> LocatorNetwork:
    torch.manual_seed(0)
    typical = torch.tensor(features[:: math.ceil(len(rows) / 200)]).float().flatten(0, 1)
    network.mean[:], network.deviation[:] = typical.mean(0), typical.std(0)
    size = min(BATCH, len(rows))
    order = torch.cat([torch.randperm(len(rows)) for _ in range(epochs)])
    steps = order[: len(order) // size * size].view(-1, size).tolist()

    def losses(chosen: list[int]) -> Losses:
        batch = Batch(*default_collate([rows[index] for index in chosen]))
        tokens, cells = torch.from_numpy(features[chosen]), box_cells(batch.boxes)
        if torch.rand(()) < 0.5:
            tokens, cells = tokens.unflatten(1, (GRID, GRID)).flip(2).flatten(1, 2), cells.flip(-1)
        return locator_losses(network(tokens.float(), vectors[chosen]).flatten(2), cells.flatten(2), batch)

    optimiser = torch.optim.AdamW(network.train().parameters(), 2e-3, weight_decay=0.1, fused=True)
    for done, last in optimise(map(losses, steps), [optimiser], range(len(steps)), max_norm=1.0):
        if done % 200 == 0:
            log.info("step %d of %d: %.3f", done, len(steps), sum(one.item() for one in last.values()))
    return network.eval()


def locator_losses(logits: Tensor, cells: Tensor, batch: Batch) -> Losses:
    """`logits` are [batch, classes, cells], and `cells` is the share of each that each target covers."""
    batch = with_drawn_classes(batch, cells @ logits.detach().sigmoid().mT)
    is_class = batch.classes[..., None] == torch.arange(logits.shape[1])
    # A watch covers a tenth of a cell, and must still mark it.
    marks = cells / cells.amax(2, keepdim=True).clamp(min=1e-3)
    wanted = (is_class.float().mT @ marks).clamp(max=1)
    counted = batch.labelled[..., None] & ((batch.tolerated.float().mT @ cells == 0) | (wanted > 0))
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * counted
    return {"categories": errors[:, :-1].sum(1).mean(), "wearers": 2 * errors[:, -1].mean()}
