"""The detector: DINOv2-small under dense heads for garments, parts and dressed people.

Every location at strides 7 and 14 predicts class scores and a box for each of the three kinds, so a
sleeve, its jacket and their wearer never compete for a location. A garment's mask is a weighted sum
of shared prototypes, as in YOLACT (Bolya et al. 2019).
A second stage then refines the best garments and parts.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.vision.detector.ownership import FEATURES, OwnershipModel, jittered
from fgkg.vision.detector.refiner import Proposals, Refiner, propose
from fgkg.vision.runtime.dino import PATCH, WIDTH, Dino, normalise
from fgkg.weights.files import read_weights, unpack_into

PROTOTYPES = 24
PARSING_LABELS = 59
LOCATIONS = (240, 360, 120)
"""How many locations of each kind (garment, part, wearer) enter non-maximum suppression."""
PROPOSALS = (40, 60)
"""How many garments and parts the second stage refines."""
MAX_WEARERS = 12


class DenseOutput(NamedTuple):
    points: Tensor
    """[locations, 2]"""
    logits: Tensor
    """[batch, locations, garment classes + part classes + 1 for a wearer]"""
    boxes: Tensor
    """[batch, locations, 3 kinds, 4]"""
    features: Tensor
    """[batch, locations, FEATURES + PROTOTYPES]: for the ownership model, then the mask's weights."""
    prototypes: Tensor
    """[batch, PROTOTYPES, height / 3.5, width / 3.5]"""
    parsing: Tensor
    """CCP's labels, at the prototypes' size."""
    patches: Tensor
    """The backbone's last map."""
    coarse: Tensor
    middle: Tensor
    """The heads' own maps, at strides 14 and 7."""


class ChannelNorm(nn.LayerNorm):
    """Normalises each location alone, so that nothing depends on a picture's size or its batch."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, dilation * ((size - 1) // 2), dilation)
    nn.init.kaiming_normal_(layer.weight, a=1.0)
    return nn.Sequential(layer, ChannelNorm(outputs), nn.ReLU())


def enlarged(x: Tensor, times: int) -> Tensor:
    return functional.interpolate(x, scale_factor=times, mode="bilinear")


class DenseHeads(nn.Module):
    """The class head (`naming`) and the box head (`placing`) at one stride."""

    def __init__(self, width: int, unit: int, classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.naming = nn.Sequential(convolution(width, 12 * unit), nn.Conv2d(12 * unit, classes, 1))
        self.placing = nn.Sequential(
            convolution(width, 8 * unit),
            convolution(8 * unit, 12 * unit, 1),
            nn.Conv2d(12 * unit, 12 + FEATURES + PROTOTYPES, 1),
        )
        self.usual_reach = nn.Buffer(torch.tensor([3.0, 2.0, 10.0])[:, None] * stride, persistent=False)
        nn.init.constant_(self.get_parameter("naming.1.bias"), -4.6)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rows, columns = (torch.arange(side, device=x.device) for side in x.shape[2:])
        points = (
            torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1) + 0.5
        ) * self.stride
        placed = self.placing(x).flatten(2).mT.float()
        reach = placed[..., :12].unflatten(-1, (3, 4)).clamp(max=5).exp() * self.usual_reach
        boxes = torch.cat([points[:, None] - reach[..., :2], points[:, None] + reach[..., 2:]], -1)
        return points, self.naming(x).flatten(2).mT.float(), boxes, placed[..., 12:]


class DetectorNetwork(nn.Module):
    """The heads' widths are multiples of `unit`."""

    def __init__(
        self, garments: Sequence[str], parts: Sequence[str], unit: int = 12, drop_rate: float = 0.0
    ) -> None:
        super().__init__()
        self.garments, self.parts, self.unit = tuple(garments), tuple(parts), unit
        self.class_counts = [len(garments), len(parts), 1]
        coarse, middle, fine = 20 * unit, 8 * unit, 2 * unit
        self.backbone = Dino((6, 9, 12), drop_rate)
        # The backbone's channels differ too much in mean and deviation to learn from as they are.
        self.map_mean = nn.Buffer(torch.zeros(3 * WIDTH, 1, 1))
        self.map_deviation = nn.Buffer(torch.ones(3 * WIDTH, 1, 1))
        self.fuse = nn.Sequential(nn.Conv2d(3 * WIDTH, coarse, 1), ChannelNorm(coarse))
        self.context = nn.ModuleList(convolution(coarse, coarse, dilation=rate) for rate in (1, 2))
        self.fine_pixels = convolution(3, fine, 4, 4)
        self.middle_pixels = convolution(fine, middle, stride=2)
        self.to_middle = nn.Sequential(nn.Conv2d(coarse, 4 * middle, 1), nn.PixelShuffle(2))
        self.middle = convolution(middle, middle)
        self.to_fine = nn.Conv2d(middle, fine, 1)
        self.fine = convolution(2 * fine, 3 * unit)
        self.prototypes = nn.Conv2d(3 * unit, PROTOTYPES, 1)
        self.coarse_prototypes = nn.Conv2d(coarse, PROTOTYPES, 1)
        self.coarse_parsing = nn.Conv2d(coarse, PARSING_LABELS, 1)
        self.fine_parsing = nn.Conv2d(3 * unit, PARSING_LABELS, 1)
        classes = sum(self.class_counts)
        self.levels = nn.ModuleList(
            [DenseHeads(middle, unit, classes, PATCH // 2), DenseHeads(coarse, unit, classes, PATCH)]
        )
        self.refiner = Refiner(self.class_counts[:2], coarse, middle)
        self.ownership = OwnershipModel(len(parts), len(garments))

    def dense(self, pixels: Tensor, maps: Tensor | None = None) -> DenseOutput:
        """The first stage. `maps` are the pixels' backbone maps, if they are already computed."""
        images = normalise(pixels)
        maps = self.backbone(pixels)[0] if maps is None else maps
        coarse = self.fuse((maps - self.map_mean) / self.map_deviation)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        # Enlarged so that plain strides of 4 and 8 land on quarters and halves of a patch.
        rows, columns = coarse.shape[2:]
        fine = self.fine_pixels(functional.interpolate(images, (16 * rows, 16 * columns), mode="bilinear"))
        middle = self.to_middle(coarse) + self.middle_pixels(fine)
        middle = middle + self.middle(middle)
        fine = self.fine(torch.cat([fine, enlarged(self.to_fine(middle), 2)], 1))
        parsing = self.fine_parsing(fine) + enlarged(self.coarse_parsing(coarse), 4)
        prototypes = self.prototypes(fine) + enlarged(self.coarse_prototypes(coarse), 4)
        points, *others = zip(self.levels[0](middle), self.levels[1](coarse), strict=True)
        logits, boxes, features = (torch.cat(both, 1) for both in others)
        patches = maps[:, -WIDTH:]
        return DenseOutput(
            torch.cat(points), logits, boxes, features, prototypes, parsing, patches, coarse, middle
        )

    def second_stage(self, dense: DenseOutput) -> tuple[list[Proposals], list[Proposals]]:
        """The garments and the parts, as proposed and as refined."""
        with torch.no_grad():
            scores = dense.logits.sigmoid().split(self.class_counts, -1)
            kinds = [
                propose(dense.boxes[:, :, kind], dense.features, scores[kind], LOCATIONS[kind], kept)
                for kind, kept in enumerate(PROPOSALS)
            ]
        if self.training:
            # The first stage fits its training photos better than it will any others.
            kinds = [
                Proposals(jittered(boxes, 0.05), features, logits + 0.5 * torch.randn_like(logits))
                for boxes, features, logits in kinds
            ]
        return kinds, self.refiner(kinds, dense.coarse, dense.middle)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Per kind, rows of box, features and class scores; then the prototypes."""
        dense = self.dense(pixels)
        # Half precision is too coarse for boxes, and too narrow for the votes of unlikely locations.
        with torch.autocast("cuda", enabled=False) if pixels.is_cuda else nullcontext():
            scores = dense.logits[..., -1:].sigmoid()
            wearers = propose(dense.boxes[:, :, -1], dense.features, scores, LOCATIONS[-1], MAX_WEARERS)
            kinds = (*self.second_stage(dense)[1], wearers)
        tables = (torch.cat([boxes, features, logits.sigmoid()], -1) for boxes, features, logits in kinds)
        return (*tables, dense.prototypes)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, settings = read_weights(path, "detector")
        network = cls(settings["garments"], settings["parts"], settings["unit"])
        unpack_into(network, tensors, network.backbone.state_dict(prefix="backbone."), path)
        return network.eval()
