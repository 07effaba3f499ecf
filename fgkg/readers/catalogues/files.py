"""Catalogue files to products."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.readers.catalogues import shopify
from fgkg.readers.catalogues.profiles import Profile, Role, built_in_profiles, load_profile
from fgkg.readers.catalogues.rows import ProductRows
from fgkg.readers.outfits import outfit_values, polyvore_item_id
from fgkg.readers.tables import Row, Table, column_key, find_table, table_of_records

MAX_ID_CHARACTERS = 500
_FIELDS: dict[Role, tuple[str, ...]] = {
    "title": ("title",),
    "color": ("color", "color_names"),
    "price": ("price",),
    "in_stock": ("in_stock",),
    "size": ("sizes",),
    "image": ("images",),
}


@dataclass
class Catalogue:
    profile: Profile
    columns: dict[Role, list[str]]
    """The file's columns that play each role, as it names them."""
    extra_columns: list[str]
    """The keys of the columns that are kept as `x_` properties."""
    products: list[Product] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """One for each row that was left out."""
    troubled: set[str] = field(default_factory=set)
    """The ids and groups of those rows."""
    nameless_problems: bool = False
    """Whether one of those rows has no usable id, and so could be any product's."""

    @property
    def only_updates(self) -> bool:
        """Whether the file, like a price list, has neither titles nor photos to say what its products are."""
        return not self.columns.keys() & {"title", "image"}

    def over(self, stored: Product, product: Product) -> Product:
        """The product, with what was stored for each column that this file lacks."""
        missing = [name for role, names in _FIELDS.items() if role not in self.columns for name in names]
        update = {name: getattr(stored, name) for name in missing if getattr(product, name) in (None, [])}
        kept = [name for name in ("currency", "group", "skus") if not getattr(product, name)]
        if "category" not in self.columns and (stored.shop_category or "title" not in self.columns):
            kept += ["category", "shop_category", "category_from_title", "category_options"]
        same_label = "category" not in self.columns or product.shop_category == stored.shop_category
        if same_label and not self.columns.keys() & {"pattern", "attributes"}:
            kept.append("attributes")
        update |= {name: getattr(stored, name) for name in kept}
        others = {key: value for key, value in stored.extras.items() if key not in self.extra_columns}
        return product.model_copy(update=update | {"extras": others | product.extras})


def read_catalogue(
    path: str | Path, profile: str | Path | None = None, encoding: str = "utf-8-sig"
) -> Catalogue:
    """The products of a file. With no profile, the file's columns choose one."""
    file = Path(path).expanduser()
    chosen = load_profile(profile) if profile else None

    def profile_for(keys: Collection[str]) -> Profile | None:
        if chosen:
            return chosen if any(key in keys for key in chosen.id_keys) else None
        return next((known for known in built_in_profiles().values() if known.recognises(keys)), None)

    table = find_table(file, lambda keys: profile_for(keys) is not None, encoding)
    if found := profile_for(table.columns):
        return catalogue_of(table, found, file.absolute().parent)
    named = next(iter(chosen.id_keys if chosen else ()), "id")
    raise InputError(
        f"{file}: no column {named!r} among {table.header}; rename one, or map it with --profile"
    )


def read_polyvore_products(path: Path, profile: str | Path | None = None) -> Catalogue:
    """The items inside Maryland Polyvore's sets."""
    table = table_of_records(_polyvore_items(path))
    return catalogue_of(table, load_profile(profile or "polyvore"), path.absolute().parent)


def _polyvore_items(path: Path) -> Iterator[tuple[str, Any]]:
    for place, outfit in outfit_values(path):
        if not isinstance(outfit, dict) or "set_id" not in outfit:
            continue  # reading the outfits reports it
        # The NGNN paper's files keep only each item's index and category.
        pairs = zip(outfit.get("items_index", ()), outfit.get("items_category", ()), strict=False)
        for item in outfit.get("items") or [{"index": at, "categoryid": kind} for at, kind in pairs]:
            if isinstance(item, dict):
                unpriced = {"price": None} if item.get("price") == -1 else {}
                yield (
                    place,
                    item | unpriced | {"id": polyvore_item_id(outfit, item), "set_id": outfit["set_id"]},
                )


def catalogue_of(table: Table, profile: Profile, folder: Path) -> Catalogue:
    if table.rows and _is_total(table.rows[-1]):
        table.rows.pop()
    if profile.layout == "shopify":
        table = shopify.variant_rows(table, profile)
    reader = ProductRows(table, profile, folder)
    catalogue = Catalogue(profile, reader.column_names, reader.extra_keys, problems=table.problems)
    catalogue.nameless_problems = bool(table.problems)

    variants: dict[tuple[str, str], list[Product]] = {}
    patterns: dict[str, str] = {}
    for row in table.rows:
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
        pattern = column_key(reader.first(row, "pattern") or "") if group else ""
        first_pattern = patterns.setdefault(product.id, pattern)
        earlier = variants.setdefault((product.id, pattern or first_pattern), [])
        if earlier and not group and (clash := _clash(earlier[0], product)):
            cause = f"the id {product.id!r} is also at {earlier[0].place}, with another {clash}"
            catalogue.problems.append(InputError(f"{row.place}: {cause}"))
        else:
            earlier.append(product)

    # Two prints in one colour are two colourways.
    several_prints = {name for name, pattern in variants if pattern != patterns[name]}
    for (name, pattern), sizes in variants.items():
        product = _join_sizes(sizes)
        if name in several_prints and pattern:
            product.id = f"{name}:{pattern.replace('_', '-')}"
        catalogue.products.append(product)
    return catalogue


def describe(catalogue: Catalogue, path: Path) -> str:
    """How the file was understood, for a dry run."""
    products = catalogue.products

    def tally(pairs: Iterable[tuple[str | None, str | None]]) -> str:
        # Labels that map to nothing come first, as they are what the user can mend.
        counts = sorted(Counter(pairs).most_common(), key=lambda entry: entry[0][1] is not None)
        shown = [f"{label or '(blank)'} -> {name or '?'} ({count:,})" for (label, name), count in counts[:40]]
        return ", ".join(shown) + f", and {len(counts) - 40} more" * (len(counts) > 40)

    lines = [f"{path}: {len(products):,} products, read with the profile {catalogue.profile.name}"]
    lines += [f"  {role:<12} from {', '.join(names)}" for role, names in catalogue.columns.items()]
    details = {
        "extras": ", ".join(f"x_{key}" for key in catalogue.extra_columns),
        "categories": tally(
            (one.shop_category, " or ".join(one.category_options) or one.category) for one in products
        ),
        "colours": tally((one.color, one.color_name) for one in products if one.color),
    }
    return "\n".join(lines + [f"  {name:<12} {text}" for name, text in details.items() if text])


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
    """The field in which two rows of one id disagree. They may differ only to add a size or a photo."""
    names = ["title", "shop_category", "color"] + ["price", "in_stock"] * (first.sizes == second.sizes)
    for name in names:
        values = {getattr(first, name), getattr(second, name)} - {None}
        if len(values) > 1:
            return name.removeprefix("shop_")
    return None


def _join_sizes(sizes: list[Product]) -> Product:
    if len(sizes) == 1:
        return sizes[0]
    product = next((size for size in sizes if size.category), sizes[0]).model_copy()
    for name in ("title", "color", "currency"):
        setattr(product, name, next(filter(None, (getattr(size, name) for size in sizes)), None))
    for name in ("color_names", "images", "skus", "sizes"):
        setattr(product, name, list(dict.fromkeys(value for size in sizes for value in getattr(size, name))))
    stock = [size.in_stock for size in sizes if size.in_stock is not None]
    product.in_stock = any(stock) if stock else None
    product.price = min((size.price for size in sizes if size.price is not None), default=None)
    product.extras = {key: value for size in reversed(sizes) for key, value in size.extras.items()}
    return product
