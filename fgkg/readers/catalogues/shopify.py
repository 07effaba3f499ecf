"""Shopify's export, where later rows leave blank what the first says, to rows that are complete."""

import re
from collections.abc import Collection

from fgkg.domain.errors import InputError
from fgkg.domain.synonyms import color_in
from fgkg.readers.catalogues.profiles import Profile
from fgkg.readers.tables import Row, Table, column_key

# Each pair is the older dialect's name, then the newer one's.
_GALLERY = ("image_src", "product_image_url")
_VARIANT_PHOTO = ("variant_image", "variant_image_url")
_QUANTITY = ("variant_inventory_qty", "inventory_quantity")
_TRACKER = ("variant_inventory_tracker", "inventory_tracker")
_POLICY = ("variant_inventory_policy", "continue_selling_when_out_of_stock")
_PHOTO_COLUMNS = {*_GALLERY, *_VARIANT_PHOTO, "image_position", "image_alt_text"}
_NEVER_SHARED = re.compile(r"option\d_value|.*sku|.*barcodes?|.*inventory_q.*|.*tracker|.*compare_at.*")
_OPTION = re.compile(r"option\d_")
_COLOR_OPTION = re.compile(r"colou?r|couleur|farbe|kleur|färg|farve|kolor|^(cor|shade|wash)$")
_SIZE_OPTION = re.compile(r"size|taille|grösse|talla|taglia|maat|storlek|tamanho")
_PATTERN_OPTION = re.compile("pattern|print")


def variant_rows(table: Table, profile: Profile) -> Table:
    """Adds `variant_color`, `variant_size`, `variant_pattern`, `variant_in_stock` and `photos`."""
    by_handle: dict[str, list[Row]] = {}
    for row in table.rows:
        by_handle.setdefault(_first(row.cells, profile.columns["group"]), []).append(row)
    rows = by_handle.pop("", [])  # the reader reports these
    for handle, handle_rows in by_handle.items():
        keys = {key for row in handle_rows for key in row.cells}
        if "option1_value" in keys and "option1_name" not in keys:
            cause = f"the first row of {handle!r}, which names its options, is missing"
            table.problems.append(InputError(f"{handle_rows[0].place}: {cause}"))
        elif len(keys) == 1:
            rows += handle_rows[:1]  # a stray note, which the reader reports
        else:
            rows += _variants(handle_rows, profile.columns["group"], table.columns)
    added = {
        "variant_color": ("option1_value", "option2_value", "option3_value"),
        "variant_size": ("option1_value",),
        "variant_pattern": ("option1_value",),
        "variant_in_stock": (*_QUANTITY, *_TRACKER, "status"),
        "photos": (*_GALLERY, *_VARIANT_PHOTO),
    }
    used = {*_PHOTO_COLUMNS, *_QUANTITY, *_TRACKER, *_POLICY}
    columns = {key: name for key, name in table.columns.items() if key not in used and not _OPTION.match(key)}
    for key, sources in added.items():
        if names := [table.columns[source] for source in sources if source in table.columns]:
            columns[key] = ", ".join(names)
    return Table(columns, rows, table.problems)


def _first(cells: dict[str, str], keys: Collection[str]) -> str:
    return next((cells[key] for key in keys if key in cells), "")


def _variants(rows: list[Row], handle_keys: list[str], columns: Collection[str]) -> list[Row]:
    # A sorted sheet may no longer have the row with the title first.
    head = next((row for row in rows if "title" in row.cells), rows[0])
    shared = {
        key: value
        for key, value in head.cells.items()
        if key not in _PHOTO_COLUMNS and not _NEVER_SHARED.fullmatch(key)
    }
    kinds, variants = _option_kinds(head, rows), []
    for row in rows:
        if row is head or row.cells.keys() - _PHOTO_COLUMNS - set(handle_keys):
            cells = shared | row.cells
            options = {kind: "/".join(filter(None, map(cells.get, keys))) for kind, keys in kinds.items()}
            options = {kind: value for kind, value in options.items() if value}
            variants.append(Row(row.place, cells | options | _stock(cells, columns)))
    if any("variant_color" in row.cells for row in variants):
        # Some tools repeat the title on the rows that only add a photo.
        variants = [
            row for row in variants if any(key.endswith("_value") and _OPTION.match(key) for key in row.cells)
        ]
    photos = _photos_by_color(rows, variants)
    for row in variants:
        if own := photos[_color(row)]:
            row.cells["photos"] = "\n".join(own)
    return variants


def _color(row: Row) -> str:
    return column_key(f"{row.cells.get('variant_color', '')} {row.cells.get('variant_pattern', '')}")


def _option_kinds(head: Row, rows: list[Row]) -> dict[str, list[str]]:
    """The columns of the colour, the size and the pattern. A frame and its lenses have a colour each."""
    kinds = {"variant_color": _COLOR_OPTION, "variant_size": _SIZE_OPTION, "variant_pattern": _PATTERN_OPTION}
    found: dict[str, list[str]] = {}
    for number in "123":
        name, key = head.cells.get(f"option{number}_name", "").casefold(), f"option{number}_value"
        values = {row.cells[key][:100] for row in rows if key in row.cells}
        if kind := next((kind for kind, pattern in kinds.items() if pattern.search(name)), None):
            found.setdefault(kind, []).append(key)
        elif values and all(map(color_in, values)):  # such as "Style" or "Metal"
            found.setdefault("variant_color", []).append(key)
    return found


def _stock(cells: dict[str, str], columns: Collection[str]) -> dict[str, str]:
    """Whether a customer can buy it."""
    if cells.get("status", "").lower() in ("draft", "archived"):
        return {"variant_in_stock": "false"}
    untracked = any(key in columns for key in _TRACKER) and not _first(cells, _TRACKER)
    if untracked or _first(cells, _POLICY).lower() in ("continue", "true"):
        return {"variant_in_stock": "true"}
    return {"variant_in_stock": quantity} if (quantity := _first(cells, _QUANTITY)) else {}


def _photos_by_color(rows: list[Row], variants: list[Row]) -> dict[str, list[str]]:
    """Each colour's photos, out of the one gallery that the export has for all of them.

    A photo goes to the colour that has it as its variant image, or that its alt text names, or else to the
    colour of the photo before it. A colour that this leaves with none gets those that no other has claimed.
    """

    def position(row: Row) -> int:
        given = row.cells.get("image_position", "")
        return int(given) if given.isdecimal() and len(given) < 9 else 10**9

    gallery = {
        photo: f"_{column_key(row.cells.get('image_alt_text', ''))}_"
        for row in sorted(rows, key=position)
        if (photo := _first(row.cells, _GALLERY))
    }
    photos: dict[str, list[str]] = {_color(row): [] for row in variants}
    claims: dict[str, str] = {}
    for row in variants:
        if photo := _first(row.cells, _VARIANT_PHOTO):
            photos[_color(row)].append(photo)
            claims[photo] = _color(row)
    for photo, alt_text in gallery.items():
        if named := [color for color in photos if color and f"_{color}_" in alt_text]:
            claims.setdefault(photo, max(named, key=len))
    owner = next((claims[photo] for photo in gallery if photo in claims), next(iter(claims.values()), None))
    for photo in gallery:
        owner = claims.get(photo, owner)
        if owner is not None:
            photos[owner].append(photo)
    unclaimed = [photo for photo in gallery if photo not in claims]
    return {color: list(dict.fromkeys(own or unclaimed)) for color, own in photos.items()}
