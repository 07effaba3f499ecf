"""Gives each garment of a photo the vector that its product shot would have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from fgkg.domain.geometry import box_areas
from fgkg.domain.ontology import PAIRED
from fgkg.vision.encoder.model import Encoded, ImageEncoder, Vectors
from fgkg.vision.masks import Mask, mask_box
from fgkg.vision.pooling.network import PoolingNetwork
from fgkg.vision.pooling.regions import describe_regions, square_masks
from fgkg.vision.runtime.runner import resolve_device
from fgkg.weights import shipped

MIN_SHARE = 0.08
"""An outfit whose box covers less of the photo has too few patches, and gets an encoder pass of its own."""
MARGIN = 0.2


class MaskedGarment(NamedTuple):
    category: str
    mask: Mask
    """Over the whole picture, at any resolution."""


class GarmentPooler:
    def __init__(self, encoder: ImageEncoder, device: str = "auto") -> None:
        self.encoder, self.device = encoder, resolve_device(device)
        self.network = PoolingNetwork.load(shipped("pooling")).to(self.device)

    def outfit_vectors(
        self, picture: Image.Image, encoded: Encoded, garments: Sequence[MaskedGarment]
    ) -> Vectors:
        """A unit vector for each garment of one person. `encoded` is the whole picture's encoder pass."""
        masks = [with_other_of_pair(garment, garments) for garment in garments]
        size = np.tile(masks[0].shape[::-1], 2)
        box = np.array(mask_box(np.any(masks, axis=0)))
        if 0 < box_areas(box / size).item() < MIN_SHARE:
            left, top, right, bottom = window = _window_around(box, size)
            crop = picture.crop(tuple((window / size * np.tile(picture.size, 2)).round().tolist()))
            (encoded,) = self.encoder.encode([crop])
            masks = [mask[top:bottom, left:right] for mask in masks]
        pooled = self.pool(encoded, square_masks(masks), [garment.category for garment in garments])
        return pooled.cpu().numpy()

    @torch.inference_mode()
    def pool(self, encoded: Encoded, masks: torch.Tensor, categories: Sequence[str]) -> torch.Tensor:
        """Unit vectors on the device, for `square_masks` of the picture that was encoded."""
        pixels, early_tokens, tokens = (
            torch.from_numpy(array).to(self.device)
            for array in (encoded.pixels, encoded.early_tokens, encoded.tokens)
        )
        regions = describe_regions(pixels, early_tokens, masks.to(self.device))
        kinds = self.network.kinds(categories).to(self.device)
        return functional.normalize(self.network(tokens[None], regions, kinds))


def with_other_of_pair(garment: MaskedGarment, outfit: Sequence[MaskedGarment]) -> Mask:
    """Its mask; but two shoes or gloves are one product, so they share one mask and one vector."""
    alike = [other.mask for other in outfit if other.category == garment.category]
    return alike[0] | alike[1] if garment.category in PAIRED and len(alike) == 2 else garment.mask


def _window_around(box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The box with a margin, widened to the shape of a portrait photo, in whole pixels inside the picture."""
    width, height = box[2:] - box[:2]
    reach = (0.5 + MARGIN) * np.array([max(width, height / 2), max(height, width)])
    centre = (box[:2] + box[2:]) / 2
    return np.concatenate([np.floor(centre - reach), np.ceil(centre + reach)]).clip(0, size).astype(int)
