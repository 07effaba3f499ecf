"""A product's category, from the shop's labels and its title."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from fgkg.domain import synonyms
from fgkg.domain.ontology import PARTS
from fgkg.readers.catalogues.profiles import Profile
from fgkg.readers.tables import column_key

_TAXONOMY = tomllib.loads(files(__package__).joinpath("google_taxonomy.toml").read_text("utf-8"))
_GOOGLE_NAMES: dict[str, str] = {number: name for number, (name, *_) in _TAXONOMY["categories"].items()}
_GOOGLE_OPTIONS: dict[str, list[str]] = {
    column_key(name): options for name, *options in _TAXONOMY["categories"].values()
}
_GOOGLE_ROOTS = {column_key(name) for name in _TAXONOMY["apparel_roots"]}
_OTHER_ROOTS = {column_key(name) for name in _TAXONOMY["other_roots"]}


class Category(NamedTuple):
    """The fields of a Product that say what it is."""

    category: str | None
    shop_category: str | None
    category_options: tuple[str, ...] = ()
    category_from_title: bool = False


class CategoryReader:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        # Labels repeat, and reading one is the slow part.
        self.options = cache(self._options)
        self._head_noun = cache(synonyms.head_noun)

    def category(self, labels: list[str], title: str) -> Category:
        # The narrowest label wins: a shop's "Cardigans" over Google's "Shirts & Tops".
        known = [(label, options) for label in labels if (options := self.options(label))]
        if self.profile.list_separator and len(known) > 1:
            # A shop that lists shorts under "Shorts" and under "Pants sale" gives its labels in no order.
            named = self._head_noun(title).category
            known = [(label, options) for label, options in known if named in options] or known
        label, options = min(known, key=lambda reading: len(reading[1]), default=(None, []))
        if len(options) == 1:
            return Category(options[0], label)
        first_label = labels[0] if labels else None
        if not options and first_label and self.profile.own_categories and self.options(first_label) is None:
            return Category(_own_name(first_label.rpartition(">")[2]) or None, first_label)
        guess, thing, _ = self._head_noun(title)
        if thing or not options:
            return Category(guess or thing, label or first_label, category_from_title=bool(guess or thing))
        if guess not in options:
            # With the label's help, any word will do: "Denim short w/ belt" under "Bottoms".
            words = reversed(synonyms.words_of(title))
            found = (synonyms.CATEGORY_WORDS.get(word + end) for word in words for end in ("", "s"))
            guess = next((name for name in found if name in options), None)
        return Category(guess, label) if guess else Category(options[0], label, tuple(options))

    def _options(self, label: str) -> list[str] | None:
        """The categories that a label allows: one, several or none. None if the label is unknown."""
        if (options := self.profile.categories.get(column_key(label))) is not None:
            return options
        if self.profile.google_taxonomy:
            number = re.sub(r"[.,]0$|[.,\s](?=\d{3}$)", "", label)  # also as 2271.0 and 2,271
            label = _GOOGLE_NAMES.get(number, label)
        steps = re.split(self.profile.between_steps, label)
        root = column_key(steps[0]) if len(steps) > 1 else None
        taxonomy = _GOOGLE_OPTIONS if self.profile.google_taxonomy or root in _GOOGLE_ROOTS else {}
        # The last two steps of a path such as "Women > Dresses > Maxi", each with the step before it.
        for parent, step in reversed(list(zip(["", *steps], steps, strict=False))[-2:]):
            key = column_key(step)
            if (options := self.profile.categories.get(key, taxonomy.get(key))) is not None:
                return options
            if root in _OTHER_ROOTS and self.profile.google_taxonomy:
                return [_own_name(step)] if key else None  # a dog's coat is no coat
            if thing := _thing_under(parent, step):
                return [thing]
            if (name := synonyms.category_named(step)) and "," not in step:
                return [name] if name not in PARTS else None
            if options := _categories_in(step):
                return options
        return None


def _own_name(label: str) -> str:
    return " ".join(label.lower().split())


def _thing_under(parent: str, step: str) -> str | None:
    """The name of what a path such as "Watches > Straps" holds, if that is a thing for a garment."""
    garment, word = synonyms.phrase_key(parent), synonyms.phrase_key(step)
    for singular in (garment.removesuffix("es"), garment.removesuffix("s"), garment):
        if singular in synonyms.CATEGORY_WORDS and synonyms.is_thing_for(singular, word):
            return f"{singular} {word}"
    return None


def _categories_in(step: str) -> list[str]:
    """The categories of a label such as "Coats & Jackets". A thing for a garment is a category of its own."""
    parts = re.split(r"[&/,]|\band\b", step, flags=re.IGNORECASE)
    nouns = [synonyms.head_noun(part) for part in parts]
    if nouns[-1].thing:  # "Coat & Hat Racks" holds no coats, but "Belts & Belt Buckles" holds belts
        nouns = [noun for noun, part in zip(nouns, parts, strict=True) if part.strip().lower().endswith("s")]
    garments = [noun.category for noun in nouns if noun.category]
    is_thing = not garments and any(synonyms.head_noun(part).thing for part in parts)
    return [_own_name(step)] if is_thing else list(dict.fromkeys(garments))


def styles_in_label(label: str, category: str | None) -> list[str]:
    """The styles that a category label implies: "Jeans" says more than the category `pants`."""
    return synonyms.styles_named(re.split("[>/]", label)[-1].strip(), category)
