"""Image files, as people have them, to upright sRGB photos."""

import base64
import hashlib
import io
import os
import re
import stat
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, UnidentifiedImageError

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.readers.photo_repair import completions, date_of, orientation_of, without_metadata

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif", ".tif", ".tiff"}
    | {".bmp", ".gif"}
)
MAX_BYTES = 300_000_000
MAX_PIXELS = 160_000_000
MIN_REDUCED_SIDE = 1000
"""A large photo is reduced by a whole factor, which is quick, as far as leaves its longer side this long."""
MIN_SHOWN_SIDE = 1440
"""The same for a picture that a person will see, such as a cut-out."""
MAX_HASH_DIFFERENCE = 4
"""Of 255, in any one cell of two `picture_hash` values. docs/photos.md has the measurement."""

# Named, so that a file cannot choose one of Pillow's other readers, some of which run programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. ImageOps.exif_transpose also rewrites the other tags, and fails on an odd one."""
_SRGB = ImageCms.createProfile("sRGB")

pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


def find_photos(paths: Iterable[AnyPath]) -> list[Path]:
    """The named files and the photos under the named folders: absolute, in order, each path once."""
    found: dict[Path, None] = {}
    for given in paths:
        path = Path(given).expanduser().resolve()
        if not path.exists():
            raise InputError(f"{given}: no such file or folder")
        found.update(dict.fromkeys(_walk(path, {path}) if path.is_dir() else [path]))
    return list(found)


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            # Synology drives keep their thumbnails in @eaDir.
            shown = (entry for entry in listing if not entry.name.startswith(".") and entry.name != "@eaDir")
            entries = sorted((entry.name, entry.is_dir()) for entry in shown)
    except OSError as error:
        # Passing over it would make `--sync` take its photos for deleted.
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error
    for name, is_folder in entries:
        path = folder / name
        if not is_folder:
            if path.suffix.lower() in PHOTO_SUFFIXES:
                yield path
        elif (real := path.resolve()) not in visited:
            visited.add(real)
            yield from _walk(path, visited)


def locate_photo(folder: Path, written: str) -> Path:
    """The photo that a file in `folder` names, as Windows or a Mac would find it.

    Backslashes, letter case and the way an accent is stored do not matter. Of an absolute path on such a
    machine, the longest ending that `folder` holds counts. If no file or several match, this is the path as
    written.
    """
    written = written.replace("\\", "/")
    plain = Path(os.path.normpath(folder / written))
    if os.path.exists(plain):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return plain
    base = next((above for above in (folder, *folder.parents) if plain.is_relative_to(above)), plain)
    searches = [(base, plain.relative_to(base).parts)]
    if re.match(r"[A-Za-z]:/|/Users/|/Volumes/", written):
        parts = tuple(written.split("/"))
        searches += [(folder, parts[start:]) for start in range(1, len(parts))]
    for start, names in searches:
        matches = [start]
        for name in map(folded_name, names):
            matches = [above / entry for above in matches for entry in _entries(above).get(name, ())]
        if matches:
            return matches[0] if len(matches) == 1 else plain
    return plain


def folded_name(name: str) -> str:
    """The same for all spellings of a file's name that Windows or a Mac takes for one."""
    return unicodedata.normalize("NFC", name).casefold()


def _entries(folder: Path) -> dict[str, list[str]]:
    try:
        return _cached_entries(folder, folder.stat().st_mtime_ns)
    except OSError, ValueError:
        return {}


@lru_cache(maxsize=256)
def _cached_entries(folder: Path, modified: int) -> dict[str, list[str]]:
    """The names in a folder, by their `folded_name`. A change of `modified` lists it again."""
    entries = defaultdict(list)
    for path in folder.iterdir():
        entries[folded_name(path.name)].append(path.name)
    return entries


def picture_hash(picture: Image.Image) -> str:
    """A signature for `same_picture`, of 288 characters: lightness on a 12 x 12 grid, and colour on 6 x 6."""
    small = picture.convert("RGB").resize((12, 12), Image.Resampling.BILINEAR, reducing_gap=16)
    lightness, *colors = small.convert("YCbCr").split()
    cells = lightness.tobytes() + b"".join(plane.reduce(2).tobytes() for plane in colors)
    return base64.b64encode(cells).decode()


def same_picture(first: str, second: str) -> bool:
    """Whether two `picture_hash` values are of one picture, at most recompressed or resized."""
    cells = zip(base64.b64decode(first), base64.b64decode(second), strict=True)
    return all(abs(one - other) <= MAX_HASH_DIFFERENCE for one, other in cells)


def read_photo_bytes(path: AnyPath) -> bytes:
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a regular file")
        if status.st_size > MAX_BYTES:
            raise InputError(f"{path}: {status.st_size / 1e6:.0f} MB; the limit is {MAX_BYTES / 1e6:.0f} MB")
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error


def photo_id(path: AnyPath) -> str:
    """The id that `load_photo` would give, without decoding."""
    return hashlib.sha256(read_photo_bytes(path)).hexdigest()


def load_photo(path: AnyPath, min_side: int = MIN_REDUCED_SIDE) -> Photo:
    """Raises InputError with the path and the cause. Safe to call from several threads."""
    return decode_photo(read_photo_bytes(path), str(Path(path).absolute()), min_side)


def open_image(content: bytes, name: str) -> Image.Image:
    """Reads the header only, and refuses what is no image or is over the limit."""
    if not content:
        raise InputError(f"{name}: the file is empty")
    over_limit = f"the limit is {MAX_PIXELS // 10**6} megapixels"
    try:
        try:
            image = _open(content)
        except OSError, ValueError:
            image = _open(without_metadata(content))
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not a JPEG, PNG, WebP, HEIC, AVIF or TIFF image, or truncated") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: too large; {over_limit}") from error
    except Exception as error:  # decoders raise many kinds for damaged files
        raise InputError(f"{name}: truncated or damaged ({error})") from error
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"{name}: {image.width} x {image.height} pixels is too large; {over_limit}")
    return image


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def photo_frame(path: Path) -> tuple[int, int, int]:
    """The upright photo's width and height, and its EXIF orientation, from the header alone."""
    with suppress(Exception):  # reading the whole file then repairs it, or names the cause
        if path.is_file():
            with Image.open(path, formats=_FORMATS) as image:
                return _frame(image)
    return _frame(open_image(read_photo_bytes(path), str(path)))


def _frame(image: Image.Image) -> tuple[int, int, int]:
    orientation = orientation_of(image)
    sideways = orientation >= 5 and image.format != "TIFF"  # Pillow turns a TIFF itself
    return (image.height, image.width, orientation) if sideways else (*image.size, orientation)


def decode_photo(content: bytes, path: str, min_side: int = MIN_REDUCED_SIDE) -> Photo:
    image = open_image(content, path)
    try:
        width, height, picture = _decode(image, min_side)
    except Exception as error:  # decoders raise many kinds for damaged files
        if not (repaired := _decode_repaired(content, min_side)):
            raise InputError(f"{path}: truncated or damaged ({' '.join(str(error).split())})") from error
        width, height, picture = repaired
    return Photo(hashlib.sha256(content).hexdigest(), path, width, height, picture, date_of(image))


def _decode_repaired(content: bytes, min_side: int) -> tuple[int, int, Image.Image] | None:
    with suppress(Exception):
        first, *others = (
            _decode(open_image(one, ""), min_side) for one in completions(without_metadata(content))
        )
        if all(other == first for other in others):
            return first
    return None


def _decode(image: Image.Image, min_side: int) -> tuple[int, int, Image.Image]:
    """The full upright width and height, and the picture at the working size."""
    width, height = image.size
    if (scale := min_side / max(width, height)) < 1:
        image.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
    image.load()
    if (orientation := orientation_of(image)) in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    picture = _as_srgb(image)
    if (factor := max(picture.size) // min_side) > 1:
        picture = picture.reduce(factor)
    picture.info = {}
    return (height, width, picture) if orientation >= 5 else (width, height, picture)


def _as_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _as_eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if image.mode not in ("RGB", "L", "CMYK", "LAB"):
        image = image.convert("RGB")
    picture = (_through_profile(image, profile) if profile else image).convert("RGB")
    if alpha is None:
        return picture
    return Image.composite(picture, Image.new("RGB", picture.size, "white"), alpha)


def _as_eight_bits(grey: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys to white."""
    values = np.asarray(grey, np.float32)
    white = next((limit for limit in (1, 255) if values.max() <= limit and grey.mode == "F"), 65535)
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


def _through_profile(image: Image.Image, content: bytes) -> Image.Image:
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(content))
        if (profile.profile.profile_description or "").startswith("sRGB"):
            return image
        return ImageCms.profileToProfile(image, profile, _SRGB, outputMode="RGB") or image
    except ImageCms.PyCMSError, OSError:
        # Viewers, too, ignore a profile that is damaged or is for another colour space.
        return image
