"""Where the detector looks, how often, and how the locator's opinion counts."""

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.special import logit

from fgkg.domain.geometry import box_ious
from fgkg.domain.photo import Photo
from fgkg.readers.photos import load_photo
from fgkg.vision.detector.calibration import chances, with_second_opinion
from fgkg.vision.detector.decoding import Candidates
from fgkg.vision.detector.looks import CLOSE_PATCHES, look_for
from fgkg.vision.locator.model import NOT_LOCATED, _blobs
from fgkg.vision.pixels import as_pixels

PHOTOS = ROOT / "examples" / "photos"


def picture_of(name):
    return load_photo(PHOTOS / f"{name}.jpg").picture


@pytest.fixture
def patches(client, monkeypatch):
    """The number of patches in each input that the detector gets."""
    runner, seen = client.vision.detector.runner, []
    run = runner.each
    monkeypatch.setattr(
        runner, "each", lambda inputs: seen.extend(one.numel() // 588 for one in inputs) or run(inputs)
    )
    return seen


@pytest.mark.models
@pytest.mark.parametrize(
    ("name", "most"), [("coat-over-dress", 840), ("blue-jeans", 300), ("brown-bag", 300)]
)
def test_the_detector_looks_once(client, patches, name, most):
    client.vision.read([load_photo(PHOTOS / f"{name}.jpg")])
    assert patches == [pytest.approx(most, rel=0.15)] and patches[0] <= most


@pytest.mark.models
def test_a_person_whom_the_locator_missed_gets_a_second_look(client, patches):
    nobody = NOT_LOCATED._replace(wearers=np.empty((0, 4), np.float32))
    (found,) = client.vision.detector.detect([as_pixels(picture_of("t-shirt-and-jeans"))], [nobody])
    assert len(patches) == 2 and patches[1] > 700
    assert len(found.wearers) == 1


@pytest.mark.models
@pytest.mark.parametrize("name", ["blue-jeans", "floral-dress"])
def test_a_garment_that_fills_its_product_shot_is_seen_whole(client, name):
    (roomy,) = client.vision.read([load_photo(PHOTOS / f"{name}.jpg")])
    tight = picture_of(name).crop(tuple(np.add(roomy.garments[0].box, [-8, -8, 8, 8])))
    (scene,) = client.vision.read([Photo("0" * 64, "tight.png", *tight.size, tight)])
    assert not scene.outfits
    assert box_ious(scene.garments[0].box, (0, 0, *tight.size)).item() > 0.7


def test_a_faint_map_of_people_is_nobody():
    chances = np.full((14, 14), 0.01, np.float32)
    chances[4:8, 5:7] = 0.8
    assert not len(_blobs(logit(chances)))
    chances[5, 5] = 0.99
    assert _blobs(logit(chances))[0] == pytest.approx(np.array([5, 4, 7, 8]) / 14, abs=0.02)


@pytest.mark.models
def test_a_small_person_in_a_wide_frame_is_read_up_close(client):
    person = picture_of("t-shirt-and-jeans")
    wide = ImageOps.expand(person, (2000, 500, 600, 200), person.getpixel((5, 450)))
    (scene,) = client.vision.read([Photo("0" * 64, "wide.png", *wide.size, wide)])
    assert {"top", "pants"} <= {garment.category for garment in scene.garments}
    assert all(2000 < garment.box[0] < garment.box[2] < 2600 for garment in scene.garments)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 4000), st.integers(1, 4000), st.floats(0, 0.98), st.floats(0, 0.98), st.floats(0.01, 1))
def test_a_window_holds_the_wearer_and_its_input_stays_small(width, height, left, top, side):
    wearer = np.float32([left, top, left + side, top + side]).clip(0, 1)
    look = look_for(wearer[None], picture := as_pixels(Image.new("RGB", (width, height))))
    assert (look.window[:2] <= wearer[:2] + 1e-3).all() and (look.window[2:] >= wearer[2:] - 1e-3).all()
    rows, columns, _ = look.pixels(picture).shape
    assert 100 <= rows * columns / 14**2 <= 1.1 * CLOSE_PATCHES


def test_the_locator_settles_a_close_call_but_not_for_a_class_that_it_lacks():
    scores = np.float32([[0.5, 0.4, 0.1], [0.4, 0.1, 0.5]])
    found = Candidates(np.zeros((2, 4)), np.zeros((2, 0)), scores, np.zeros((2, 5)))
    joined = with_second_opinion(found, logit(np.float32([[0.2, 0.9, np.nan]] * 2)))
    assert joined.scores.argmax(1).tolist() == [1, 2]
    assert joined.scores[1] == pytest.approx(scores[1])
    # A released detector's calibration has no weight for the locator.
    released = {"weights": [1, 0, 0, 0, 0], "bias": 0}
    assert chances(joined, ["jacket", "coat", "haori"], released) == pytest.approx([0.4, 0.5], abs=0.01)
