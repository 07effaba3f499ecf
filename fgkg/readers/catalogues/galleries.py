"""Shares the one gallery of a design among its colourways."""

from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from fgkg.readers.tables import column_key


def share_gallery(
    gallery: Mapping[str, str], own: Mapping[str, list[str]], title: str
) -> dict[str, list[str]]:
    """Each colourway's photos, from each photo's alt text in `gallery` and the variant photos in `own`.

    A photo goes to the colourway that has it as its own, or that its alt text or file name names, or else to
    that of the photo before it. Only where nothing ties a photo to a colourway do they all share the gallery.
    """
    owners = {photo: colourway for colourway, photos in own.items() for photo in photos}
    # Every file of the "Navy Seal tee" has navy in its name.
    in_title = _named_in(title, own)
    telling = [colourway for colourway in own if colourway not in in_title]
    for photo, alt_text in gallery.items() if len(own) > 1 else ():
        file_name = unquote(photo.partition("?")[0].rpartition("/")[2])
        if named := _named_in(alt_text.replace(title, ""), own) or _named_in(file_name, telling):
            owners.setdefault(photo, max(named, key=len))
    if len(own) == 1 or not owners:
        return {colourway: list(dict.fromkeys([*photos, *gallery])) for colourway, photos in own.items()}

    shares = {colourway: list(photos) for colourway, photos in own.items()}
    # The photos before the first tied one may show a colourway that nothing is tied to.
    all_tied = all(photos or colourway in owners.values() for colourway, photos in own.items())
    owner = next((owners[photo] for photo in gallery if photo in owners), None) if all_tied else None
    for photo in gallery:
        owner = owners.get(photo, owner)
        if owner is not None:
            shares[owner].append(photo)
    return {colourway: list(dict.fromkeys(photos)) for colourway, photos in shares.items()}


def _named_in(text: str, colourways: Iterable[str]) -> list[str]:
    words = f"_{column_key(text)}_"
    return [colourway for colourway in colourways if colourway and f"_{colourway}_" in words]
