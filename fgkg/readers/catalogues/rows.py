"""One row of a catalogue to one product, through a profile."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from fgkg.domain.catalogue import Product
from fgkg.domain.ontology import ATTRIBUTES, FACETS
from fgkg.domain.synonyms import colors_in_title, shade_in
from fgkg.readers.catalogues import variants
from fgkg.readers.catalogues.audiences import audience_in, audience_of, parse_gender_and_age
from fgkg.readers.catalogues.categories import CategoryReader, styles_in_label
from fgkg.readers.catalogues.cells import (
    NOT_GIVEN,
    decode_entities,
    parse_stock,
    photo_reference,
    plain_text,
    split_list,
    split_photos,
    unguarded,
)
from fgkg.readers.catalogues.dates import day_first_of, has_passed, readings_of
from fgkg.readers.catalogues.prices import MAX_PRICE_CHARACTERS, currency_named, decimal_mark_of, parse_price
from fgkg.readers.catalogues.profiles import Derived, Profile, Role
from fgkg.readers.tables import Row, Table, column_key

# These roles read all their columns. In any other the first column wins, and the rest are extras.
_READS_ALL = {"category", "color", "attributes", "image", "brand", "material", "description", "listed"}
# The columns of the other roles are kept as extras too, since a product holds only what was read from them.
_NOT_EXTRAS = {"id", "group", "title", "category", "color", "price", "currency", "in_stock", "image", "size"}
_DATES: tuple[Role, ...] = ("listed", "sale_start", "sale_end")
_PRICES: tuple[Role, ...] = ("price", "sale_price")
_ADJUSTMENTS: tuple[Role, ...] = ("surcharge", "discount", "discount_percent")
MAX_LABEL_CHARACTERS = 300


class ProductRows:
    def __init__(self, table: Table, profile: Profile, folder: Path) -> None:
        self.profile, self.folder, self.columns = profile, str(folder), table.columns
        self.unread: defaultdict[Role, Counter[str]] = defaultdict(Counter)
        """The values of each role that were not understood, and so left blank."""
        # Labels repeat, and reading one is the slow part.
        self._categories = CategoryReader(profile)
        self._color_names = cache(profile.color_names)
        self._shade = cache(profile.shade)
        self._title_colors = lru_cache(maxsize=100)(colors_in_title)
        self._attribute = cache(profile.attribute)
        self._styles = cache(styles_in_label)
        self._gender_and_age = cache(parse_gender_and_age)
        self._audience_in = cache(audience_in)
        self._parse_price = lru_cache(maxsize=10_000, typed=True)(parse_price)
        self._parse_stock = lru_cache(maxsize=10_000)(parse_stock)
        # The sizes of a design repeat its photos and its description.
        self._photos_in = lru_cache(maxsize=100)(self._find_photos)
        self._plain_text = lru_cache(maxsize=100)(plain_text)

        names = {key: f"derived {key}" for key in profile.derived} | table.columns
        self.keys = {role: self._present(role, names) for role in profile.columns}
        self.column_names = {role: [names[key] for key in keys] for role, keys in self.keys.items() if keys}
        # A variant's SKU is in `skus`, and an extra could hold only that of the first size.
        consumed = _NOT_EXTRAS | ({"sku"} if profile.variants else set())
        used = {
            key
            for role, keys in self.keys.items()
            for key in (keys if role == "image" else keys[:1])
            if role in consumed
        }
        used.difference_update(profile.keep)
        self.extra_keys = [
            key
            for key, name in names.items()
            if key not in used and not (profile.ignores(name) or profile.ignores(key))
        ]
        prices = (price for row in table.rows for price in self.values(row, *_PRICES))
        self.decimal_mark = decimal_mark_of(prices)
        self.day_first = day_first_of(date for row in table.rows for date in self.values(row, *_DATES))

    def _present(self, role: Role, names: dict[str, str]) -> list[str]:
        wanted = self.profile.columns[role]
        if role == "image":  # also image2, image_3 and so on
            return [key for name in wanted for key in names if re.fullmatch(rf"{name}(_?\d+)?", key)]
        keys = [key for key in wanted if key in names]
        # A shop's import file leaves the ID of a new product blank, and gives its SKU.
        return keys if role in _READS_ALL or (role == "id" and self.profile.variants) else keys[:1]

    def values(self, row: Row, *roles: Role) -> list[str]:
        found = []  # a file lacks most roles, and for those a comprehension would cost more
        for role in roles:
            for key in self.keys.get(role, ()):
                if (cell := row.cells.get(key)) and cell.lower() not in NOT_GIVEN:
                    found.append(decode_entities(cell))
        return found

    def first(self, row: Row, role: Role) -> str | None:
        for key in self.keys.get(role, ()):
            if (cell := row.cells.get(key)) and cell.lower() not in NOT_GIVEN:
                return decode_entities(cell)
        return None

    def identifier(self, row: Row, role: Role) -> str:
        for key in self.keys.get(role, ()):
            if key in row.cells:
                name = unguarded(row.cells[key])
                return name.zfill(self.profile.id_digits) if name.isdecimal() else name
        return ""

    def id_part(self, row: Row, role: Role) -> str:
        """The colour or pattern as it stands in an id: from the cell as written, entities and all."""
        cells = [row.cells.get(key, "") for key in self.keys.get(role, ())]
        cells = [cell for cell in cells if cell and cell.lower() not in NOT_GIVEN]
        if self.profile.variants and role == "color":
            # Only a colour that tells variants apart, not one that describes the whole design.
            cells = [row.cells.get(variants.COLOR, "")]
        elif self.profile.variants:
            cells.append(row.cells.get(variants.PATTERN, ""))
        return column_key(cells[0]).replace("_", "-") if cells else ""

    def product(self, row: Row, own_id: str, group: str) -> Product:
        """The product that one row describes. Raises ValueError for a price or stock that cannot be read."""
        for key, derived in self.profile.derived.items():
            if key not in row.cells and (value := self._derive(derived, row, own_id)):
                row.cells[key] = value
        title, description = self.first(row, "title"), self.first(row, "description")
        brand, material = self.first(row, "brand"), self.first(row, "material")
        short_title = (title or "")[:MAX_LABEL_CHARACTERS]
        labels = [
            label[:MAX_LABEL_CHARACTERS]
            for cell in self.values(row, "category")
            for label in split_list(cell, self.profile.list_separator)
        ]
        category = self._categories.category(labels, short_title)
        colourway = self.id_part(row, "color") if group else ""
        sku = self.identifier(row, "sku")
        # A feed's row of one size has an id of its own, by which price lists name it.
        skus = [sku, own_id] if group and not (sku and self.profile.variants) else [sku]
        fields = dict(
            id=(f"{group}:{colourway}" if colourway else group) if group else own_id,
            id_is_derived=bool(group),
            title=title and title.replace("\xa0", " ").strip(),
            description=(self._plain_text(description) or None) if description else None,
            brand=brand,
            material=re.sub(r"\s?[|\n]\s?", ", ", material) if material else None,
            link=self._link(row),
            listed=self._listed(row),
            color=self.first(row, "color") or row.cells.get(variants.COLOR),
            attributes=self._attributes(row, category.category, labels),
            in_stock=self._in_stock(row),
            group=group or None,
            skus=list(dict.fromkeys(filter(None, skus))),
            sizes=[size for cell in self.values(row, "size") for size in cell.split("\n")],
            images=self._photos(row, own_id),
            extras={key: row.cells[key] for key in self.extra_keys if key in row.cells},
            place=row.place,
            **category._asdict(),
            **self._colors(row, short_title, brand),
            **self._price(row),
            **self._audience(row, labels),
        )
        # pydantic remembers which fields were given, at a kilobyte a product if all are.
        return Product.model_validate({name: value for name, value in fields.items() if value is not None})

    def _price(self, row: Row) -> dict[str, Any]:
        """What a customer pays today, and its currency."""
        unit = (self.first(row, "currency") or "")[:MAX_PRICE_CHARACTERS]
        (price, named), (sale, named_by_sale) = (self._amount(row, role, unit) for role in _PRICES)
        currency = currency_named(unit) or unit or named or named_by_sale
        reduced = [sale or 0]
        if price is not None:
            surcharge, discount, percent = (self._amount(row, role, unit)[0] or 0 for role in _ADJUSTMENTS)
            price = round(price + surcharge, 6)
            if discount or percent:
                reduced.append(round((price - discount) * (1 - percent / 100), 2))
        # Exports write 0 where there is no sale.
        reduced = [amount for amount in reduced if amount > 0 and (price is None or amount < price)]
        return {"price": min(reduced) if reduced and self._sale_is_on(row) else price, "currency": currency}

    def _amount(self, row: Row, role: Role, unit: str) -> tuple[float | None, str | None]:
        if not (cell := self.first(row, role)):
            return None, None
        if role == "surcharge" and cell.startswith(("-", "'-")):
            return -self._parse_price(cell.lstrip("'-"), self.decimal_mark, unit)[0], None
        cell = cell.rstrip("% ") if role == "discount_percent" else cell
        return self._parse_price(cell, self.decimal_mark, unit)

    def _sale_is_on(self, row: Row) -> bool:
        start, end = self.first(row, "sale_start"), self.first(row, "sale_end")
        if period := self.first(row, "sale_period"):
            start, _, end = (side.strip() for side in period.partition("/"))
        has_begun = not start or has_passed(start, self.day_first)
        return has_begun and not (end and has_passed(end, self.day_first, whole_day=True))

    def _in_stock(self, row: Row) -> bool | None:
        if (in_stock := self.profile.stock.in_stock(row.cells, self.columns)) is not None:
            return in_stock
        return self._parse_stock(cell) if (cell := self.first(row, "in_stock")) else None

    def _colors(self, row: Row, title: str, brand: str | None) -> dict[str, Any]:
        labels = [label[:MAX_LABEL_CHARACTERS] for label in self.values(row, "color_family", "color")]
        names = next(filter(None, map(self._color_names, labels)), list[str]())
        if labels and not names:
            self.unread["color"][labels[-1]] += 1
        if names or variants.COLOR in row.cells:  # the title is that of all the colourways
            shades = (self._shade(label, names[0]) for label in (labels if names else ()))
            return {"color_names": names, "shade": next(filter(None, shades), None)}
        names = self._title_colors(title.replace(brand, "") if brand else title)  # such as Red Wing
        shade = shade_in(title, names[0]) if names else None
        return {"color_names": names, "shade": shade, "color_from_title": bool(names)}

    def _audience(self, row: Row, labels: list[str]) -> dict[str, Any]:
        stated = " ".join(self.values(row, "gender", "age_group"))[:MAX_LABEL_CHARACTERS]
        gender, age_group = self._gender_and_age(stated)
        if not (gender or age_group) and stated:
            self.unread["gender"][stated] += 1
        audience = audience_of(gender, age_group) or self._audience_in(tuple(labels))
        return {"gender": gender, "age_group": age_group, "audience": audience}

    def _link(self, row: Row) -> str | None:
        link = self.first(row, "link")
        if link and not re.match("https?://", link, re.IGNORECASE):
            self.unread["link"][link] += 1
            return None
        return link.partition("\n")[0] if link else None

    def _listed(self, row: Row) -> str | None:
        if not (cell := self.first(row, "listed")):
            return None
        try:
            (moment,) = readings_of(cell, self.day_first)
        except ValueError:
            self.unread["listed"][cell] += 1
            return None
        return moment.date().isoformat()

    def _attributes(self, row: Row, category: str | None, labels: list[str]) -> list[str]:
        cells = self.values(row, "pattern", "attributes")
        words = [word[:MAX_LABEL_CHARACTERS] for cell in cells for word in re.split(r"[|,;\n]", cell)]
        names = [self._attribute(word.strip(), category) for word in words]
        materials = (
            self._attribute(cell[:MAX_LABEL_CHARACTERS], category) for cell in self.values(row, "material")
        )
        names += [name for name in materials if name and ATTRIBUTES[name].facet == "material"]
        names += [name for label in labels for name in self._styles(label, category)]
        by_facet: dict[str, str] = {}
        for name in filter(None, names):
            facet = FACETS[ATTRIBUTES[name].facet]
            by_facet.setdefault(facet.name if facet.exclusive else name, name)
        return list(by_facet.values())

    def _photos(self, row: Row, own_id: str) -> list[str]:
        if self.profile.photo_beside:
            beside = photo_reference(self._fill(self.profile.photo_beside, row, own_id), self.folder)
            if os.path.isfile(beside):  # noqa: PTH113 (it never raises)
                return [beside]
        return list(self._photos_in(tuple(self.values(row, "image"))))

    def _find_photos(self, cells: tuple[str, ...]) -> Collection[str]:
        names = (name for cell in cells for name in split_photos(cell))
        return dict.fromkeys(photo_reference(name, self.folder, self.profile.photo_base) for name in names)

    def _fill(self, template: str, row: Row, own_id: str) -> str:
        """`{Column}` is its cell, in English if the profile translates it; `{Column:3}` is its start."""

        def cell(found: re.Match[str]) -> str:
            value = own_id if found[1] == "id" else row.cells.get(column_key(found[1]), "")
            value = self.profile.translations.get(column_key(value), value)
            return value[: int(found[2])] if found[2] else value

        return re.sub(r"\{([^{}:]+)(?::(\d+))?\}", cell, template)

    def _derive(self, derived: Derived, row: Row, own_id: str) -> str | None:
        text = self._fill(derived.template, row, own_id)
        text = text.lower() if derived.lower_case else text
        if derived.match:
            found = derived.match.search(text)
            return found[0] if found else None
        # "leather" and "Leather Jacket" make one "leather".
        return " ".join({word.lower(): word for word in text.split()}.values())
