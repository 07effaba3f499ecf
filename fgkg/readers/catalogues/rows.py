"""One row of a catalogue to one product, through a profile."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from fgkg.domain import synonyms
from fgkg.domain.catalogue import Product
from fgkg.domain.ontology import ATTRIBUTES, FACETS
from fgkg.readers.catalogues.cells import NOT_GIVEN, decimal_mark_of, parse_photos, parse_price, parse_stock
from fgkg.readers.catalogues.profiles import Derived, Profile, Role
from fgkg.readers.tables import Row, Table, column_key

# Of several columns that could play any other role, the first wins and the rest are extras.
_READS_ALL: tuple[Role, ...] = ("category", "color", "attributes", "image")
_KEPT_AS_EXTRAS: tuple[Role, ...] = ("color_family", "attributes", "pattern")
MAX_LABEL_CHARACTERS = 300


class ProductRows:
    def __init__(self, table: Table, profile: Profile, folder: Path) -> None:
        self.profile, self.folder = profile, str(folder)
        # Labels repeat, and reading one is the slow part.
        self._options = cache(profile.category_options)
        self._color = cache(profile.color)
        self._attribute = cache(profile.attribute)
        self._style = cache(_style_named)
        self._title_category = cache(synonyms.category_in)

        names = {key: f"derived {key}" for key in profile.derived} | table.columns
        self.keys = {role: _present(role, wanted, names) for role, wanted in profile.columns.items()}
        self.column_names = {role: [names[key] for key in keys] for role, keys in self.keys.items() if keys}
        used = {
            key
            for role, keys in self.keys.items()
            for key in (keys if role == "image" else keys[:1])
            if role not in _KEPT_AS_EXTRAS
        }
        self.extra_keys = [key for key in names if key not in used - set(profile.keep)]
        self.decimal_mark = decimal_mark_of(filter(None, (self.first(row, "price") for row in table.rows)))

    def values(self, row: Row, role: Role) -> list[str]:
        cells = (row.cells.get(key) for key in self.keys.get(role, ()))
        return [cell for cell in cells if cell and cell.lower() not in NOT_GIVEN]

    def first(self, row: Row, role: Role) -> str | None:
        return next(iter(self.values(row, role)), None)

    def identifier(self, row: Row, role: Role) -> str:
        """The cell, without the marks that make a spreadsheet keep it as text: '007 and ="007"."""
        name = next((row.cells[key] for key in self.keys.get(role, ()) if key in row.cells), "")
        if guarded := re.fullmatch(r"""'([\d=+@-].*)|="(.*)\"""", name):
            name = guarded[1] or guarded[2]
        return name.zfill(self.profile.id_digits) if name.isdecimal() else str(name)

    def product(self, row: Row, own_id: str, group: str) -> Product:
        """The product that one row describes. Raises ValueError for a price or stock that cannot be read."""
        for key, derived in self.profile.derived.items():
            if key not in row.cells and (value := self._derive(derived, row, own_id)):
                row.cells[key] = value
        title, color = self.first(row, "title"), self.first(row, "color")
        price, stock = self.first(row, "price"), self.first(row, "in_stock")
        amount, currency = parse_price(price, self.decimal_mark) if price else (None, None)
        # Only a colour that tells variants apart is in the id, not one that describes the whole design.
        option = row.cells.get("variant_color") if self.profile.layout == "shopify" else color
        colourway = column_key(option or "").replace("_", "-")
        labels = [label[:MAX_LABEL_CHARACTERS] for label in self.values(row, "category")]
        category = self._category(labels, (title or "")[:MAX_LABEL_CHARACTERS])
        shades = (*self.values(row, "color_family"), *self.values(row, "color"))
        sku = self.identifier(row, "sku") or (own_id if group else "")
        return Product(
            id=(f"{group}:{colourway}" if colourway else group) if group else own_id,
            id_is_derived=bool(group),
            title=title,
            color=color,
            color_names=[name for shade in shades if (name := self._color(shade[:MAX_LABEL_CHARACTERS]))][:1],
            attributes=self._attributes(row, category.get("category"), labels),
            price=amount,
            currency=self.first(row, "currency") or currency,
            in_stock=parse_stock(stock) if stock else None,
            group=group or None,
            skus=[sku] if sku else [],
            sizes=self.values(row, "size"),
            images=self._photos(row, own_id),
            extras={key: row.cells[key] for key in self.extra_keys if key in row.cells},
            place=row.place,
            **category,
        )

    def _category(self, labels: list[str], title: str) -> dict[str, Any]:
        readings = [(label, self._options(label)) for label in labels]
        # The narrowest label wins: a shop's "Cardigans" over Google's "Shirts & Tops".
        known = [(label, options) for label, options in readings if options]
        label, options = min(known, key=lambda reading: len(reading[1]), default=(None, []))
        if len(options) == 1:
            return {"category": options[0], "shop_category": label}
        if not options and readings and readings[0][1] is None and self.profile.own_categories:
            own = " ".join(labels[0].rpartition(">")[2].lower().split())
            return {"category": own or None, "shop_category": labels[0]}
        guess = self._title_category(title)
        if options and guess not in options:
            # With the label's help, any word will do: "Denim short w/ belt" under "Bottoms".
            words = reversed(synonyms.words_of(title))
            named = (synonyms.CATEGORY_WORDS.get(word + end) for word in words for end in ("", "s"))
            guess = next((name for name in named if name in options), None)
        if guess in options:
            return {"category": guess, "shop_category": label}
        if options:
            return {"category": options[0], "category_options": options, "shop_category": label}
        label = labels[0] if labels else None
        return {"category": guess, "category_from_title": guess is not None, "shop_category": label}

    def _attributes(self, row: Row, category: str | None, labels: list[str]) -> list[str]:
        cells = (*self.values(row, "pattern"), *self.values(row, "attributes"))
        words = [word[:MAX_LABEL_CHARACTERS] for cell in cells for word in re.split(r"[|,;\n]", cell)]
        names = [self._attribute(word.strip(), category) for word in words]
        names += [self._style(label, category) for label in labels]
        by_facet: dict[str, str] = {}
        for name in filter(None, names):
            facet = FACETS[ATTRIBUTES[name].facet]
            by_facet.setdefault(facet.name if facet.exclusive else name, name)
        return list(by_facet.values())

    def _photos(self, row: Row, own_id: str) -> list[str]:
        if self.profile.photo_beside:
            beside = parse_photos(self._fill(self.profile.photo_beside, row, own_id), self.folder)
            if beside and Path(beside[0]).is_file():
                return beside
        cells = self.values(row, "image")
        return list(dict.fromkeys(photo for cell in cells for photo in parse_photos(cell, self.folder)))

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


def _present(role: Role, wanted: list[str], names: dict[str, str]) -> list[str]:
    if role == "image":  # also image2, image_3 and so on
        return [key for name in wanted for key in names if re.fullmatch(rf"{name}(_?\d+)?", key)]
    keys = [key for key in wanted if key in names]
    return keys if role in _READS_ALL else keys[:1]


def _style_named(label: str, category: str | None) -> str | None:
    """The style that a category label implies: "Jeans" says more than the category `pants`."""
    names = synonyms.attributes_named(label.rpartition(">")[2].strip(), category) if category else []
    styles = [name for name in names if ATTRIBUTES[name].group == "nickname"]
    # "T-shirt" and "Shorts" are also the names of these two styles, but say no more than the category.
    return next((name for name in styles if name not in ("classic", "short (shorts)")), None)
