"""When a photo was taken."""

from datetime import datetime

from PIL import ExifTags

from fgkg.readers.photos import open_image, read_photo_bytes


def taken_at(path: str) -> str | None:
    """The camera's local time in ISO 8601, from the photo's EXIF. None if that is missing or unreadable."""
    try:
        with open_image(read_photo_bytes(path), path) as image:
            written = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(written.strip("\0 ")[:19], "%Y:%m:%d %H:%M:%S").isoformat()
    except Exception:  # Pillow's parsers raise many kinds on odd metadata, which must not cost the photo
        return None
