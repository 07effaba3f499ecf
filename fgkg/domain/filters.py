"""Hard conditions on what a search or a completion may return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fgkg.domain.arguments import Names, as_names
from fgkg.domain.errors import InputError
from fgkg.domain.synonyms import resolve_attribute, resolve_categories, resolve_color

COLOR_SHARE = 0.25
"""A garment has a colour when this much of it does."""


@dataclass(frozen=True)
class Filters:
    """One garment or product must have any of the categories, any of the colours and all the attributes."""

    categories: tuple[str, ...] = ()
    colors: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    min_price: float | None = None
    max_price: float | None = None
    in_stock: bool | None = None
    exclude: tuple[str, ...] = ()
    """Ids."""

    def __post_init__(self) -> None:
        if self.min_price is not None and self.max_price is not None and self.min_price > self.max_price:
            raise InputError(
                f"the lowest price, {self.min_price:g}, is above the highest, {self.max_price:g}"
            )

    @classmethod
    def of(
        cls,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        exclude: Names = None,
    ) -> "Filters":
        """From a verb's arguments, where each list may also be a single name."""
        words = as_names(category), as_names(color), as_names(attribute)
        return cls(*words, min_price, max_price, in_stock, as_names(exclude))

    @property
    def on_garment(self) -> bool:
        return bool(self.categories or self.colors or self.attributes)

    @property
    def on_offer(self) -> bool:
        """Only products can pass these."""
        return (self.min_price, self.max_price, self.in_stock) != (None, None, None)

    def in_ontology(
        self, own_categories: Iterable[str] = (), own_attributes: Sequence[str] = ()
    ) -> "Filters":
        """The same filters with synonyms replaced. An unknown word is an error that offers the nearest."""
        categories = tuple(resolve_categories(self.categories, own_categories))
        only = categories[0] if len(categories) == 1 else None
        return replace(
            self,
            categories=categories,
            colors=tuple(resolve_color(label) for label in self.colors),
            attributes=tuple(resolve_attribute(label, only, own_attributes) for label in self.attributes),
        )
