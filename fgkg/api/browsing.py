"""Looking through a collection. Everything is named by its id here, never by a path."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from fgkg.api.base import Base
from fgkg.domain.arguments import Names, as_names
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.domain.browsing import Card, CardKind, Facets, Page, Totals, Vocabulary
    from fgkg.domain.filters import Filters
    from fgkg.domain.scene import SceneGraph
    from fgkg.sources.pictures import Ring

MOST_CARDS = 500
_MOST_NAMES_IN_A_ROW = 12


class BrowsingVerbs(Base):
    """`filters` are `category` and `color` (any of those given) and `attribute` (all of them)."""

    def browse(
        self,
        kind: "CardKind" = "photo",
        *,
        text: str = "",
        after: str = "",
        limit: int = 60,
        **filters: Names,
    ) -> "Page":
        """A page of photos, garments or products. `text` must be in the id, title, category or path."""
        from fgkg.graph.browsing import read_page

        if not 1 <= limit <= MOST_CARDS:
            raise InputError(f"limit is from 1 to {MOST_CARDS}, not {limit}")
        return read_page(self.database, self.collection, kind, self._filters(**filters), text, after, limit)

    def facets(self, kind: "CardKind" = "photo", **filters: Names) -> "Facets":
        """How many there are of each category, colour and attribute."""
        from fgkg.graph.browsing import read_facets

        return read_facets(self.database, self.collection, kind, self._filters(**filters))

    def totals(self) -> "Totals":
        from fgkg.graph.browsing import read_totals

        return read_totals(self.database, self.collection)

    def vocabulary(self) -> "Vocabulary":
        from fgkg.domain.browsing import Vocabulary
        from fgkg.domain.ontology import CATEGORIES, COLORS, FACETS, GARMENTS, PARTS
        from fgkg.graph.editing import own_terms

        return Vocabulary(
            garments=sorted(GARMENTS),
            parts=sorted(PARTS),
            colors=list(COLORS),
            attributes={
                name: sorted(
                    value for facet in FACETS.values() if name in facet.categories for value in facet.values
                )
                for name in CATEGORIES
            },
            own_terms=sorted(own_terms(self.database, self.collection)),
        )

    def scene(self, image_id: str, embeddings: bool = False) -> "SceneGraph | None":
        from fgkg.graph.scene_reader import read_scenes

        found = read_scenes(self.database, self.collection, [image_id], embeddings=embeddings)
        return found[0] if found else None

    def outlines(self, image_id: str) -> "dict[str, list[Ring]] | None":
        """The masks of a photo's garments and parts as polygons, by id. Fill them by the even-odd rule."""
        from fgkg.sources.pictures import outline

        if (scene := self.scene(image_id)) is None:
            return None
        masked = (region for region in scene.regions() if region.mask)
        return {region.id: outline(region.mask or "", scene.width, scene.height) for region in masked}

    def picture(self, image_id: str, size: int = 480, garment: str | None = None) -> bytes | None:
        """A stored photo, or one garment cut from it, as a JPEG. None if its file has gone or changed."""
        from fgkg.graph.browsing import read_picture_source
        from fgkg.sources.pictures import jpeg_of

        paths, box = read_picture_source(self.database, self.collection, image_id, garment)
        return None if garment and not box else jpeg_of(image_id, paths, size, box)

    def cards_for(self, rows: Sequence[Mapping[str, Any]]) -> "list[Card | None]":
        """For each row of a query, the first product or garment that it names, or else its first photo."""
        from fgkg.graph.browsing import cards_named

        names = [list(islice(_names_in(list(row.values())), _MOST_NAMES_IN_A_ROW)) for row in rows]
        cards = cards_named(self.database, self.collection, sorted({name for row in names for name in row}))
        named = ([cards[name] for name in row if name in cards] for row in names)
        return [min(row, key=lambda card: card.kind == "photo", default=None) for row in named]

    def _filters(self, category: Names = (), color: Names = (), attribute: Names = ()) -> "Filters":
        from fgkg.domain.filters import Filters
        from fgkg.graph.editing import own_terms

        categories, colors, attributes = map(as_names, (category, color, attribute))
        own = sorted(own_terms(self.database, self.collection)) if categories or attributes else []
        return Filters(categories, colors, attributes).in_ontology(own, own)


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and len(value) < 4096:  # no path is longer
        yield value
    elif isinstance(value, dict):
        yield from _names_in(value.get("id"))
    elif isinstance(value, list):
        for item in value:
            yield from _names_in(item)
