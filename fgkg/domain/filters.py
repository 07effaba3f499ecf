"""Hard conditions on what a search or a completion may return."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from fgkg.domain.arguments import Names, as_names
from fgkg.domain.errors import InputError
from fgkg.domain.kinds import Kind, color_of

COLOR_SHARE = 0.25
"""A garment has a colour when this much of it does."""
AUDIENCES = ("women", "men", "children", "unisex")
_CONDITION = re.compile(r"\s*([^=!<>]*[^=!<>\s])\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    """A test on one property of a node, which may be one of the shop's own columns."""

    key: str
    operator: str
    values: tuple[str, ...]
    """Several only for `=`, where any may match, and for `!=`, where none may."""

    @classmethod
    def parse_all(cls, texts: Iterable[str]) -> tuple[Condition, ...]:
        """From texts such as `brand=Acme` and `price<50`."""
        values: dict[tuple[str, str, str], list[str]] = {}
        for text in texts:
            if not (match := _CONDITION.fullmatch(text)) or not match[3]:
                raise InputError(f"a condition looks like brand=Acme or price<50; got {text!r}")
            operator = match[2].replace("==", "=")
            values.setdefault((match[1], operator, "" if operator in ("=", "!=") else text), []).append(
                match[3]
            )
        return tuple(cls(key, operator, tuple(own)) for (key, operator, _), own in values.items())


@dataclass(frozen=True)
class Filters:
    """One garment or product must have any of the categories, any of the colours and all the attributes."""

    categories: tuple[str, ...] = ()
    colors: tuple[str, ...] = ()
    """Colours or shades."""
    attributes: tuple[str, ...] = ()
    min_price: float | None = None
    max_price: float | None = None
    in_stock: bool | None = None
    exclude: tuple[str, ...] = ()
    """Ids."""
    audience: str | None = None
    """Items for another audience fail. Those with none pass, and unisex ones pass for adults."""
    where: tuple[Condition, ...] = ()
    styles: tuple[Kind, ...] = ()
    """An item of a category that is named here needs one of its attributes: a shoe must be a boot."""

    def __post_init__(self) -> None:
        if self.audience not in (None, *AUDIENCES):
            raise InputError(f"the audience is one of {', '.join(AUDIENCES)}; got {self.audience!r}")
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
        audience: str | None = None,
        where: Names = None,
    ) -> Filters:
        """From a verb's arguments, where each list may also be a single name."""
        words = as_names(category), as_names(color), as_names(attribute)
        return cls(
            *words,
            min_price,
            max_price,
            in_stock,
            as_names(exclude),
            audience,
            Condition.parse_all(as_names(where)),
        )

    @property
    def on_garment(self) -> bool:
        return bool(self.categories or self.colors or self.attributes)

    @property
    def on_offer(self) -> bool:
        """Only products can pass these."""
        return (self.min_price, self.max_price, self.in_stock) != (None, None, None)

    @property
    def color_names(self) -> list[str]:
        """The colours, with each shade as the colour that it belongs to."""
        return list(dict.fromkeys(map(color_of, self.colors)))
