"""The detector's losses. Locations are assigned to targets as in TOOD (Feng et al. 2021)."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss

from fgkg.vision.detector.network import DenseOutput, DetectorNetwork
from fgkg.vision.detector.ownership import FEATURES, Regions, coverage, jittered
from fgkg.vision.detector.refiner import Proposals
from fgkg.vision.detector.training.batches import MAX_TARGETS, Batch
from fgkg.vision.detector.training.samples import UNLABELLED
from fgkg.vision.training import Losses

LOCATIONS_PER_TARGET = 10
KIND_WEIGHTS = (1.0, 0.8, 0.3)


class Assignment(NamedTuple):
    locations: Tensor
    """[batch, targets, LOCATIONS_PER_TARGET], best first."""
    quality: Tensor
    """The score that each should learn: 0 where it is not assigned after all."""


def centrality(points: Tensor, boxes: Tensor) -> Tensor:
    """[batch, targets, locations]: 1 at a box's centre, 0 outside. Thin boxes are widened."""
    centre = (boxes[..., :2] + boxes[..., 2:]) / 2
    reach = ((boxes[..., 2:] - boxes[..., :2]) / 2).clamp(min=5)
    across, down = ((points[:, axis] - centre[..., axis, None]) / reach[..., axis, None] for axis in (0, 1))
    return (1 - across.square()).relu() * (1 - down.square()).relu()


@torch.no_grad()
def assign(scores: Tensor, predicted: Tensor, boxes: Tensor, central: Tensor) -> Assignment:
    """`scores` and `central` are [batch, targets, locations]."""
    ious = box_iou(boxes, predicted)
    fitness, locations = ((scores + 0.02).sqrt() * (ious + 0.01).pow(3) * central).topk(LOCATIONS_PER_TARGET)
    chosen_ious = ious.gather(2, locations) * (fitness > 0)
    # A location that several targets want goes to the one that it fits best.
    flat = locations.flatten(1)
    best = torch.zeros_like(ious[:, 0]).scatter_reduce(1, flat, chosen_ious.flatten(1), "amax")
    fitness = fitness * (chosen_ious >= best.gather(1, flat).view_as(locations))
    share = fitness / fitness.amax(-1, keepdim=True).clamp(min=1e-30)
    return Assignment(locations, share.sqrt() * (0.3 + 0.7 * chosen_ious.amax(-1, keepdim=True)))


def gather_at(values: Tensor, locations: Tensor) -> Tensor:
    """values [batch, locations, d] at locations [batch, ...]: [batch, ..., d]."""
    rows = torch.arange(len(values), device=values.device).view(-1, *[1] * (locations.ndim - 1))
    return values[rows, locations]


def without_padding(batch: Batch) -> tuple[Batch, list[slice]]:
    """Drops the targets' slots that no picture uses, and gives the range of those left for each kind."""
    used = (batch.classes >= 0).any(0) | batch.tolerated.any(2).any(0)
    used[[0, MAX_TARGETS[0], -MAX_TARGETS[-1]]] = True
    ends = used.cumsum(0)[torch.tensor(MAX_TARGETS).cumsum(0) - 1].tolist()
    kept = {name: getattr(batch, name)[:, used] for name in ("boxes", "classes", "tolerated", "instance")}
    return batch._replace(**kept), [slice(*bounds) for bounds in pairwise([0, *ends])]


def with_drawn_classes(batch: Batch, scores: Tensor) -> Batch:
    """Gives each coarse target one of its classes, drawn by the network's `scores` in its box.

    On average that teaches the group, and leaves the choice within it to the finely labelled photos.
    """
    coarse = batch.tolerated.gather(2, batch.classes.clamp(min=0)[..., None]) & (
        batch.classes[..., None] >= 0
    )
    drawn = ((scores + 1e-6) * batch.tolerated / torch.empty_like(scores).exponential_()).argmax(-1)
    return batch._replace(
        classes=drawn.where(coarse[..., 0], batch.classes), tolerated=batch.tolerated & ~coarse
    )


def detector_losses(network: DetectorNetwork, dense: DenseOutput, batch: Batch) -> Losses:
    batch, slots = without_padding(batch)
    central = centrality(dense.points, batch.boxes)
    scores = dense.logits.detach().sigmoid().mT
    batch = with_drawn_classes(batch, central @ scores.mT.pow(1.5))
    present, classes = batch.classes >= 0, batch.classes.clamp(min=0)
    wanted = torch.zeros_like(dense.logits)
    assignments, box_loss, class_weights = [], dense.logits.new_zeros(()), []
    for kind, slot in enumerate(slots):
        boxes, predicted = batch.boxes[:, slot], dense.boxes[:, :, kind]
        allowed = central[:, slot] * present[:, slot, None]
        assigned = assign(gather_at(scores, classes[:, slot]), predicted.detach(), boxes, allowed)
        cells = assigned.locations * wanted.shape[-1] + classes[:, slot, None]
        wanted.view(len(wanted), -1).scatter_reduce_(1, cells.flatten(1), assigned.quality.flatten(1), "amax")
        weight = KIND_WEIGHTS[kind] / assigned.quality.sum().clamp(min=2 * len(wanted))
        giou_loss = generalized_box_iou_loss(gather_at(predicted, assigned.locations), boxes[:, :, None])
        box_loss = box_loss + (giou_loss * assigned.quality).sum() * weight
        class_weights.append(weight.expand(network.class_counts[kind]))
        assignments.append(assigned)

    tolerated = central.mT @ batch.tolerated.float() > 0
    counted = (batch.labelled[:, None] & ~tolerated) | (wanted > 0)
    errors = functional.binary_cross_entropy_with_logits(dense.logits, wanted, reduction="none")
    # The quality focal loss (Li et al. 2020), which torchvision lacks: easy locations count for little.
    errors = errors * (dense.logits.sigmoid() - wanted).square()
    garments, parts = (
        Regions(batch.boxes[:, slot], (classes[:, slot] - offset).clamp(min=0), features[..., :FEATURES])
        for slot, offset, assigned in zip(slots, (0, network.class_counts[0]), assignments, strict=False)
        for features in [gather_at(dense.features, assigned.locations[..., 0])]
    )
    second = [
        refinement_losses(proposed, refined, batch, slot, slice(start, start + refined.logits.shape[-1]))
        for proposed, refined, slot, start in zip(
            *network.second_stage(dense), slots, (0, network.class_counts[0]), strict=False
        )
    ]
    return {
        "class": 2 * ((errors * counted).sum((0, 1)) * torch.cat(class_weights)).sum(),
        "box": 2 * box_loss,
        "second class": 0.3 * (second[0][0] + second[1][0]),
        "second box": second[0][1] + second[1][1],
        "mask": mask_loss(dense, batch, assignments[0], slots[0]),
        "owner": 0.3 * ownership_loss(network, parts, garments, present[:, slots[1]], present[:, slots[0]]),
        "parsing": parsing_loss(dense.parsing, batch.parsing),
    }


def refinement_losses(
    proposed: Proposals, refined: Proposals, batch: Batch, slot: slice, names: slice
) -> tuple[Tensor, Tensor]:
    """The class loss, with one proposal per target so that duplicates score low, and the box loss."""
    boxes, present = batch.boxes[:, slot], batch.classes[:, slot, None] >= 0
    classes = (batch.classes[:, slot] - names.start).clamp(min=0)
    with torch.no_grad():
        ious = box_iou(boxes, refined.boxes) * present
        fitness = (
            (gather_at(refined.logits.sigmoid().mT, classes) + 0.01).sqrt() * ious.square() * (ious > 0.3)
        )
        # A proposal that fits two targets, as a box around both shoes may, serves the better one.
        fitness = fitness * (fitness >= fitness.amax(1, keepdim=True))
        fit, taken = fitness.max(-1)
        quality = ((ious.gather(2, taken[..., None])[..., 0] - 0.3) / 0.35).clamp(0, 1) * (fit > 0)
        wanted = torch.zeros_like(refined.logits)
        wanted.view(len(wanted), -1).scatter_reduce_(1, taken * wanted.shape[-1] + classes, quality, "amax")
        inside = coverage(refined.boxes[:, :, None], boxes[:, None]) > 0.6
        tolerated = inside.float() @ batch.tolerated[:, slot, names].float() > 0
        counted = (batch.labelled[:, None, names] & ~tolerated) | (wanted > 0)
        near = box_iou(boxes, proposed.boxes) * present
        pull = near * (near > 0.25) * gather_at(proposed.logits.sigmoid().mT, classes).sqrt()
        pull, nearest = pull.max(1)
    errors = functional.binary_cross_entropy_with_logits(refined.logits, wanted, reduction="none")
    giou_loss = generalized_box_iou_loss(refined.boxes, gather_at(boxes, nearest))
    return (errors * counted).sum() / present.sum().clamp(min=2 * len(wanted)), masked_mean(giou_loss, pull)


def parsing_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy on a random quarter of the pixels, which teaches as much as all of them."""
    row, column = torch.randint(2, (2,)).tolist()
    labels = labels[:, row::2, column::2]
    known = labels != UNLABELLED
    chosen = logits.permute(0, 2, 3, 1)[:, row::2, column::2][known].float()
    errors = functional.cross_entropy(chosen, labels[known].long(), reduction="none")
    # Background is most pixels, and the easiest.
    return masked_mean(errors, torch.where(labels[known] == 0, 0.4, 1.0))


def mask_loss(dense: DenseOutput, batch: Batch, assigned: Assignment, slot: slice) -> Tensor:
    """Per pixel where there is a mask; else the mask must just reach each side of its box (BoxInst)."""
    pick = (assigned.quality * torch.rand_like(assigned.quality)).argmax(-1, keepdim=True)
    weights = gather_at(dense.features, assigned.locations.gather(2, pick)[..., 0])[..., FEATURES:]
    logits = torch.einsum("bnp,bphw->bnhw", weights, dense.prototypes.float())
    boxes = batch.boxes[:, slot] / 3.5
    margin = 0.15 * (boxes[..., 2:] - boxes[..., :2]) + 2
    spans, near = [], []
    for axis, size in ((1, logits.shape[2]), (0, logits.shape[3])):
        centres = torch.arange(size, device=logits.device) + 0.5
        distance = torch.maximum(boxes[..., axis, None] - centres, centres - boxes[..., axis + 2, None])
        spans.append((distance < 0).float())
        near.append(distance < margin[..., axis, None])
    region = near[0][..., None] & near[1][..., None, :]
    instance = batch.instance[:, slot]
    truth = (batch.instances[:, None] == instance[..., None, None]).float()
    chances = logits.sigmoid() * region
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") * region
    mean_errors = errors.sum((2, 3)) / region.sum((2, 3)).clamp(min=1)
    per_pixel = mean_errors + dice(chances.flatten(2), truth.flatten(2))
    per_side = dice(chances.amax(3), spans[0]) + dice(chances.amax(2), spans[1])
    present, masked = batch.classes[:, slot] >= 0, instance > 0
    return masked_mean(per_pixel, present & masked) + 0.2 * masked_mean(per_side, present & ~masked)


def ownership_loss(
    network: DetectorNetwork, parts: Regions, garments: Regions, part_present: Tensor, garment_present: Tensor
) -> Tensor:
    """Any garment that covers over 0.9 of a part is a right answer."""
    owners = (coverage(parts.boxes[:, :, None], garments.boxes[:, None]) > 0.9) & garment_present[:, None]
    # The model will see predicted boxes, which are never exact.
    parts, garments = (one._replace(boxes=jittered(one.boxes, 0.04)) for one in (parts, garments))
    logits = network.ownership(parts, garments).masked_fill(~garment_present[:, None], -1e4)
    errors = -logits.log_softmax(-1).masked_fill(~owners, -1e4).logsumexp(-1)
    return masked_mean(errors, part_present & owners.any(-1))


def dice(chances: Tensor, truth: Tensor) -> Tensor:
    return 1 - (2 * (chances * truth).sum(-1) + 1) / (chances.square().sum(-1) + truth.sum(-1) + 1)


def masked_mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
