"""Fits co-parsing's unary and neighbour terms to pixel labels."""

from collections.abc import Collection

import cv2
import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import nn

from fgkg.coparsing.appearance import feature_extractor, with_positions
from fgkg.coparsing.model import BACKGROUND, CoparsingModel, Floats, LabelMap
from fgkg.coparsing.settings import Features
from fgkg.coparsing.superpixels import person_box
from fgkg.datasets.ccp import Ccp
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.readers.photos import load_photo
from fgkg.vision.training import optimise

LOCATION_GRID = (32, 12)
HIDDEN = 192
EPOCHS = 8
BATCH = 512


def _shares_on_grid(label_map: LabelMap, count: int, rows: int, columns: int) -> Floats:
    """The share of each grid cell that each label covers: [rows, columns, count]."""
    shares = np.zeros((rows, columns, count), np.float32)
    for label in np.unique(label_map):
        mask = (label_map == label).astype(np.float32)
        shares[..., label] = cv2.resize(mask, (columns, rows), interpolation=cv2.INTER_AREA)
    return shares


def train_coparsing(
    ccp: Ccp, features: Features, without: Collection[str], limit: int | None, device: str, report: Report
) -> CoparsingModel:
    """Photos that show any label of `without` are left out whole, so the model never sees such a garment."""
    if unknown := sorted(set(without) - set(ccp.labels[1:])):
        raise InputError(f"{ccp.folder} has no label {', '.join(unknown)}")
    kept = [at for at, label in enumerate(ccp.labels) if label not in without]
    renumber = np.full(256, 255, np.uint8)
    renumber[kept] = np.arange(len(kept))
    extract = feature_extractor(features, device)
    names = ccp.names("train")
    label_maps, inputs, targets = [], [], []
    for name in names:
        label_map = renumber[ccp.label_map(name)[::2, ::2]]
        if label_map.max() < len(kept) and label_map.any():
            cells = with_positions(extract(load_photo(ccp.photo(name)).picture))
            label_maps.append(label_map)
            inputs.append(cells.reshape(-1, cells.shape[-1]))
            targets.append(_shares_on_grid(label_map, len(kept), *cells.shape[:2]).reshape(-1, len(kept)))
            report("reading photos", len(label_maps), limit or len(names))
        if len(label_maps) == limit:
            break
    if not label_maps:
        raise InputError(f"{ccp.folder} has no training photo left to learn from")
    return CoparsingModel(
        [BACKGROUND, *(ccp.labels[at] for at in kept[1:])],
        *_label_statistics(label_maps, len(kept)),
        features,
        *_fit_classifier(np.concatenate(inputs), np.concatenate(targets), report),
    )


def _label_statistics(label_maps: list[LabelMap], count: int) -> tuple[Floats, Floats, Floats]:
    """Each label's usual area and location, and how often each two touch."""
    areas = np.array(
        [np.bincount(one.ravel(), minlength=count) / np.count_nonzero(one) for one in label_maps]
    )
    usual = np.array([np.median(column[column > 0]) if column.any() else 0.03 for column in areas.T])
    density = np.zeros((*LOCATION_GRID, count))
    touching = np.zeros((count, count))
    for label_map in label_maps:
        (x1, y1), (x2, y2) = (person_box(label_map > 0) * label_map.shape[::-1]).round().astype(int)
        shares = _shares_on_grid(label_map[y1:y2, x1:x2], count, *LOCATION_GRID)
        density += (shares + shares[:, ::-1]) / 2 / shares.mean((0, 1)).clip(min=1e-9)
        touches = np.zeros((count, count), bool)
        touches[label_map[:-2], label_map[2:]] = touches[label_map[:, :-2], label_map[:, 2:]] = True
        touching += touches | touches.T
    present = (areas > 0).astype(float)
    # Additive smoothing, so that the location of a rare label is not over-confident.
    smooth = (gaussian_filter(density, (1, 1, 0)) + 1) / (present.sum(0) + 1)
    locations = np.log(0.95 * smooth + 0.05).transpose(2, 0, 1)
    adjoining = (touching + 0.5) / (present.T @ present + 1)
    return usual.astype(np.float32), locations.astype(np.float32), adjoining.astype(np.float32)


def _fit_classifier(inputs: Floats, targets: Floats, report: Report) -> tuple[Floats, Floats]:
    torch.manual_seed(0)
    first, last = nn.Linear(inputs.shape[1], HIDDEN), nn.Linear(HIDDEN, targets.shape[1])
    network = nn.Sequential(first, nn.ReLU(), nn.Dropout(0.2), last)
    cells, shares = torch.from_numpy(inputs), torch.from_numpy(targets)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(cells)).split(BATCH)]
    losses = ({"cells": nn.functional.cross_entropy(network(cells[one]), shares[one])} for one in batches)
    optimiser = torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.05)
    for done, _ in optimise(losses, [optimiser], range(len(batches)), max_norm=5.0):
        report("training", done, len(batches))
    hidden, output = (torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in (first, last))
    return hidden, output
