"""What a filter's word for a garment or a colour means, exactly: boots are not just any shoes."""

from collections.abc import Iterable
from typing import NamedTuple

from fgkg.domain import synonyms
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import ATTRIBUTES, FACETS, GARMENTS
from fgkg.domain.synonyms import ANY_OF_WORDS, GROUP_WORDS, SHADE_WORDS, SHADES, phrase_key


class Kind(NamedTuple):
    category: str
    """Or a group of them."""
    attribute: str | None = None


def kinds_named(word: str, own: Iterable[str] = ()) -> list[Kind]:
    """The garments that a word stands for, any of which will do. `own` are the user's categories."""
    key, own = phrase_key(word), list(own)
    if name := synonyms.own_category_words(own).get(key) or GROUP_WORDS.get(key):
        return [Kind(name)]
    if synonyms.is_exact_word(key) and (name := synonyms.category_named(word)):
        return [Kind(name)]
    words = synonyms.words_of(word)
    category = synonyms.category_named(word) or synonyms.styled_category(key, words)
    if category is None:
        return _described(words) or [Kind(synonyms.resolve_category(word, own))]
    if "," in word:  # Fashionpedia's "shirt, blouse"
        return [Kind(category)]
    attributes = ANY_OF_WORDS.get(key) or synonyms.attributes_named(word)
    if kinds := [kind for name in attributes for kind in _kinds_with(name, category)]:
        return kinds
    styles = [name for facet in FACETS.values() if category in facet.categories for name in facet.values]
    nearest = synonyms.nearest_names(word, {name: name for name in styles if _is_style(name)})
    raise InputError(
        f"the graph does not tell {word!r} from any other {category}; "
        f"the nearest are {', '.join([category, *nearest])}"
    )


def _is_style(attribute: str) -> bool:
    return ATTRIBUTES[attribute].group == "nickname"


def _kinds_with(attribute: str, category: str) -> list[Kind]:
    """A style counts in every category that has it, as a puffer may be a jacket or a coat."""
    suited = FACETS[ATTRIBUTES[attribute].facet].categories
    return [
        Kind(name, attribute)
        for name in dict.fromkeys([category, *GARMENTS])
        if name in suited and (name == category or _is_style(attribute))
    ]


def _described(words: list[str]) -> list[Kind]:
    """An attribute and then a category, as in "maxi dresses"."""
    if words and synonyms.is_exact_word(words[-1]) and (category := synonyms.category_named(words[-1])):
        return [Kind(category, name) for name in synonyms.attributes_named(" ".join(words[:-1]), category)]
    return []


def color_or_shade(word: str) -> str:
    """The colour or the shade that a word names. Any finer word is an error."""
    if shade := SHADE_WORDS.get(phrase_key(word)):
        return shade
    color = synonyms.resolve_color(word)
    if synonyms.is_exact_word(phrase_key(word)):
        return color
    nearest = [color, *(shade for shade in SHADES if SHADES[shade] == color)]
    raise InputError(
        f"the graph does not tell {word!r} from any other {color}; the nearest are {', '.join(nearest)}"
    )


def color_of(name: str) -> str:
    """The colour of a shade; a colour stands for itself."""
    return SHADES.get(name, name)
