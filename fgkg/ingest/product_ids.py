"""An id, once given, stays: finds the stored product that each of a catalogue's products is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from fgkg.domain.catalogue import Product
from fgkg.graph.database import Database, Row
from fgkg.graph.identity import uid_prefix
from fgkg.graph.items import existing_ids

_KNOWN = """
CALL () {
  MATCH (p:Fgkg) WHERE p.uid STARTS WITH $prefix RETURN p
  UNION ALL
  MATCH (p:FgkgAbsent) WHERE p.uid STARTS WITH $prefix RETURN p
}
RETURN p.id AS id, p.group AS group, coalesce(p.skus, []) AS skus, p.images[0] AS image,
  p.in_stock AS in_stock, coalesce(p.stated_attributes, []) AS attributes, p:FgkgAbsent AS absent,
  p:FgkgAbsent OR $feed IN [(feed)-[:LISTS]->(p) | feed.name] AS in_feed
"""


class KnownProducts:
    """The collection's products, present and absent. They are read only if the ids leave a doubt."""

    def __init__(
        self,
        database: Database,
        collection: str,
        feed: str,
        products: Sequence[Product],
        listed: Sequence[Row],
    ) -> None:
        """`listed` is what `listed_in_feed` gives."""
        ids = {product.id for product in products} - {row["id"] for row in listed}
        settled = (
            not any(one.id_is_derived for one in products)
            and existing_ids(database, collection, "Product", ids) == ids
        )
        found = [] if settled else database.read(_KNOWN, prefix=uid_prefix("Product", collection), feed=feed)
        self.settled = settled
        self.by_id: dict[str, Row] = {row["id"]: row for row in found}
        uses = Counter(sku for row in found for sku in row["skus"])
        self.by_sku = {sku: row for row in found for sku in row["skus"] if uses[sku] == 1}
        self.by_group: defaultdict[str | None, list[Row]] = defaultdict(list)
        for row in found:
            self.by_group[row["group"]].append(row)

    def keep_ids(self, products: Sequence[Product]) -> None:
        """Gives each product the id that it had, although a new print or colour option would change it."""
        stated = {product.id for product in products if not product.id_is_derived}
        pairs = [
            (_likeness(product, row), -place, row["id"])
            for place, product in enumerate(products)
            if product.id_is_derived or product.id not in self.by_id
            for row in self._candidates(product)
            if row["id"] not in stated
        ]
        kept: dict[int, str] = {}
        taken = set(stated)
        for _, place, id in sorted(pairs, reverse=True):
            if -place not in kept and id not in taken:
                kept[-place] = id
                taken.add(id)
        for place, product in enumerate(products):
            if place in kept:
                product.id = kept[place]
            elif product.id_is_derived and (product.id in taken or product.id in self.by_id):
                spares = (f"{product.id}:{number}" for number in count(2))
                product.id = next(id for id in spares if id not in taken and id not in self.by_id)
            taken.add(product.id)

    def are_sizes(self, rows: Sequence[Product]) -> bool:
        """Whether most rows are the sizes of products that another file lists, as in a price list."""
        stored = (self.by_sku.get(row.id) for row in rows if row.id not in self.by_id)
        return sum(bool(one and not one["in_feed"]) for one in stored) > len(rows) / 2

    def as_updates(self, rows: Iterable[Product]) -> tuple[list[Product], list[Product]]:
        """A price list's rows as one update for each stored product, and the rows that name none."""
        if self.settled:
            return list(rows), []
        sizes: defaultdict[str, list[Product]] = defaultdict(list)
        unknown: list[Product] = []
        for row in rows:
            names = (self.by_id.get(row.id), *(self.by_sku.get(sku) for sku in (*row.skus, row.id)))
            stored = next(filter(None, names), None)
            (unknown if stored is None or stored["absent"] else sizes[stored["id"]]).append(row)
        return [_as_update(self.by_id[id], rows) for id, rows in sizes.items()], unknown

    def _candidates(self, product: Product) -> Iterable[Row]:
        names = product.skus or [product.id]
        # Two shops in one collection may number their SKUs alike, so another design must be of this feed.
        for row in filter(None, (lookup.get(name) for name in names for lookup in (self.by_sku, self.by_id))):
            if row["in_feed"] or (product.group and row["group"] == product.group):
                yield row
        designs = self.by_group[product.group] if product.group else []
        for row in (*designs, *filter(None, [self.by_id.get(product.id)])):
            shorter, longer = sorted((f"{row['id']}:", f"{product.id}:"), key=len)
            if longer.startswith(shorter) and not _is_another_print(product, row):
                yield row


def _is_another_print(product: Product, stored: Row) -> bool:
    """Whether both its SKUs and its stated attributes differ. Either alone may be a shop's renaming."""
    pairs = ({*product.skus}, {*stored["skus"]}), ({*product.attributes}, {*stored["attributes"]})
    return all(ours and theirs and not (ours <= theirs or theirs <= ours) for ours, theirs in pairs)


def _likeness(product: Product, stored: Row) -> tuple[int, bool, bool, bool]:
    return (
        len({*product.skus} & {*stored["skus"], stored["id"]}),
        stored["image"] in product.images[:1],
        stored["attributes"] == product.attributes,
        stored["id"] == product.id,
    )


def _as_update(stored: Row, sizes: list[Product]) -> Product:
    """The lowest price of the sizes, in stock if any is. A size that the list leaves out may be too."""
    if len(sizes) == 1 and sizes[0].id == stored["id"] and not sizes[0].id_is_derived:
        return sizes[0]
    prices = [size.price for size in sizes if size.price is not None]
    stock = [size.in_stock for size in sizes if size.in_stock is not None]
    if not {*stored["skus"]} <= {name for size in sizes for name in (size.id, *size.skus)}:
        stock += [stored["in_stock"] is not False] * bool(stock)
    offer = {"price": min(prices, default=None), "in_stock": any(stock) if stock else None}
    return Product(
        id=stored["id"], currency=sizes[0].currency, extras=sizes[0].extras, place=sizes[0].place
    ).model_copy(update=offer)
