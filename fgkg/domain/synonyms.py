"""Ordinary words for the vocabulary: trousers are `pants`, gray is `grey`, striped is `stripe`.

`*_named` reads a whole label, `*_in` finds one inside a title, and `resolve_*` is `*_named` with an error
that offers the nearest names.
"""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from importlib.resources import files

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS, FACETS, PARTS

MAX_PHRASE_WORDS = 4
_ENDS_THE_NAME = re.compile(r"\b(?:with|without|in|for|featuring)\b|\s[-\u2013|]\s|[,(]", re.IGNORECASE)
_TABLES = tomllib.loads(files(__package__).joinpath("synonyms.toml").read_text("utf-8"))


def words_of(text: str) -> list[str]:
    """The words in lower case, without accents, punctuation or a possessive's s."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"[^\W_]+", re.sub(r"['\u2019]s\b", "", plain))


def phrase_key(text: str) -> str:
    """A lookup key that is the same for "T-Shirt", "t shirt" and "tshirt"."""
    return "".join(words_of(text))


def _keys(phrase: str) -> list[str]:
    key = phrase_key(phrase)
    if key.endswith(("ch", "sh", "ss", "x")):
        return [key, f"{key}es"]
    return [key] if key.endswith("s") else [key, f"{key}s"]


def _by_key(table: Mapping[str, Iterable[str]]) -> dict[str, str]:
    return {key: name for name, phrases in table.items() for phrase in phrases for key in _keys(phrase)}


def _attribute_words() -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, term in ATTRIBUTES.items():
        bare = re.sub(r"\(.*?\)", "", term.fashionpedia_name)
        phrases = [name, term.fashionpedia_name, bare, *_TABLES["attributes"].get(term.fashionpedia_name, ())]
        if term.facet == "neckline":
            phrases += [f"{bare} neck", f"{bare} neckline"]
        for key in {key for phrase in phrases for key in _keys(phrase)}:
            names.setdefault(key, []).append(name)
    return names


def _categories_of(attribute: str) -> frozenset[str]:
    return FACETS[ATTRIBUTES[attribute].facet].categories


def _style_category(style: str) -> str:
    categories = _categories_of(style)
    return "top" if "top" in categories else min(categories)


CATEGORY_WORDS = {
    **{key: _style_category(style) for style in _TABLES["nouns"]["styles"] for key in _keys(style)},
    **_by_key(_TABLES["categories"]),
    **_by_key({name: [name] for name in CATEGORIES}),
}
COLOR_WORDS = _by_key({name: [name, *_TABLES["colors"][name]] for name in COLORS})
ATTRIBUTE_WORDS = _attribute_words()
"""The attributes of each word. One can name several: "wrap" is a skirt's, a coat's and a dress's."""
HAVING_WORDS = _by_key(_TABLES["having"])
"""The part that a word says a garment has: "hooded" says hood."""
FAMILY_WORDS: dict[str, list[str]] = _TABLES["families"]
_EXACT_WORDS = _by_key({name: [name] for name in (*CATEGORIES, *COLORS, *_TABLES["exact"]["words"])})


def category_named(label: str) -> str | None:
    """The garment or part that a label names: "Trousers", "sneakers", "shirt, blouse"."""
    return CATEGORY_WORDS.get(phrase_key(label)) or CATEGORY_WORDS.get(phrase_key(label.split(",")[0]))


def color_named(label: str) -> str | None:
    return COLOR_WORDS.get(phrase_key(label))


def attributes_named(label: str, category: str | None = None) -> list[str]:
    """Every attribute that a label can mean; with a category, only those that apply to it."""
    names = [label] if label in ATTRIBUTES else ATTRIBUTE_WORDS.get(phrase_key(label), [])
    return [name for name in names if category is None or category in _categories_of(name)]


def attribute_named(label: str, category: str | None = None) -> str | None:
    """The attribute that a label names. The category settles a word with several meanings."""
    fitting = attributes_named(label, category) if category else []
    if fitting:
        return fitting[0]
    names = attributes_named(label)
    return names[0] if len(names) == 1 else None


def phrases_in(words: Sequence[str], *tables: Container[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Cuts words into the longest phrases that the tables know, each as its key and its words."""
    start = 0
    while start < len(words):
        ends = range(min(len(words), start + MAX_PHRASE_WORDS), start + 1, -1)
        known = (end for end in ends if any("".join(words[start:end]) in table for table in tables))
        end = next(known, start + 1)
        yield "".join(words[start:end]), words[start:end]
        start = end


def stated_category(label: str) -> str:
    """The ontology's name for it, or else the label as a category of the user's own."""
    return category_named(label) or label.strip().lower()


def category_in(title: str) -> str | None:
    """The garment that a title sells: "Shirt dress with belt" is a dress."""
    for piece in _ENDS_THE_NAME.split(title):
        phrases = phrases_in(words_of(piece), CATEGORY_WORDS, ATTRIBUTE_WORDS)
        named = [CATEGORY_WORDS.get(key) or styled_category(key, words) for key, words in phrases]
        if garments := [name for name in named if name and name not in PARTS]:
            return garments[-1]
    return None


def styled_category(key: str, words: Sequence[str]) -> str | None:
    """The garment of a phrase that is a style's full name, such as "wrap dress"."""
    styles = [name for name in ATTRIBUTE_WORDS.get(key, ()) if ATTRIBUTES[name].group == "nickname"]
    return _style_category(styles[0]) if styles and words[-1] in CATEGORY_WORDS else None


def color_in(text: str) -> str | None:
    """The main colour in a shop's name for it: "Dark navy/white" is blue, "Rose red" is red."""
    for piece in re.split(r"[/,&+|]|\b(?:and|with)\b", text):
        phrases = phrases_in(words_of(piece), COLOR_WORDS)
        if keys := [key for key, _ in phrases if key in COLOR_WORDS]:
            basic = [key for key in keys if key in COLORS or key == "gray"]
            return COLOR_WORDS[basic[-1] if basic else keys[0]]
    return None


def _unknown(kind: str, word: str, words: Mapping[str, str]) -> InputError:
    """An error that offers the three names whose words are spelled most like this one."""
    close = difflib.get_close_matches(phrase_key(word)[:60], words, n=12, cutoff=0.0)
    nearest = list(dict.fromkeys(words[key] for key in close))[:3]
    return InputError(f"unknown {kind} {word!r}; the nearest are {', '.join(nearest)}")


def own_category_words(categories: Iterable[str]) -> dict[str, str]:
    return _by_key({name: [name] for name in categories if name not in CATEGORIES})


def is_exact_word(key: str) -> bool:
    """Whether the name loses nothing: trousers are just pants, but sneakers are more than shoes."""
    return key in _EXACT_WORDS


def resolve_category(label: str, own: Iterable[str] = ()) -> str:
    """The category that a label names. `own` are the user's categories, which win over a synonym."""
    own_words = own_category_words(own)
    if name := own_words.get(phrase_key(label)) or category_named(label):
        return name
    raise _unknown("category", label, CATEGORY_WORDS | own_words)


def resolve_categories(labels: Iterable[str], own: Iterable[str] = ()) -> list[str]:
    """The categories that labels name. A label may also name a family, such as outerwear."""
    own = list(own)
    families = (FAMILY_WORDS.get(phrase_key(label)) or [resolve_category(label, own)] for label in labels)
    return list(dict.fromkeys(name for family in families for name in family))


def resolve_color(label: str) -> str:
    if name := color_named(label) or color_in(label):
        return name
    raise _unknown("colour", label, COLOR_WORDS)


def resolve_attribute(label: str, category: str | None = None, own: Iterable[str] = ()) -> str:
    """The attribute that a label names. `own` are the user's attributes."""
    own_names = {phrase_key(name): name for name in own}
    if name := attribute_named(label, category) or own_names.get(phrase_key(label)):
        return name
    if names := attributes_named(label):
        raise InputError(f"the attribute {label!r} can mean {', '.join(names)}: name one of them")
    raise _unknown("attribute", label, {key: names[0] for key, names in ATTRIBUTE_WORDS.items()})
