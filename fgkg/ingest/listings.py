"""Catalogues and outfit files: tells them apart, and loads products before the outfits that name them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from fgkg.domain.errors import InputError
from fgkg.ingest.outfits import ingest_outfits
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.products import ProductIngest
from fgkg.ingest.sync import SyncRefusedError
from fgkg.readers.catalogues.files import describe, read_catalogue, read_polyvore_products
from fgkg.readers.catalogues.profiles import load_profile
from fgkg.readers.outfits import is_outfit, outfit_values, scan_outfits
from fgkg.readers.tables import TABLE_SUFFIXES
from fgkg.readers.text import JSON_LINES_SUFFIXES

Kind = Literal["catalogue", "outfits", "polyvore"]


def ingest_listings(paths: Sequence[Path], photos: PhotoIngest) -> None:
    """A file that cannot be read is reported in the summary, and changes nothing."""
    options, products = photos.options, ProductIngest(photos)
    if options.profile:
        load_profile(options.profile)  # a wrong one is no fault of any file
    outfit_files = []
    for path in paths:
        try:
            kind = _kind_of(path)
            if kind != "outfits":
                catalogue = (
                    read_polyvore_products(path, options.profile)
                    if kind == "polyvore"
                    else read_catalogue(path, options.profile, options.encoding)
                )
                if options.dry_run:
                    photos.summary.notes.append(describe(catalogue, path))
                products.load_catalogue(catalogue, path)
            if kind != "catalogue":
                outfit_files.append((path, kind))
        except SyncRefusedError:
            raise
        except InputError as error:
            photos.summary.skip(path, error)
    for path, kind in outfit_files:
        try:
            ingest_outfits(list(scan_outfits(path)), path, products, owns_products=kind == "outfits")
        except SyncRefusedError:
            raise
        except InputError as error:
            photos.summary.skip(path, error)


def _kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise InputError(f"not a photo, nor one of these files: {', '.join(sorted(TABLE_SUFFIXES))}")
    if suffix not in (".json", *JSON_LINES_SUFFIXES):
        return "catalogue"
    first: Any = next((value for _, value in outfit_values(path) if not isinstance(value, InputError)), None)
    keys = first.keys() if isinstance(first, dict) else set()
    if {"images", "annotations"} <= keys:
        raise InputError("these are COCO labels; add --annotations")
    if keys & {"compatible", "choices"}:
        raise InputError("these are test questions, which are never stored; `fgkg eval compat` reads them")
    if not is_outfit(first):
        return "catalogue"
    if "set_id" in keys:
        return "polyvore"
    # A bare list is one outfit, unless its objects have a product's columns.
    is_table = suffix == ".json" and isinstance(first, list) and any(map(_is_product, first))
    return "catalogue" if is_table else "outfits"


def _is_product(value: Any) -> bool:
    item_keys = {"product", "garment", "image", "text", "category"}
    return isinstance(value, dict) and len(value) > 1 and bool(value.keys() - item_keys)
