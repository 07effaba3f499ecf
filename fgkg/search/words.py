"""The words of a product's text, as search compares them with a sentence's."""

import re
from functools import lru_cache

import snowballstemmer

from fgkg.domain.synonyms import phrase_key, words_of
from fgkg.search.evidence import Listing

DESCRIPTION_WEIGHT = 0.6
"""A description also speaks of other things, such as what to wear the product with."""
DENIED = "-"
"""Marks a word that the text denies, so that "leather-free" is not found as leather."""
_MAX_TEXT = 2000
_DENIAL = re.compile(r"\b(?:no|non|not|without) (\w+)|\b(\w+) free\b")
_STOP_WORDS = frozenset(
    {"a", "an", "and", "at", "for", "in", "is", "it", "of", "on", "or", "the", "to", "with"}
)


def stems_of(text: str) -> set[str]:
    """The same for "heels" and "heeled"."""
    words = _DENIAL.sub(lambda found: DENIED + (found[1] or found[2]), " ".join(words_of(text[:_MAX_TEXT])))
    return {_stem(word) for word in words.split() if word not in _STOP_WORDS}


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def product_words(listing: Listing | None) -> dict[str, float]:
    """Each stem of a product's text, with how much it counts."""
    if listing is None:
        return {}
    labels = [listing.title or "", *listing.labels, *(attribute.name for attribute in listing.attributes)]
    described = dict.fromkeys(stems_of(listing.description or ""), DESCRIPTION_WEIGHT)
    return described | {stem: 1.0 for label in labels for stem in stems_of(label)}


def code_key(text: str) -> str:
    """The same for ids or SKUs that differ only in letter case or in the spaces around them."""
    return f"code {text.strip().casefold()}"


def title_key(text: str) -> str:
    return f"title {phrase_key(text[:_MAX_TEXT])}"


def group_key(group: str) -> str:
    return f"group {group}"


def exact_keys(listing: Listing) -> list[str]:
    """The keys by which this very product is looked up."""
    titles = [title_key(listing.title)] if listing.title and phrase_key(listing.title) else []
    return [
        *map(code_key, [listing.id, *listing.skus]),
        *titles,
        *([group_key(listing.group)] if listing.group else []),
    ]
