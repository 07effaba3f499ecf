import io
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from fgkg import InputError
from fgkg.readers import photos
from fgkg.readers.photos import find_photos, load_photo, locate_photo, photo_id, picture_hash, same_picture

TURNS = Image.Transpose
EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "photos"


def clean(width=64, height=96):
    """Four flat colours, so that any turn or flip shows."""
    colors = np.array([[(200, 30, 30), (30, 160, 60)], [(30, 60, 200), (128, 128, 128)]], np.uint8)
    return Image.fromarray(colors).resize((width, height), Image.Resampling.NEAREST)


def assert_shows(photo, expected, within=6):
    assert photo.picture.mode == "RGB"
    assert (photo.width, photo.height) == expected.size
    found, wanted = (
        np.asarray(picture.resize((2, 2), Image.Resampling.NEAREST), int)
        for picture in (photo.picture, expected.convert("RGB"))
    )
    assert abs(found - wanted).max() <= within


def saved(path, picture, **options):
    picture.save(path, **options)
    return path


def test_a_plain_jpeg_is_exactly_what_pillow_decodes(tmp_path):
    path = saved(tmp_path / "a.jpg", clean(1920, 96))
    photo = load_photo(path)
    assert photo.picture.tobytes() == Image.open(path).convert("RGB").tobytes()
    assert photo.id == photo_id(path)


@pytest.mark.parametrize("suffix", ["JPG", "png", "webp", "avif", "tiff"])
@pytest.mark.parametrize(
    ("orientation", "turn"),
    [
        (1, None),
        (2, TURNS.FLIP_LEFT_RIGHT),
        (3, TURNS.ROTATE_180),
        (6, TURNS.ROTATE_90),
        (8, TURNS.ROTATE_270),
    ],
)
def test_every_format_comes_out_upright(tmp_path, suffix, orientation, turn):
    exif = Image.Exif()
    exif[274] = orientation
    stored = clean() if turn is None else clean().transpose(turn)
    assert_shows(load_photo(saved(tmp_path / f"é 'a'.{suffix}", stored, exif=exif)), clean())


def test_a_sideways_heic_comes_out_upright():
    assert_shows(load_photo(Path(__file__).parent / "data" / "sideways.heic"), clean())


@pytest.mark.parametrize(("suffix", "height", "reduced"), [("jpg", 4200, 1050), ("png", 4500, 1125)])
def test_a_large_photo_is_scaled_down_and_keeps_its_full_size(tmp_path, suffix, height, reduced):
    exif = Image.Exif()
    exif[274] = 6
    large = clean(600, height)
    photo = load_photo(saved(tmp_path / f"a.{suffix}", large.transpose(TURNS.ROTATE_90), exif=exif))
    assert_shows(photo, large)
    assert photo.picture.height == reduced


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "png"), ("L", "jpg")])
def test_other_colour_modes(tmp_path, mode, suffix):
    picture = clean().quantize(4) if mode == "P" else clean().convert(mode)
    assert_shows(load_photo(saved(tmp_path / f"a.{suffix}", picture)), picture if mode == "L" else clean())


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_grey_is_not_clipped(tmp_path, suffix):
    grey = clean().convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert_shows(load_photo(saved(tmp_path / f"a.{suffix}", deep)), grey, within=0)


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    stored = Image.merge("RGB", clean().split()[::-1])
    assert_shows(load_photo(saved(tmp_path / "a.png", stored, icc_profile=swapped)), clean())
    assert_shows(load_photo(saved(tmp_path / "b.png", clean(), icc_profile=b"damaged")), clean())


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_a_cut_out_stands_on_white(tmp_path, mode):
    cut_out, expected = clean().convert("RGBA"), clean()
    cut_out.paste((0, 0, 0, 0), (0, 0, 32, 48))
    expected.paste("white", (0, 0, 32, 48))
    assert_shows(load_photo(saved(tmp_path / "a.png", cut_out.convert(mode))), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "tif"])
def test_a_truncated_file_is_named(tmp_path, suffix):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 64, 3), np.uint8))
    path = saved(tmp_path / f"a.{suffix}", noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*truncated"):
        load_photo(path)


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = io.BytesIO()
    clean().save(content, "BMP")
    header = content.getvalue()[:18] + struct.pack("<ii", side, side) + content.getvalue()[26:]
    with pytest.raises(InputError, match="the limit is 160 megapixels"):
        photos.decode_photo(header, "a.bmp")


def test_files_that_are_no_photos_are_named_with_the_cause(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>")
    os.mkfifo(tmp_path / "pipe.jpg")
    causes = {"empty": "empty", "page": "not a JPEG", "pipe": "not a regular file", "absent": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"{name}\.jpg: .*{cause}"):
            load_photo(tmp_path / f"{name}.jpg")


def test_a_folder_gives_its_photos_once_and_nothing_hidden(tmp_path):
    for name in ("b.JPG", "sub/a.heic", "notes.txt", "._b.JPG", ".trash/c.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert find_photos([tmp_path, tmp_path / "b.JPG"]) == [tmp_path / "b.JPG", tmp_path / "sub" / "a.heic"]


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("shots\\img_01.jpg", "Shots/IMG_01.JPG"),
        ("./SHOTS/../shots/Img_01.jpg", "Shots/IMG_01.JPG"),
        ("../OTHER/a.jpg", "../other/a.jpg"),
        ("C:\\Users\\shop\\Export\\shots\\IMG_01.jpg", "Shots/IMG_01.JPG"),
        ("/Users/shop/Desktop/Shots/IMG_01.JPG", "Shots/IMG_01.JPG"),
        ("Ch\u00e2le.jpg", "cha\u0302le.jpg"),
        ("twin.JPG", "twin.JPG"),
        ("TWIN.jpg", "TWIN.jpg"),
        ("absent/IMG_01.JPG", "absent/IMG_01.JPG"),
        ("/unmounted/Shots/IMG_01.JPG", "/unmounted/Shots/IMG_01.JPG"),
        ("a\0b/" + "c" * 300, "a\0b/" + "c" * 300),
    ],
)
def test_a_name_from_windows_or_a_mac_finds_its_photo_unless_two_match(tmp_path, written, found):
    folder = tmp_path / "shop"
    for name in ("Shots/IMG_01.JPG", "cha\u0302le.jpg", "twin.jpg", "twin.JPG", "../other/a.jpg"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert locate_photo(folder, written) == Path(os.path.normpath(folder / found))


def test_a_photo_that_arrives_later_is_found(tmp_path):
    os.utime(tmp_path, (0, 0))
    assert locate_photo(tmp_path, "a.jpg") == tmp_path / "a.jpg"
    (tmp_path / "A.JPG").touch()
    assert locate_photo(tmp_path, "a.jpg") == tmp_path / "A.JPG"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.jpg")), ids=lambda path: path.stem)
def test_a_resaved_picture_is_the_same_and_a_changed_one_is_not(tmp_path, path):
    picture = load_photo(path).picture

    def is_same(other, name="a.png", **options):
        resaved = load_photo(saved(tmp_path / name, other, **options))
        return same_picture(picture_hash(picture), picture_hash(resaved.picture))

    assert is_same(picture, "a.jpg", quality=30)
    assert is_same(picture.reduce(3), "a.webp")
    assert not is_same(ImageOps.crop(picture, 40), "a.bmp")
    assert not is_same(ImageOps.mirror(picture), "a.bmp")
    assert not is_same(picture.point([*range(256), *range(256), *(value * 0.85 for value in range(256))]))


def test_a_link_that_cannot_be_followed_is_named(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(InputError, match="loop: "):
        find_photos([tmp_path])
