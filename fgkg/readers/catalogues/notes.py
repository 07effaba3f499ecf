"""Tells the user how a catalogue was understood, and what was not."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from fgkg.domain.catalogue import Product
from fgkg.readers.catalogues.catalogue import Catalogue
from fgkg.readers.catalogues.profiles import Role
from fgkg.readers.tables import column_key

_ADVICE: dict[Role, tuple[str, str]] = {
    "color": ("colours", "map them under [colors] in a --profile"),
    "gender": ("genders or age groups", "write female, male or unisex, and adult or kids"),
    "link": ("links", "a link starts with http:// or https://"),
    "listed": ("dates", "write them as 2024-12-31"),
}


def notes_on(catalogue: Catalogue, unread: Mapping[Role, Counter[str]]) -> list[str]:
    """A sentence for each thing that stayed blank, with the way to mend it."""
    notes = _missing_columns(catalogue) if catalogue.products else []
    unknown = [one.shop_category for one in catalogue.products if one.shop_category and not one.category]
    if unknown:
        notes.append(
            f"{len(unknown):,} of its products have no category, as fgkg does not know their labels "
            f"({_examples(Counter(unknown))}); map them under [categories] in a --profile."
        )
    for role, values in unread.items():
        what, advice = _ADVICE[role]
        notes.append(f"some {what} were not understood ({_examples(values)}); {advice}.")
    if unclear := _designs_with_unclear_photos(catalogue.products):
        notes.append(
            f"some colourways have no photo of their own ({_examples(unclear)}); "
            "give each colour a variant image in the shop."
        )
    return notes


def _designs_with_unclear_photos(products: list[Product]) -> Counter[str]:
    """The titles of the designs in which a colourway lacks a photo, or shares its main one with another."""
    designs: dict[str, list[Product]] = {}
    for product in products:
        if product.group:
            designs.setdefault(product.group, []).append(product)
    return Counter(
        colourways[0].title or group
        for group, colourways in designs.items()
        if 0 < len({one.images[0] for one in colourways if one.images}) < len(colourways)
    )


def _missing_columns(catalogue: Catalogue) -> list[str]:
    products, roles = catalogue.products, catalogue.columns.keys()
    read = {name for names in catalogue.columns.values() for name in names}
    unused = [key for key in catalogue.extra_columns if key not in map(column_key, read)]
    if catalogue.only_updates and "category" not in roles and (not unused or catalogue.profile.variants):
        return []  # a price list or an inventory
    blank = [] if any(one.title for one in products) else ["titles"]
    if not any(one.shop_category or one.category for one in products):
        blank.append("categories")
    if not blank:
        return []
    candidates = f" (these play no role: {', '.join(unused)[:200]})" if unused else ""
    return [
        f"found no {' or '.join(blank)}. If a column holds them{candidates}, "
        "rename it or map it under [columns] in a --profile."
    ]


def _examples(counts: Counter[str]) -> str:
    shown = [repr(value[:40]) for value, _ in counts.most_common(5)]
    return ", ".join(shown) + f" and {len(counts) - 5:,} more" * (len(counts) > 5)


def describe(catalogue: Catalogue, path: Path) -> str:
    """How the file was understood, for a dry run."""
    products = catalogue.products
    lines = [f"{path}: {len(products):,} products, read with the profile {catalogue.profile.name}"]
    lines += [f"  {role:<12} from {', '.join(names)}" for role, names in catalogue.columns.items()]
    details = {
        "extras": ", ".join(f"x_{key}" for key in catalogue.extra_columns),
        "categories": _tally(
            (one.shop_category, " or ".join(one.category_options) or one.category) for one in products
        ),
        "colours": _tally((one.color, " and ".join(one.color_names)) for one in products if one.color),
    }
    return "\n".join(lines + [f"  {name:<12} {text}" for name, text in details.items() if text])


def _tally(pairs: Iterable[tuple[str | None, str | None]]) -> str:
    # Labels that map to nothing come first, as they are what the user can mend.
    counts = sorted(Counter(pairs).most_common(), key=lambda entry: bool(entry[0][1]))
    shown = [f"{label or '(blank)'} -> {name or '?'} ({count:,})" for (label, name), count in counts[:40]]
    return ", ".join(shown) + f", and {len(counts) - 40} more" * (len(counts) > 40)
