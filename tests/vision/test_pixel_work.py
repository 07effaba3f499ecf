"""Resizing, masks and shades: right on a CPU, and with the same shapes and types on a GPU."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from PIL import Image
from torch._subclasses.fake_tensor import FakeTensorMode

from fgkg.domain.geometry import encode_mask
from fgkg.vision.detector.detections import WHOLE_PICTURE, Detection
from fgkg.vision.detector.looks import look_for
from fgkg.vision.masks import encode_at_size
from fgkg.vision.painting import mask_boxes, paint_masks, with_pairs_joined
from fgkg.vision.pixels import as_pixels, scaled
from fgkg.vision.pooling.regions import square_masks
from fgkg.vision.shades import as_lab, find_shades, shade_tables

NOISE = np.random.default_rng(0).integers(0, 256, (90, 60, 3), np.uint8)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(28, 28), (224, 224)])
def test_resizing_gives_pillows_pixels(mode, size):
    picture = Image.fromarray(NOISE)
    theirs = np.asarray(picture.resize(size, Image.Resampling[mode.upper()]), int)
    assert np.abs(scaled(as_pixels(picture), size, mode).numpy() - theirs).max() <= 2


def test_lab_is_opencvs():
    theirs = cv2.cvtColor(NOISE.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    assert as_lab(torch.from_numpy(NOISE)).numpy() == pytest.approx(theirs, abs=0.5)


def test_a_pixel_goes_to_the_surer_garment():
    left_half = torch.tensor([9.0] * 20 + [-9] * 20).expand(20, 40)
    garments = [
        Detection(WHOLE_PICTURE, {"top": 1}, torch.ones(20, 40)),
        Detection(WHOLE_PICTURE, {"coat": 1}, left_half),
    ]
    top, coat = paint_masks(garments, WHOLE_PICTURE, (80, 40))
    assert coat[:, :39].all() and top[:, 41:].all()
    assert (top ^ coat).all()


def test_a_mask_keeps_to_its_box_within_the_window_and_a_hidden_garment_keeps_some_of_its_own():
    window = np.array([0.5, 0, 1, 1])
    coat = Detection(np.array([0.6, 0.2, 0.8, 0.6]), {"coat": 1}, torch.full((100, 50), 8.0))
    top = Detection(np.array([0.65, 0.3, 0.75, 0.5]), {"top": 1}, torch.ones(100, 50))
    boxes = mask_boxes(paint_masks([coat, top], window, (200, 200)))
    assert boxes.numpy() == pytest.approx(np.array([[116, 32, 164, 128], [128, 56, 152, 104]]), abs=2)


def test_only_a_pair_shares_its_masks():
    masks = torch.eye(4, dtype=torch.bool)[:, None]
    joined = with_pairs_joined(masks, ["shoe", "bag", "shoe", "bag"])
    assert joined[:, 0].int().tolist() == [[1, 0, 1, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]
    assert masks.sum() == 4


def test_folds_are_one_shade_stripes_are_two_and_the_background_is_none():
    pixels = np.full((100, 200, 3), (0, 255, 0), np.uint8)
    masks = torch.zeros(2, 100, 200, dtype=torch.bool)
    masks[0, 10:90, 10:90] = masks[1, 10:90, 110:190] = True
    pixels[10:90, 10:90] = pixels[10:90, 110:190] = np.linspace(0.8, 1, 80)[:, None, None] * [222, 200, 170]
    pixels[10:90:4, 110:190] = (20, 20, 90)
    for step in (1, 2):
        folded, striped = find_shades(torch.from_numpy(pixels), masks[:, ::step, ::step])
        assert [shade.share for shade in folded] == [1]
        assert [shade.share for shade in striped] == pytest.approx([0.75, 0.25], abs=0.05)


def test_a_thin_strap_has_its_own_colour_and_an_empty_mask_has_some():
    pixels, masks = torch.full((200, 200, 3), 255, dtype=torch.uint8), torch.zeros(2, 200, 200).bool()
    masks[0] = torch.ones(200, 200).triu().tril(2).bool()
    pixels[masks[0]] = 0
    (strap,), (nothing,) = find_shades(pixels, masks)
    assert (strap.lab[0], strap.share, nothing.lab[0]) == pytest.approx((0, 1, 100), abs=0.1)


@settings(derandomize=True, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=7)), integers(0, 20), integers(0, 20))
def test_a_mask_is_encoded_at_full_size_as_its_enlarged_bitmap_would_be(mask, wider, higher):
    height, width = mask.shape[0] + higher, mask.shape[1] + wider
    rows, columns = (
        (2 * np.arange(big) + 1) * small // (2 * big)
        for small, big in zip(mask.shape, (height, width), strict=True)
    )
    assert encode_at_size(mask, (width, height)) == encode_mask(mask[np.ix_(rows, columns)])


def pixel_work(device):
    pixels = as_pixels(Image.fromarray(NOISE), device)
    look = look_for(np.array([[0.3, 0.2, 0.7, 0.9]]), pixels)
    logits = torch.ones(3, 48, 24, device=device)
    names = ["coat", "shoe", "shoe"]
    found = [Detection(WHOLE_PICTURE, {name: 1}, one) for name, one in zip(names, logits, strict=True)]
    masks = with_pairs_joined(paint_masks(found, look.window, (60, 90)), names)
    return look.pixels(pixels), masks, mask_boxes(masks), square_masks(masks), shade_tables(pixels, masks)


def test_the_pixel_work_stays_on_a_gpu():
    with FakeTensorMode(allow_non_fake_inputs=True):
        on_gpu = [(one.device.type, one.shape, one.dtype) for one in pixel_work("cuda")]
    assert on_gpu == [("cuda", one.shape, one.dtype) for one in pixel_work("cpu")]
