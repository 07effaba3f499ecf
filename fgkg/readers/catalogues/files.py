"""Catalogue files to products."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.readers.catalogues.catalogue import Catalogue
from fgkg.readers.catalogues.cells import is_url
from fgkg.readers.catalogues.notes import describe, notes_on
from fgkg.readers.catalogues.profiles import Profile, load_profile, recognise
from fgkg.readers.catalogues.rows import ProductRows
from fgkg.readers.catalogues.shopify_json import as_export
from fgkg.readers.catalogues.variants import variant_rows
from fgkg.readers.polyvore import polyvore_items
from fgkg.readers.tables import Row, Table, find_table, table_of_records
from fgkg.readers.text import naming_errors, while_memory_lasts

__all__ = ["Catalogue", "describe", "read_catalogue", "read_polyvore_products"]

MAX_ID_CHARACTERS = 500
_FROM_ANY_SIZE = (
    "title", "description", "brand", "material", "link", "gender", "age_group", "audience", "listed", "color",
    "currency",
)  # fmt: skip


def read_catalogue(
    path: str | Path, profile: str | Path | None = None, encoding: str = "utf-8-sig"
) -> Catalogue:
    """The products of a file. With no profile, the file's columns choose one."""
    file = Path(path).expanduser()
    chosen = load_profile(profile) if profile else None

    def profile_for(keys: Collection[str]) -> Profile | None:
        if chosen:
            return chosen if chosen.can_read(keys) else None
        return recognise(keys)

    table = find_table(file, lambda keys: profile_for(keys) is not None, encoding)
    if found := profile_for(table.columns):
        with naming_errors(file):
            return _catalogue_of(table, found, file)
    named = next(iter(chosen.id_keys if chosen else ()), "id")
    raise InputError(
        f"{file}: no column {named!r} among {table.header}; rename one, or map it with --profile"
    )


def read_polyvore_products(path: Path, profile: str | Path | None = None) -> Catalogue:
    """The items of the sets in a file of either Polyvore data set."""
    table = table_of_records(polyvore_items(path))
    return _catalogue_of(table, load_profile(profile or "polyvore"), path)


def _catalogue_of(table: Table, profile: Profile, file: Path) -> Catalogue:
    if table.rows and _is_total(table.rows[-1]):
        table.rows.pop()
    if profile.variants:
        if {"handle", "variants"} <= table.columns.keys():
            table = as_export(table)
        table = variant_rows(table, profile, profile.variants)
    reader = ProductRows(table, profile, file.absolute().parent)
    catalogue = Catalogue(profile, reader.column_names, reader.extra_keys, problems=table.problems)
    catalogue.nameless_problems = bool(table.problems)

    # Two prints in one colour are two colourways. A row that names no print has its colour's first.
    colourways: dict[str, dict[str, list[Product]]] = {}
    table.rows.reverse()
    for _ in while_memory_lasts(range(len(table.rows))):
        row = table.rows.pop()  # its memory is free for the next product
        own_id, group = reader.identifier(row, "id"), reader.identifier(row, "group")
        try:
            _check_id(group or own_id, row, table)
        except ValueError as error:
            catalogue.problems.append(InputError(f"{row.place}: {error}"))
            catalogue.nameless_problems = True
            continue
        try:
            product = reader.product(row, own_id, group)
        except ValueError as error:
            catalogue.problems.append(InputError(f"{row.place}: {error}"))
            catalogue.troubled.add(group or own_id)
            continue
        prints = colourways.setdefault(product.id, {})
        pattern = reader.id_part(row, "pattern") if group else ""
        earlier = prints.setdefault(pattern or next(iter(prints), ""), [])
        if earlier and not group and (clash := _clash(earlier[0], product)):
            cause = f"the id {product.id!r} is also at {earlier[0].place}, with another {clash}"
            catalogue.problems.append(InputError(f"{row.place}: {cause}"))
        else:
            earlier.append(product)

    for name, prints in colourways.items():
        for pattern, sizes in prints.items():
            product = _join_sizes(sizes)
            if len(prints) > 1 and pattern:
                product.id = f"{name}:{pattern}"
            catalogue.products.append(product)
    notes = _without_absent_photos(catalogue) + notes_on(catalogue, reader.unread)
    catalogue.notes = [f"{file}: {note}" for note in notes]
    return catalogue


def _without_absent_photos(catalogue: Catalogue) -> list[str]:
    """Leaves the photos out, with one note, if an export that only names them came without any of them."""
    photos = [photo for product in catalogue.products for photo in product.images]
    found = (is_url(photo) or os.path.isfile(photo) for photo in photos)  # noqa: PTH113 (it never raises)
    if not (catalogue.profile.photo_base and photos) or any(found):
        return []
    del catalogue.columns["image"]
    for product in catalogue.products:
        product.images = []
    return [
        f"none of its photos was found (the first would be {photos[0]}), so they were left out; "
        "give their folder or URL as photo_base in a --profile."
    ]


def _is_total(row: Row) -> bool:
    """Whether this is the row of sums that people add under a sheet."""
    label, *others = row.cells.values()
    named = re.fullmatch(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt):?", label)
    return bool(named) and not any(re.search(r"[^\W\d]{4}", cell) for cell in others)


def _check_id(name: str | None, row: Row, table: Table) -> None:
    if not name:
        raise ValueError("the row has no id")
    if len(name) > MAX_ID_CHARACTERS:
        raise ValueError(f"the id has {len(name)} characters; the limit is {MAX_ID_CHARACTERS}")
    if re.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d+", name):
        raise ValueError(f"a spreadsheet has rounded the id to {name}; format its column as text")
    if len(row.cells) == 1 and len(table.columns) > 2:
        raise ValueError(f"the row holds nothing but {name[:60]!r}")


def _clash(first: Product, second: Product) -> str | None:
    """The field in which two rows of one id disagree. They may only add a size, a SKU or a photo."""
    same_size = (first.sizes, first.skus) == (second.sizes, second.skus)
    names = ["title", "shop_category", "color"] + ["price", "in_stock"] * same_size
    for name in names:
        values = {getattr(first, name), getattr(second, name)} - {None}
        if len(values) > 1:
            return name.removeprefix("shop_")
    return None


def _join_sizes(sizes: list[Product]) -> Product:
    if len(sizes) == 1:
        return sizes[0]
    product = next((size for size in sizes if size.category), sizes[0]).model_copy()
    for name in _FROM_ANY_SIZE:
        setattr(product, name, next(filter(None, (getattr(size, name) for size in sizes)), None))
    colored = min(sizes, key=lambda size: (not size.color_names, size.color_from_title))
    product.color_names, product.color_from_title = colored.color_names, colored.color_from_title
    product.shade = colored.shade
    for name in ("images", "skus", "sizes"):
        setattr(product, name, list(dict.fromkeys(value for size in sizes for value in getattr(size, name))))
    stock = [size.in_stock for size in sizes if size.in_stock is not None]
    product.in_stock = any(stock) if stock else None
    product.price = min((size.price for size in sizes if size.price is not None), default=None)
    product.extras = {key: value for size in reversed(sizes) for key, value in size.extras.items()}
    return product
