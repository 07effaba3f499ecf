"""Gives each garment of a photo the vector that its product shot would have."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fgkg.domain.geometry import box_areas
from fgkg.vision.encoder.model import Encoded, ImageEncoder, Vectors
from fgkg.vision.painting import mask_boxes, with_pairs_joined
from fgkg.vision.pixels import cropped
from fgkg.vision.pooling.network import PoolingNetwork
from fgkg.vision.pooling.regions import describe_regions, square_masks
from fgkg.vision.runtime.runner import resolve_device
from fgkg.weights import shipped

MIN_SHARE = 0.08
"""An outfit whose box covers less of the photo has too few patches, and gets an encoder pass of its own."""
MARGIN = 0.2


class GarmentPooler:
    def __init__(self, encoder: ImageEncoder, device: str = "auto") -> None:
        self.encoder, self.device = encoder, resolve_device(device)
        self.network = PoolingNetwork.load(shipped("pooling")).to(self.device)

    def outfit_vectors(self, encoded: Encoded, masks: Tensor, categories: Sequence[str]) -> Vectors:
        """A unit vector for each garment of one person. The masks cover the picture, at any resolution."""
        masks, size = with_pairs_joined(masks, categories), np.tile(masks.shape[:0:-1], 2)
        box = mask_boxes(masks.view(torch.uint8).amax(0, keepdim=True))[0].cpu().numpy()
        if box_areas(box / size).item() < MIN_SHARE:
            left, top, right, bottom = window = _window_around(box, size)
            (encoded,) = self.encoder.encode_pixels([cropped(encoded.picture, window / size)])
            masks = masks[:, top:bottom, left:right]
        return self.pool(encoded, square_masks(masks), categories).cpu().numpy()

    @torch.inference_mode()
    def pool(self, encoded: Encoded, masks: Tensor, categories: Sequence[str]) -> Tensor:
        """Unit vectors on the device, for `square_masks` of the picture that was encoded."""
        regions = describe_regions(encoded.square, encoded.early_tokens, masks.to(self.device))
        kinds = self.network.kinds(categories).to(self.device)
        return functional.normalize(self.network(encoded.tokens[None], regions, kinds))


def _window_around(box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The box with a margin, widened to the shape of a portrait photo, in whole pixels inside the picture."""
    width, height = box[2:] - box[:2]
    reach = (0.5 + MARGIN) * np.array([max(width, height / 2), max(height, width)])
    centre = (box[:2] + box[2:]) / 2
    return np.concatenate([np.floor(centre - reach), np.ceil(centre + reach)]).clip(0, size).astype(int)
