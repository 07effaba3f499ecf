import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fgkg import InputError
from fgkg.readers.photos import decode_photo, photo_frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8))
SIDEWAYS = struct.pack("<HHIHH", 274, 3, 1, 6, 0)
JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0, "optimize": True}]


def encoded(kind, picture=NOISE, **options):
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return content.getvalue()


def pixels(content):
    return decode_photo(content, "a").picture


def exif(*tags):
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4)


def with_segment(jpeg, marker, payload):
    return jpeg[:2] + struct.pack(">BBH", 255, marker, len(payload) + 2) + payload + jpeg[2:]


def chunk(kind, payload, damage=0):
    return (
        struct.pack(">I", len(payload))
        + kind
        + payload
        + struct.pack(">I", zlib.crc32(kind + payload) ^ damage)
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "tags",
    [
        [SIDEWAYS, struct.pack("<HHI4s", 283, 2, 4, b"300")],
        [SIDEWAYS, struct.pack("<HHI4s", 282, 1, 1, b"H"), struct.pack("<HHIHH", 296, 3, 1, 2, 0)],
        [SIDEWAYS, struct.pack("<HHII", 34665, 4, 1, 99999)],
        [struct.pack("<HHI4s", 274, 2, 2, b"6")],
        [struct.pack("<HHI4s", 274, 1, 1, b"\6")],
    ],
)
def test_odd_exif_tags_do_not_hide_the_orientation(tmp_path, kind, tags):
    (tmp_path / "a").write_bytes(content := encoded(kind, exif=exif(*tags)))
    assert pixels(content) == pixels(encoded(kind)).transpose(Image.Transpose.ROTATE_270)
    assert photo_frame(tmp_path / "a") == (40, 56, 6)


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(
        [
            (0xE0, b"JFIF"),
            (0xE1, b"Exif\0\0"),
            (0xE1, b"Exif\0\0II*\0\10\0\0\0"),
            (0xE2, b"ICC_PROFILE\0"),
            (0xE2, b"MPF\0"),
            (0xED, b"Photoshop 3.0\x008BIM"),
            (0xEE, b"Adobe"),
        ]
    ),
    st.binary(max_size=6),
)
def test_no_jpeg_metadata_changes_the_pixels(start, rest):
    whole = encoded("JPEG")
    assert pixels(with_segment(whole, start[0], start[1] + rest)) == pixels(whole)


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"pHYs", b"eXIf", b"gAMA", b"cHRM", b"sRGB"]),
    st.binary(max_size=12),
    st.integers(0, 1),
    st.sampled_from([33, -12]),
)
def test_no_png_metadata_changes_the_pixels(kind, payload, damage, position):
    whole = encoded("PNG")
    assert pixels(whole[:position] + chunk(kind, payload, damage) + whole[position:]) == pixels(whole)


def test_a_file_cut_inside_its_last_metadata_is_read():
    png, note = encoded("PNG"), Image.Exif()
    note[270] = "a long description" * 9
    assert pixels(png[:-12] + chunk(b"tEXt", b"a\0" * 50)[:-30]) == pixels(png)
    assert pixels(encoded("WEBP", exif=note)[:-30]) == pixels(encoded("WEBP"))


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_needs_no_end_marker(mode, options):
    whole = encoded("JPEG", NOISE.convert(mode), exif=exif(SIDEWAYS), **options)
    for content in (whole[:-1], whole[:-2], whole[:-2] + bytes(500)):
        assert pixels(content) == pixels(whole)


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_that_lacks_any_pixels_is_refused(options):
    whole = encoded("JPEG", **options)
    before_markers = [at for at in range(2, len(whole) - 2) if whole[at] == 255 and whole[at + 1]]
    for end in [*before_markers, *range(1, len(whole) - 4, 37), len(whole) - 6]:
        with pytest.raises(InputError, match="truncated"):
            pixels(whole[:end])


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "GIF"]), st.integers(0, 400), st.binary(max_size=4))
def test_any_damage_gives_a_picture_or_an_input_error(kind, position, noise):
    whole = encoded(kind)
    try:
        assert pixels(whole[:position] + noise + whole[position + 2 :]).mode == "RGB"
    except InputError as error:
        assert str(error).startswith("a: ")
