"""A photo's metadata, however odd: reads what fgkg needs of it, and mends a file whose pixels are whole."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from datetime import datetime

from PIL import ExifTags, Image

_JPEG, _PNG = b"\xff\xd8", b"\x89PNG\r\n\x1a\n"
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_JPEG_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]..", re.DOTALL)
_JPEG_COLOR_SEGMENT = re.compile(rb"(?s)\xff(\xe0..JFIF.{10}|\xe2..ICC_PROFILE\0...|\xee..Adobe.{7})")
_PNG_PROFILE = re.compile(rb"iCCP[^\0]+\0\0")


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation, or 1 where it cannot be read. Does not decode the pixels."""
    try:
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        number = value[0] if isinstance(value, bytes) else int(value)
    except Exception:  # Pillow raises many kinds for damaged metadata
        return 1
    return number if 1 <= number <= 8 else 1


def date_of(image: Image.Image) -> str | None:
    """When the photo was taken by the camera's clock, in ISO 8601; None where that cannot be read."""
    try:
        written = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(written.strip("\0 ")[:19], "%Y:%m:%d %H:%M:%S").isoformat()
    except Exception:
        return None


def without_metadata(content: bytes) -> bytes:
    """A JPEG, PNG or WebP file with only its pixels, colour profile and orientation."""
    if content.startswith(_JPEG):
        return _JPEG + b"".join(map(_plain_jpeg_segment, _jpeg_segments(content)))
    if content.startswith(_PNG):
        return _PNG + b"".join(chunk for chunk in _png_chunks(content) if _png_needs(chunk))
    if content[8:12] == b"WEBP":
        chunks = b"".join(_webp_chunks(content))
        return b"RIFF" + struct.pack("<I", len(chunks) + 4) + b"WEBP" + chunks
    return content


def completions(content: bytes) -> list[bytes]:
    """The file, or for a JPEG without an end marker, two copies that go on with different filler.

    Those decode to the same pixels only if the decoder needed none of the filler, so nothing was cut off.
    """
    *_, scans = _jpeg_segments(content) if content.startswith(_JPEG) else [b""]
    if not scans.startswith(_START_OF_SCAN) or _END_OF_IMAGE in scans:
        return [content]
    headers = [scans[found.end() + 2 : found.end() + 14] for found in re.finditer(_START_OF_SCAN, scans)]
    if sum(map(_final_coefficients, headers)) < 64 * len(Image.open(io.BytesIO(content)).getbands()):
        return [content]
    # Pillow decodes a file of several scans only once it meets the end marker.
    end = _END_OF_IMAGE if len(headers) > 1 else b""
    return [content.removesuffix(b"\xff") + filler * 64 + end for filler in (b"\x00", b"\xb5")]


def _final_coefficients(scan_header: bytes) -> int:
    """How many of a block's coefficients this scan brings to full precision, summed over its channels."""
    channels = scan_header[0]
    first, last, approximation = scan_header[1 + 2 * channels :][:3]
    return 0 if approximation & 0x0F else channels * (last - first + 1)


def _jpeg_segments(content: bytes) -> Iterator[bytes]:
    """Each segment before the first scan, and then all the rest of the file."""
    position = 0
    while (found := _JPEG_SEGMENT.search(content, position)) and not found[0].startswith(_START_OF_SCAN):
        position = found.start() + 2 + max(2, int.from_bytes(found[0][2:]))
        yield content[found.start() : position]
    yield content[found.start() :] if found else b""


def _plain_jpeg_segment(segment: bytes) -> bytes:
    if segment.startswith(b"Exif\0\0", 4):
        holder, exif = Image.Image(), Image.Exif()
        holder.info["exif"] = segment[4:]
        exif[ExifTags.Base.Orientation] = orientation_of(holder)
        return b"\xff\xe1" + struct.pack(">H", len(exif.tobytes()) + 2) + exif.tobytes()
    is_metadata = segment[:2] >= b"\xff\xe0"
    return b"" if is_metadata and not _JPEG_COLOR_SEGMENT.match(segment) else segment


def _png_chunks(content: bytes) -> Iterator[bytes]:
    position = len(_PNG)
    while (end := position + 12 + int.from_bytes(content[position : position + 4])) <= len(content):
        yield content[position:end]
        position = end


def _png_needs(chunk: bytes) -> bool:
    if chunk[4:8] == b"eXIf" or _PNG_PROFILE.match(chunk, 4):
        return zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
    return chunk[4:8] in (b"IHDR", b"PLTE", b"tRNS", b"IDAT")


def _webp_chunks(content: bytes) -> Iterator[bytes]:
    """The chunks that are whole. Metadata comes last, so it is what a cut takes first."""
    position = 12
    while position + 8 <= len(content):
        size = int.from_bytes(content[position + 4 : position + 8], "little")
        if position + 8 + size > len(content):
            return
        yield content[position : position + 8 + size] + bytes(size % 2)
        position += 8 + size + size % 2
