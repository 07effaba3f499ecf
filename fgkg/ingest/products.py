"""Products into the graph, a chunk at a time. A rerun writes only what differs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fgkg.domain.batching import batches
from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.graph.absent import bring_back
from fgkg.graph.database import Transaction
from fgkg.graph.feeds import listed_in_feed
from fgkg.graph.identity import uids
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.product_ids import KnownProducts
from fgkg.ingest.sync import check_feed, remove_from_feed
from fgkg.ingest.writes.product_facts import refresh_products
from fgkg.ingest.writes.products import StoredProduct, is_as_stored, read_products, write_products
from fgkg.readers.catalogues.cells import is_url
from fgkg.readers.catalogues.files import Catalogue
from fgkg.readers.downloads import Downloader, download_folder, forget_download

_PER_TRANSACTION = 500
_MAX_CHUNK = 16_000
_DESCRIBES_A_PRODUCT = {"title", "image", "category", "color"}
_DESCRIBES_AN_OFFER = {"id", "price", "currency", "in_stock"}


@dataclass(frozen=True)
class _Chunk:
    feed: Path
    catalogue: Catalogue | None
    images: dict[str, str]
    """The image id of each path or URL that could be read."""


class ProductIngest:
    def __init__(self, photos: PhotoIngest) -> None:
        self.photos = photos
        self.database, self.collection = photos.database, photos.collection
        self.options, self.summary = photos.options, photos.summary
        self.downloader = Downloader(download_folder(self.collection), self.options.allow_hosts)
        self.planned: dict[str, str] = {}
        """In a dry run, the product that each id or SKU would name."""

    def load_catalogue(self, catalogue: Catalogue, path: Path) -> None:
        for problem in catalogue.problems:
            self.skip(problem)
        if not catalogue.products:
            raise InputError("it has no products" + ", so --sync removed nothing" * self.options.sync)
        listed = listed_in_feed(self.database, self.collection, str(path), "Product")
        known = KnownProducts(self.database, self.collection, str(path), catalogue.products, listed)
        products, left = catalogue.products, []
        if "image" not in catalogue.columns and known.are_sizes(products):
            # Its titles and colours are those of single sizes, and must not replace the product's.
            offer = {role: names for role, names in catalogue.columns.items() if role in _DESCRIBES_AN_OFFER}
            catalogue = replace(catalogue, columns=offer)
            products = [
                Product(**row.model_dump(include=_DESCRIBES_AN_OFFER | {"extras"})) for row in products
            ]
        if catalogue.columns.keys() & _DESCRIBES_A_PRODUCT:
            known.keep_ids(products)
        else:
            products, unknown = known.as_updates(products)
            self._note_unknown(path, [row for row in unknown if row.id not in self.planned])
        self.summary.notes += catalogue.notes
        if self.options.sync and catalogue.nameless_problems:
            self.summary.notes.append(
                f"{path}: --sync removed nothing, as an unread row could be any product."
            )
        elif self.options.sync:
            left = check_feed(
                self.photos, path, "Product", {one.id for one in products}, catalogue.troubled, listed
            )
        self.load(products, path, catalogue)
        remove_from_feed(self.photos, path, "Product", left)

    def load(self, products: Sequence[Product], feed: Path, catalogue: Catalogue | None = None) -> None:
        done = 0
        for some in _growing_chunks(products):
            chunk = _Chunk(feed, catalogue, self._ingest_photos(some, done, len(products)))
            # The few changes of a nightly feed share their transactions.
            for batch in batches(self._differing(chunk, some, done, len(products)), _PER_TRANSACTION):
                if not self.options.dry_run:
                    work = partial(self._apply, chunk=chunk, products=batch, write=True)
                    self.database.change(self.collection, work)
            done += len(some)
        if self.options.dry_run:
            self.planned |= {name: one.id for one in products for name in (*one.skus, one.id)}

    def skip(self, problem: InputError) -> None:
        place, _, cause = str(problem).partition(": ")
        self.summary.skip(place, cause)

    def _note_unknown(self, path: Path, rows: Sequence[Product]) -> None:
        if rows:
            self.summary.count("rows without a product", len(rows))
            names = ", ".join(row.id for row in rows[:5]) + ", ..." * (len(rows) > 5)
            self.summary.notes.append(
                f"{path}: no product has the id or SKU {names}. A file with no title, photo, category "
                "or colour only updates products; ingest their catalogue first."
            )

    def _differing(
        self, chunk: _Chunk, products: Sequence[Product], done: int, total: int
    ) -> Iterator[Product]:
        """Counts all, and gives those that need writing. It takes no lock, so a rerun blocks no one."""
        # One thread compares while the other waits for Neo4j.
        with ThreadPoolExecutor(2, "compare") as pool:
            works = (
                partial(self._apply, chunk=chunk, products=one) for one in batches(products, _PER_TRANSACTION)
            )
            for outcomes, pending in pool.map(self.database.read_with, works, buffersize=2):
                for outcome, number in outcomes.items():
                    self.summary.count(f"products {outcome}", number)
                yield from pending
                done += outcomes.total()
                if not chunk.images:  # else their photos, which take far longer, have been counted
                    self.photos.report("products", done, total)

    def _apply(
        self, tx: Transaction, chunk: _Chunk, products: list[Product], write: bool = False
    ) -> tuple[Counter[str], list[Product]]:
        """How the products differ from the stored ones, and those that need writing."""
        ids = [product.id for product in products]
        returned = bring_back(tx, uids("Product", self.collection, ids)) if write else []
        stored = read_products(tx, self.collection, ids)
        outcomes, pending, changes = Counter[str](), [], []
        for product in products:
            if (row := stored.get(product.id)) and is_as_stored(row, product, chunk.images, str(chunk.feed)):
                outcomes["unchanged"] += 1
                continue
            old = StoredProduct.of(row) if row else None
            new = _updated(old, product, chunk)
            same = new.same_as(old)
            outcomes["added" if old is None else "unchanged" if same else "changed"] += 1
            if old is None or not same or new.feeds != old.feeds:
                pending.append(product)
                changes.append((old, new))
        if write:
            write_products(tx, self.collection, str(chunk.feed), changes)
            refresh_products(tx, self.collection, [key.split("/", 2)[2] for key in returned])
        return outcomes, pending

    def _ingest_photos(self, products: Sequence[Product], before: int, total: int) -> dict[str, str]:
        named_at = {
            reference: product.place for product in reversed(products) for reference in product.images
        }
        references = list(dict.fromkeys(reference for product in products for reference in product.images))
        files = self._download([reference for reference in references if is_url(reference)], named_at)
        files |= {reference: Path(reference) for reference in references if not is_url(reference)}
        if not files:
            return {}

        report, skipped_before = self.photos.report, len(self.summary.skipped)
        self.photos.report = lambda _, done, of: report(
            "products", before + len(products) * done // of, total
        )
        try:
            image_ids = self.photos.ensure(list(files.values()))
        finally:
            self.photos.report = report

        # A failure is told by the row and the address that the user knows, not by the file in the cache.
        failed = {str(path): reference for reference, path in files.items() if path not in image_ids}
        failures, self.summary.skipped[skipped_before:] = self.summary.skipped[skipped_before:], []
        for failure in failures:
            reference = failed.get(failure.where, failure.where)
            self.summary.skip(named_at.get(reference, reference), f"{reference}: {failure.cause}")
            if is_url(reference) and not self.options.dry_run:
                forget_download(files[reference])  # so that the next run fetches it again
        return {reference: image_ids[path] for reference, path in files.items() if path in image_ids}

    def _download(self, urls: list[str], named_at: dict[str, str]) -> dict[str, Path]:
        files = {url: path for url in urls if (path := self.downloader.cached(url))}
        if self.options.dry_run or not self.options.download:
            outcome = "photos to download" if self.options.download else "photos not downloaded"
            self.summary.count(outcome, len(urls) - len(files))
            return files
        unchecked = []
        # Cached photos are asked for too, since a shop may replace one at the same address.
        for done, (url, result) in enumerate(self.downloader.fetch_all(urls), 1):
            if not isinstance(result, InputError):
                files[url] = result
                self.summary.count("photos downloaded", url in self.downloader.written)
            elif url in files:
                unchecked.append(result)
            else:
                self.summary.skip(named_at[url], result)
            self.photos.report("downloads", done, len(urls))
        self.downloader.written.clear()
        if unchecked:
            self.summary.notes.append(
                f"{len(unchecked):,} photos could not be checked for changes, so their earlier downloads "
                f"were used; first {unchecked[0]}"
            )
        return files


def _growing_chunks(products: Sequence[Product]) -> Iterator[Sequence[Product]]:
    """Small chunks first, so that results show soon; then large ones, as each restarts the workers."""
    start, size = 0, _PER_TRANSACTION
    while start < len(products):
        yield products[start : start + size]
        start, size = start + size, min(2 * size, _MAX_CHUNK)


def _updated(old: StoredProduct | None, product: Product, chunk: _Chunk) -> StoredProduct:
    feeds = old.feeds if old else []
    if old and chunk.catalogue:
        product = chunk.catalogue.over(old.product, product)
    # A price list is not what keeps a product in the graph.
    if str(chunk.feed) not in feeds and not (old and chunk.catalogue and chunk.catalogue.only_updates):
        feeds = [*feeds, str(chunk.feed)]
    # A photo that cannot be read today stays as it was.
    known = old.photos if old else {}
    photos: dict[str, str] = {}
    for reference in product.images:
        image_id = chunk.images.get(reference) or known.get(reference)
        if image_id and image_id not in photos.values():
            photos[reference] = image_id
    return StoredProduct(product, photos, feeds)
