"""Exports whose variants leave blank what their parent says, to rows that each describe one variant in full.

A profile's `[variants]` table says how the rows find each other and which columns hold what.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product

from fgkg.domain.errors import InputError
from fgkg.domain.synonyms import color_in
from fgkg.readers.catalogues.cells import NOT_GIVEN, is_url, parse_stock, split_list, split_photos, unguarded
from fgkg.readers.catalogues.galleries import share_gallery
from fgkg.readers.catalogues.profiles import Profile, Role, Variants
from fgkg.readers.tables import Row, Table, column_key

MAX_OPTIONS = 50
MAX_COMBINATIONS = 2_000
GROUP = "variant_group"
COLOR = "variant_color"
PATTERN = "variant_pattern"
_SIZE = "variant_size"
_STOCK = "variant_in_stock"
_PHOTOS = "photos"
_OPTION_NAMES = {
    COLOR: re.compile(r"colou?r|couleur|farbe|kleur|färg|farve|kolor|^(cor|shade|wash)$"),
    _SIZE: re.compile(r"size|taille|grösse|talla|taglia|maat|storlek|tamanho"),
    PATTERN: re.compile("pattern|print"),
}


@dataclass
class _Variant:
    row: Row
    options: dict[str, str]
    """The value of each option, by its name in lower case. A blank one stands for any of the parent's."""


@dataclass
class _Design:
    """A parent and its variants, or a product that has none."""

    parent: Row
    group: str = ""
    """The parent's id, where the variants' rows do not repeat it."""
    variants: list[_Variant] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    """The rows that hold its gallery, if the parent's is not the only one."""


def variant_rows(table: Table, profile: Profile, settings: Variants) -> Table:
    """The table with a row for each variant.

    It gains the columns `variant_group`, `variant_color`, `variant_size`, `variant_pattern`,
    `variant_in_stock` and `photos`, and `option_<name>` for any other option.
    """
    reader = _VariantReader(table, profile, settings)
    rows = [row for design in reader.designs() for row in reader.complete_rows(design)]
    return Table(reader.columns(), rows, table.problems)


def _first(cells: Mapping[str, str], keys: Iterable[str]) -> str:
    return next((cells[key] for key in keys if key in cells), "")


def _pairs(text: str) -> dict[str, str]:
    """The values in Magento's `size=M,color="Red, dark"`, or in PrestaShop's `Size:M:1,Colour:Red:2`."""
    if re.match(r"\w+=", text):
        pairs = (pair.partition("=")[::2] for pair in re.split(r",(?=\w+=)", text))
        return {name.casefold(): value.replace('"', "").strip() for name, value in pairs}
    features = (feature.split(":") for feature in text.split(","))
    return {parts[0].strip().casefold(): parts[1].strip() for parts in features if len(parts) > 1}


class _VariantReader:
    def __init__(self, table: Table, profile: Profile, settings: Variants) -> None:
        self.table, self.profile, self.settings = table, profile, settings
        self.option_keys = [
            (column_key(settings.option_name.replace("#", str(number))), key)
            for number in range(1, MAX_OPTIONS + 1)
            for value in settings.option_value
            if (key := column_key(value.replace("#", str(number)))) in table.columns
        ]
        self.quantity_keys = [key for key in settings.quantity if key in table.columns][:1]
        if not self.quantity_keys and settings.quantities_after in table.columns:
            keys = list(table.columns)
            self.quantity_keys = keys[keys.index(settings.quantities_after) + 1 :]
        self.photo_keys = {*settings.gallery, *settings.variant_photo, *settings.alt_text, *settings.position}
        self.not_inherited = self.photo_keys | {*settings.not_inherited, *profile.columns.get("sku", ())}
        if settings.parent_is_variant:
            self.not_inherited.update(self.quantity_keys)
        self.other_options: dict[str, str] = {}

    def columns(self) -> dict[str, str]:
        """The table's columns, with the new ones in the place of those that they were made from."""
        settings, names = self.settings, self.table.columns
        options = [value for _, value in self.option_keys] + settings.children + settings.attributes
        sources = {
            GROUP: settings.parent + settings.children,
            COLOR: options,
            _SIZE: options,
            PATTERN: options,
            _STOCK: self.quantity_keys,
            _PHOTOS: settings.gallery + settings.variant_photo,
        }
        used = self.photo_keys.union(*sources.values(), *self.option_keys)
        made = {key: ", ".join(names[one] for one in keys if one in names) for key, keys in sources.items()}
        kept = {key: name for key, name in names.items() if key not in used}
        return kept | {key: name for key, name in made.items() if name} | self.other_options

    def designs(self) -> Iterator[_Design]:
        if self.settings.parent:
            return self._naming_their_parent()
        return self._sharing_a_group() if self.settings.share_group else self._listed_by_their_parent()

    def _sharing_a_group(self) -> Iterator[_Design]:
        """Shopify's and Wix's way: the rows of a design repeat its handle."""
        by_group: dict[str, list[Row]] = {}
        for row in self.table.rows:
            by_group.setdefault(self._role(row, "group"), []).append(row)
        yield from map(_Design, by_group.pop("", []))  # these have no id, which is reported later
        details = {key for key, name in self.table.columns.items() if not self.profile.ignores(name)}
        details = details.union(self.quantity_keys).difference(self.photo_keys, self.profile.id_keys)
        for group, rows in by_group.items():
            # A sorted sheet may no longer have the parent first.
            parent = next((row for row in rows if self._role(row, "title")), rows[0])
            others = [row for row in rows if row is not parent or self.settings.parent_is_variant]
            variants = [_Variant(row, self._options(row, parent)) for row in others]
            # The rows without options only add a photo, although some tools repeat the title on them.
            chosen = [variant for variant in variants if any(variant.options.values())]
            if chosen and not any(name in row.cells for row in rows for name, _ in self.option_keys):
                self._report(rows[0], f"the first row of {group!r}, which names its options, is missing")
                continue
            chosen = chosen or [variant for variant in variants if variant.row.cells.keys() & details]
            any_choice = dict.fromkeys(self._options(parent, parent), "")
            yield _Design(parent, variants=chosen or [_Variant(parent, any_choice)], rows=rows)

    def _naming_their_parent(self) -> Iterator[_Design]:
        """WooCommerce's way: a variant names its parent by SKU, or as `id:12`."""
        designs, by_name, variants = [], {}, []
        for row in self.table.rows:
            if _first(row.cells, self.settings.parent):
                variants.append(row)
            else:
                designs.append(_Design(row))
                by_name[f"id:{self._role(row, 'id')}"] = by_name[self._role(row, "sku")] = designs[-1]
        for row in variants:
            name = unguarded(_first(row.cells, self.settings.parent))
            if design := by_name.get(name) or by_name.get("id:" + name.removeprefix("id:").strip()):
                design.group = self._role(design.parent, "id")
                design.variants.append(_Variant(row, self._options(row, row)))
            else:
                self._report(row, f"its parent {name[:60]!r} is not in the file")
        return iter(designs)

    def _listed_by_their_parent(self) -> Iterator[_Design]:
        """Magento's way: the parent lists its variants as `sku=A,size=S|sku=B,size=M`."""
        untranslated = {self._role(row, "id") for row in self.table.rows if not self._is_translation(row)}
        by_id: dict[str, Row] = {}
        designs = []
        for row in self.table.rows:
            name = self._role(row, "id")
            if not self._is_translation(row) or (name not in untranslated and name not in by_id):
                designs.append(_Design(row))
                by_id.setdefault(name, row)
        listed = set()
        for design in designs:
            for entry in filter(None, _first(design.parent.cells, self.settings.children).split("|")):
                options = _pairs(entry)
                name = options.get("sku", "")
                listed.add(name)
                design.group = self._role(design.parent, "id")
                row = by_id.get(name) or Row(design.parent.place, {"sku": name})
                chosen = options.keys() - {"sku", "price", "image", "default"}
                design.variants.append(_Variant(row, {key: options[key] for key in options if key in chosen}))
        return (one for one in designs if one.variants or self._role(one.parent, "id") not in listed)

    def complete_rows(self, design: _Design) -> list[Row]:
        parent = design.parent
        kinds = _option_kinds(design.variants)
        inherited = {key: cell for key, cell in parent.cells.items() if key not in self.not_inherited}
        imposed = {key: parent.cells[key] for key in self.settings.parent_decides if key in parent.cells}
        if design.group:
            imposed[GROUP] = design.group
        imposed |= {key: parent.cells[key] for key in self.profile.stock.ruling_out(parent.cells)}
        described = {} if self.settings.parent_is_variant else self._options(parent, parent)
        described |= _pairs(_first(parent.cells, self.settings.attributes))

        rows, own_photos = [], dict[str, list[str]]()
        for variant in self._with_locations_added_up(design.variants or [_Variant(parent, {})]):
            cells = inherited | variant.row.cells
            if quantity := _first(cells, self.quantity_keys):
                cells[_STOCK] = quantity
            own = _pairs(_first(variant.row.cells, self.settings.attributes))
            cells |= self._described(described | own, variant.options, kinds)
            has_own_gallery = not design.rows and variant.row is not parent
            photo_keys = self.settings.variant_photo + self.settings.gallery * has_own_gallery
            for chosen in self._choices(variant, described, kinds):
                rows.append(Row(variant.row.place, cells | chosen | imposed))
                own_photos.setdefault(_colourway(rows[-1]), []).extend(self._photos(variant.row, photo_keys))

        gallery = self._gallery(design.rows or [parent])
        shares = share_gallery(gallery, own_photos, self._role(parent, "title"))
        cell_of = {colourway: "\n".join(photos) for colourway, photos in shares.items()}
        for row in rows:
            if cell := cell_of[_colourway(row)]:
                row.cells[_PHOTOS] = cell
        return rows

    def _options(self, row: Row, naming_row: Row) -> dict[str, str]:
        """The row's value for each option, under the name that `naming_row` gives the option."""
        options: dict[str, str] = {}
        for name_key, value_key in self.option_keys:
            name = (naming_row.cells.get(name_key) or row.cells.get(name_key, "")).casefold()
            if name or value_key in row.cells:
                options[f"{name} {value_key}" if name in options else name] = row.cells.get(value_key, "")
        return options

    def _values(self, cell: str) -> list[str]:
        values = split_list(cell, self.profile.list_separator) if cell else []
        return [value.rpartition(":")[2] for value in values] if self.settings.swatches else values

    def _choices(
        self, variant: _Variant, of_parent: dict[str, str], kinds: dict[str, list[str]]
    ) -> Iterator[dict[str, str]]:
        """The colour, pattern and sizes of a variant, or of each colourway if it stands for any colour."""

        def allowed(name: str) -> list[str]:
            if value := variant.options.get(name):
                return [", ".join(self._values(value))]
            return self._values(of_parent.get(name, "")) or [""]

        values = [list(map(allowed, kinds.get(kind, ()))) for kind in (COLOR, PATTERN, _SIZE)]
        if math.prod(len(one) for kind in values for one in kind) > MAX_COMBINATIONS:
            self._report(variant.row, f"its options allow over {MAX_COMBINATIONS:,} combinations")
            return
        colors, patterns, sizes = (["/".join(filter(None, one)) for one in product(*kind)] for kind in values)
        for color, pattern in product(colors, patterns):
            cells = {COLOR: color, PATTERN: pattern, _SIZE: "\n".join(sizes)}
            yield {key: cell for key, cell in cells.items() if cell}

    def _described(
        self, attributes: dict[str, str], options: dict[str, str], kinds: dict[str, list[str]]
    ) -> dict[str, str]:
        """Cells for the attributes and options that do not tell colourways or sizes apart."""
        cells: dict[str, str] = {}
        for name, value in (attributes | {name: value for name, value in options.items() if value}).items():
            if not value or name in ("", "title") or any(name in names for names in kinds.values()):
                continue
            kind, values = _kind_named(name), self._values(value)
            if kind in (_SIZE, PATTERN) and kind not in cells:
                cells[kind] = "\n".join(values)
                continue
            is_color = kind == COLOR and "option_color" not in cells
            key = "option_color" if is_color else f"option_{column_key(name)}"
            cells[key] = ", ".join(values)
            self.other_options.setdefault(key, f"the attribute {name}")
        return cells

    def _with_locations_added_up(self, variants: list[_Variant]) -> list[_Variant]:
        """One variant for all its rows, where an export has a row or a column for each location."""
        if not self.settings.add_up_locations:
            return variants
        totals: dict[tuple[str, ...], tuple[_Variant, list[str]]] = {}
        for variant in variants:
            _, quantities = totals.setdefault(tuple(variant.options.values()), (variant, []))
            quantities += filter(None, map(variant.row.cells.get, self.quantity_keys))
        for variant, quantities in totals.values():
            if quantities:
                variant.row.cells[self.quantity_keys[0]] = _total(quantities)
        return [variant for variant, _ in totals.values()]

    def _gallery(self, rows: list[Row]) -> dict[str, str]:
        def position(row: Row) -> int:
            given = _first(row.cells, self.settings.position)
            return int(given) if given.isdecimal() and len(given) < 9 else 10**9

        return {
            photo: _first(row.cells, self.settings.alt_text)
            for row in sorted(rows, key=position)
            for photo in self._photos(row, self.settings.gallery)
        }

    def _photos(self, row: Row, keys: list[str]) -> list[str]:
        cells = [row.cells[key] for key in keys if row.cells.get(key, "-").lower() not in NOT_GIVEN]
        photos = [photo for cell in cells for photo in split_photos(cell)]
        separator = self.profile.list_separator
        return [
            name for photo in photos for name in ([photo] if is_url(photo) else split_list(photo, separator))
        ]

    def _role(self, row: Row, role: Role) -> str:
        return unguarded(_first(row.cells, self.profile.columns.get(role, ())))

    def _is_translation(self, row: Row) -> bool:
        return bool(_first(row.cells, self.settings.translation))

    def _report(self, row: Row, cause: str) -> None:
        self.table.problems.append(InputError(f"{row.place}: {cause}"))


def _kind_named(option: str) -> str | None:
    return next((kind for kind, pattern in _OPTION_NAMES.items() if pattern.search(option)), None)


def _option_kinds(variants: list[_Variant]) -> dict[str, list[str]]:
    """The options that are the colour, size and pattern. A frame and its lenses have a colour each."""
    kinds: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for variant in variants for name in variant.options):
        values = {variant.options.get(name, "")[:100] for variant in variants} - {""}
        if kind := _kind_named(name):
            kinds.setdefault(kind, []).append(name)
        elif values and all(map(color_in, values)):  # such as "Style" or "Metal"
            kinds.setdefault(COLOR, []).append(name)
    return kinds


def _colourway(row: Row) -> str:
    return column_key(f"{row.cells.get(COLOR, '')} {row.cells.get(PATTERN, '')}")


def _total(quantities: list[str]) -> str:
    """The sum of the quantities, or else the first cell that is none, which is reported later."""
    total = 0
    for cell in quantities:
        if number := re.fullmatch(r"(-?\d{1,9})(?:[.,]0{1,2})?", unguarded(cell)):
            total += int(number[1])
            continue
        try:
            total += parse_stock(cell)
        except ValueError:
            return cell
    return str(total)
