"""What a person asks to change about one item, in their own words."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from fgkg.domain import synonyms
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import GARMENTS, PARTS, exclusive_with
from fgkg.domain.scene import Attribute, Color, Edits

Kind = Literal["product", "garment", "part"]
MAX_TERM_CHARACTERS = 100
MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Edited:
    """An item as it stands after an edit."""

    id: str
    kind: Kind
    category: str | None
    colors: list[str]
    attributes: list[str]
    rejected: bool = False

    @classmethod
    def of(
        cls,
        id: str,
        kind: Kind,
        category: str | None,
        colors: Sequence[Color],
        attributes: Sequence[Attribute],
        rejected: bool = False,
    ) -> Edited:
        return cls(
            id, kind, category, [one.name for one in colors], [one.name for one in attributes], rejected
        )


@dataclass(frozen=True)
class Correction:
    category: str | None = None
    color: str | None = None
    add: Sequence[str] = ()
    remove: Sequence[str] = ()
    new: bool = False
    """Words outside the vocabulary are the user's own terms, not slips."""
    name: str | None = None
    reject: bool = False
    undo: bool = False
    own_terms: Collection[str] = ()
    """Those that the collection has already."""

    def __post_init__(self) -> None:
        corrects = (self.category, self.color, self.name) != (None, None, None) or bool(
            self.add or self.remove
        )
        if corrects + self.reject + self.undo != 1:
            raise InputError("give a category, a colour, attributes or a name; or reject; or undo")

    def after(self, edits: Edits, kind: Kind, category: str | None) -> Edits | None:
        """The earlier edits with this one on top, or None. `category` is the item's present one."""
        if self.reject and kind == "product":
            raise InputError("only garments and parts are rejected; delete a product instead")
        if self.reject or self.undo:
            edits = (
                edits.model_copy(update={"rejected": self.reject})
                if self.reject or edits.rejected
                else Edits()
            )
        elif edits.rejected:
            raise InputError(f"that {kind} was rejected; --undo brings it back")
        else:
            edits = self._corrected(edits.model_copy(deep=True), kind, category)
        return None if edits == Edits() else edits

    def _corrected(self, edits: Edits, kind: Kind, category: str | None) -> Edits:
        if self.name is not None:
            if kind != "garment":
                raise InputError("only a garment takes a name; a product's title comes from its catalogue")
            edits.name = " ".join(self.name.split()) or None
            if len(self.name) > MAX_NAME_CHARACTERS or not (edits.name or "").isprintable():
                raise InputError(f"a name is at most {MAX_NAME_CHARACTERS} printable characters")
        if self.category is not None:
            category = edits.category = self._term(self.category, synonyms.resolve_category)
            if category in (GARMENTS if kind == "part" else PARTS):
                raise InputError(f"a {kind} cannot be a {category}; reject it, or choose another category")
        if self.color is not None:
            if kind == "part":
                raise InputError("parts have no colour; edit the garment that holds it")
            color = synonyms.resolve_color(self.color)
            edits.color = synonyms.shade_in(self.color, color) or color

        def attribute(word: str) -> str:
            return self._term(word, lambda text: synonyms.resolve_attribute(text, category))

        added, removed = [attribute(word) for word in self.add], [attribute(word) for word in self.remove]
        for name in added:
            if clash := [other for other in exclusive_with(name) if other in added and other != name]:
                raise InputError(f"{name} and {clash[0]} contradict each other; choose one")
            if name in removed:
                raise InputError(f"{name} cannot be both added and removed")
            excluded = set(exclusive_with(name))
            earlier = {key: kept for key, kept in edits.attributes.items() if not (kept and key in excluded)}
            edits.attributes = earlier | {name: True}
        edits.attributes |= dict.fromkeys(removed, False)
        return edits

    def _term(self, word: str, resolve: Callable[[str], str]) -> str:
        own = " ".join(word.lower().split())
        if not 0 < len(own) <= MAX_TERM_CHARACTERS or not own.isprintable():
            raise InputError(f"a category or attribute is 1 to {MAX_TERM_CHARACTERS} printable characters")
        if own in self.own_terms:
            return own
        try:
            return resolve(word)
        except InputError as error:
            if self.new:
                return own
            raise InputError(f"{error} (--new adds it as a term of your own)") from error
