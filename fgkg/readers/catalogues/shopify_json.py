"""Shopify's products.json, from a storefront or the Admin API, to the rows of its CSV export."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Json, ValidationError

from fgkg.domain.errors import InputError
from fgkg.readers.tables import Row, Table, table_of_records
from fgkg.readers.text import first_complaint


class _Image(BaseModel):
    id: int | None = None
    src: str
    alt: str | None = None
    variant_ids: list[int] = []


class _Option(BaseModel):
    name: str


class _Variant(BaseModel, coerce_numbers_to_str=True):
    id: int | None = None
    option1: str | None = None
    option2: str | None = None
    option3: str | None = None
    sku: str | None = None
    price: str | None = None
    compare_at_price: str | None = None
    featured_image: _Image | None = None
    available: bool | None = None
    # The Admin API has these in the place of the last two.
    image_id: int | None = None
    inventory_quantity: int | None = None
    inventory_management: str | None = "shopify"
    inventory_policy: str | None = None


class _Product(BaseModel):
    variants: Json[list[_Variant]] = []
    images: Json[list[_Image]] = []
    options: Json[list[_Option]] = []


def as_export(table: Table) -> Table:
    """The rows of the CSV export, from a table that has a row for each product of the JSON."""
    export = table_of_records(record for row in table.rows for record in _records(row, table))
    return Table(export.columns, export.rows, table.problems + export.problems)


def _records(row: Row, table: Table) -> Iterator[tuple[str, Any]]:
    try:
        product = _Product.model_validate(row.cells)
    except ValidationError as error:
        yield row.place, InputError(f"{row.place}: {first_complaint(error)}")
        return
    nested = {*_Product.model_fields, "image", "product_type"}
    first: dict[str, Any] = {
        name: row.cells.get(key) for key, name in table.columns.items() if key not in nested
    }
    first |= {"Type": row.cells.get("product_type"), "Image Src": None}
    first |= {f"Option{number} Name": option.name for number, option in enumerate(product.options, 1)}
    if "published_at" in table.columns:
        first["Published"] = "published_at" in row.cells
    handle = {"handle": row.cells.get("handle")}
    for number, variant in enumerate(product.variants or [_Variant()]):
        yield row.place, (handle if number else first) | _variant_cells(variant, product.images)
    for image in product.images if handle["handle"] else ():
        yield row.place, handle | {"Image Src": image.src, "Image Alt Text": image.alt}


def _variant_cells(variant: _Variant, images: list[_Image]) -> dict[str, Any]:
    tied = (one for one in images if variant.id in one.variant_ids or (one.id and one.id == variant.image_id))
    photo = variant.featured_image or next(tied, None)
    stock = variant.available
    if stock is None and variant.inventory_quantity is not None:
        sold_anyway = variant.inventory_management is None or variant.inventory_policy == "continue"
        stock = sold_anyway or variant.inventory_quantity > 0
    return {
        "Option1 Value": variant.option1,
        "Option2 Value": variant.option2,
        "Option3 Value": variant.option3,
        "Variant SKU": variant.sku,
        "Variant Price": variant.price,
        "Variant Compare At Price": variant.compare_at_price,
        "Variant Inventory Qty": stock,
        "Variant Image": photo and photo.src,
    }
