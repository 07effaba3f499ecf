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
from typing import NamedTuple

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS, FACETS, GROUPS, PARTS, kinds_of, slot_of

MAX_PHRASE_WORDS = 4
BETWEEN_KINDS = re.compile(r"[&/,]|\band\b")
"""A name of several kinds, such as "Trousers & leggings", does not say which an item is."""
_STYLE_GROUPS = ("nickname", "boot height", "boot style", "earring style")
_BETWEEN_CLAUSES = re.compile(r"\sin\s|\s[-\u2013\u2014]\s|[,(|]|:\s", re.IGNORECASE)
_BEFORE_TRIMMINGS = re.compile(r"(?<=\S)\s(?:(?:with|without|for|featuring)\b|w/)", re.IGNORECASE)
_BETWEEN_COLORS = re.compile(r"[/,;&+|\n]|\b(?:and|with)\b", re.IGNORECASE)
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
        bare = re.sub(r"\(.*?\)", "", term.full_name)
        phrases = [name, term.full_name, bare, term.label, *_TABLES["attributes"].get(term.full_name, ())]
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
GROUP_WORDS = _by_key({name: [name] for name in GROUPS}) | {"accessory": "accessories"}
ANY_OF_WORDS = {key: names for word, names in _TABLES["any_of"].items() for key in _keys(word)}
SHADES: dict[str, str] = {shade: color for color, shades in _TABLES["shades"].items() for shade in shades}
"""The colour of each shade."""
SHADE_WORDS = _by_key({shade: [shade, *_TABLES["shades"][color][shade]] for shade, color in SHADES.items()})
_EXACT_WORDS = _by_key({name: [name] for name in (*CATEGORIES, *COLORS, *_TABLES["exact"]["words"])})
DETAIL_WORDS = _by_key({"": [*PARTS, *_TABLES["titles"]["details"]]})
"""The words before which a garment's word only describes a detail, as in "tie waist"."""
DETAIL_PHRASES = _by_key({"": _TABLES["titles"]["phrases"]})
"""The phrases that end in a garment's word and only describe a detail, such as "high top"."""
_TITLE_COLORS = {*COLORS, *_TABLES["titles"]["colors"]}
_THING_WORDS = {garment: _by_key({"": words}) for garment, words in _TABLES["things"].items()}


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


class HeadNoun(NamedTuple):
    """What a title sells: a garment's category, or else the words for a thing such as "shoe polish"."""

    category: str | None = None
    thing: str | None = None
    words: str = ""
    """The garment's own words in the title, such as "ankle boots"."""


def head_noun(title: str) -> HeadNoun:
    """Of "Shirt dress with belt" and of "Dress, tie waist" it is the dress. "Watch strap" is no watch."""
    best, found = 0, HeadNoun()
    for clause in _BETWEEN_CLAUSES.split(title):
        words = words_of(_BEFORE_TRIMMINGS.split(clause)[0])
        # A clause's last noun is its head. A later clause wins only with a surer one, as in "Cape Cod - linen
        # shirt", and then not with an accessory, as in "Coat Ada - detachable belt".
        for weight, noun in reversed(list(_nouns_in(words))):
            if weight > best and (best < 2 or slot_of(noun.category or "") != "accessory"):
                best, found = weight, noun
    return found


def _nouns_in(words: list[str]) -> Iterator[tuple[int, HeadNoun]]:
    """Each noun, weighted 1 where it describes a detail, 3 where it ends the words and 2 elsewhere."""
    phrases = list(phrases_in(words, CATEGORY_WORDS, ATTRIBUTE_WORDS, DETAIL_PHRASES))
    end = 0
    for key, phrase in phrases:
        end += len(phrase)
        named = phrase[-1] if key in DETAIL_PHRASES else key
        category = (
            CATEGORY_WORDS.get(named) or styled_category(key, phrase) or _described_category(key, phrase)
        )
        if not category or category in PARTS:
            continue
        following, after_that = [*words[end : end + 2], "", ""][:2]
        if is_thing_for(phrase[-1], following) and after_that not in DETAIL_WORDS:
            yield 3 if end + 1 == len(words) else 2, HeadNoun(thing=" ".join([*phrase, following]))
        elif key in DETAIL_PHRASES or (following in DETAIL_WORDS and after_that not in DETAIL_WORDS):
            yield 1, HeadNoun(category)
        else:
            yield 3 if end == len(words) else 2, HeadNoun(category, words=" ".join(phrase))


def is_thing_for(garment: str, word: str) -> bool:
    """Whether two words, such as "watch" and "strap", name a thing for a garment."""
    return word in _THING_WORDS["any"] or word in _THING_WORDS.get(garment, ())


def category_in(title: str) -> str | None:
    """The garment that a title sells: "Shirt dress with belt" is a dress."""
    return head_noun(title).category


def styled_category(key: str, words: Sequence[str]) -> str | None:
    """The garment of a phrase that is a style's full name, such as "wrap dress"."""
    styles = [name for name in ATTRIBUTE_WORDS.get(key, ()) if ATTRIBUTES[name].group in _STYLE_GROUPS]
    return _style_category(styles[0]) if styles and words[-1] in CATEGORY_WORDS else None


def _described_category(key: str, words: Sequence[str]) -> str | None:
    """The garment of an attribute's name that ends in it, such as "block heels"."""
    last = CATEGORY_WORDS.get(words[-1])
    return last if any(last in _categories_of(name) for name in ATTRIBUTE_WORDS.get(key, ())) else None


def styles_named(label: str, category: str | None) -> list[str]:
    """What a garment's name says beyond its category: "Ankle boots" are of that height, and are boots."""
    words = words_of(label)
    if not (category and words) or is_exact_word("".join(words)) or BETWEEN_KINDS.search(label):
        return []
    by_facet: dict[str, str] = {}
    for phrase in (label, words[-1]) if words[-1] in CATEGORY_WORDS else (label,):
        for name in [] if is_exact_word(phrase_key(phrase)) else attributes_named(phrase, category):
            if ATTRIBUTES[name].group in _STYLE_GROUPS:
                by_facet.setdefault(ATTRIBUTES[name].facet, name)
    return list(by_facet.values())


def color_parts(text: str) -> list[str]:
    """The parts of a name for several colours, such as "Black/White"."""
    return _BETWEEN_COLORS.split(text)


def color_in(text: str) -> str | None:
    """The main colour in a shop's name for it: "Dark navy/white" is blue, "Rose red" is red."""
    for part in color_parts(text):
        phrases = phrases_in(words_of(part), COLOR_WORDS)
        if keys := [key for key, _ in phrases if key in COLOR_WORDS]:
            basic = [key for key in keys if key in COLORS or key == "gray"]
            return COLOR_WORDS[basic[-1] if basic else keys[0]]
    return None


def shade_in(text: str, color: str) -> str | None:
    """The shade of this colour that a shop's name for it states: "Dark navy/white" is navy."""
    keys = (key for key, _ in phrases_in(words_of(color_parts(text)[0]), SHADE_WORDS))
    return next((SHADE_WORDS[key] for key in keys if SHADES.get(SHADE_WORDS.get(key, "")) == color), None)


def colors_in_title(title: str) -> list[str]:
    """The colours that a title states. "Ada dress in rose" is pink, but in "Rose dress" it may be a name."""
    names = []
    for number, clause in enumerate(_BETWEEN_CLAUSES.split(title)):
        for part in color_parts(_BEFORE_TRIMMINGS.split(clause)[0]):
            words = words_of(part)
            if sure := [word for word in words if word in _TITLE_COLORS]:
                names.append(color_in(" ".join(sure)))
            elif number:
                names.append(color_named(part))
    return list(dict.fromkeys(filter(None, names)))


def nearest_names(word: str, words: Mapping[str, str]) -> list[str]:
    """The three names whose words are spelled most like this one."""
    close = difflib.get_close_matches(phrase_key(word)[:60], words, n=12, cutoff=0.0)
    return list(dict.fromkeys(words[key] for key in close))[:3]


def _unknown(kind: str, word: str, words: Mapping[str, str]) -> InputError:
    return InputError(f"unknown {kind} {word!r}; the nearest are {', '.join(nearest_names(word, words))}")


def synonyms_of(label: str, name: str) -> list[str]:
    """The other words that mean just this `Category`, `Attribute` or `Color`."""
    if label == "Attribute":
        return list(_TABLES["attributes"].get(ATTRIBUTES[name].full_name, ()))
    words = _TABLES["categories" if label == "Category" else "colors"].get(name, ())
    return [word for word in words if is_exact_word(phrase_key(word))]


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
    raise _unknown("category", label, CATEGORY_WORDS | GROUP_WORDS | own_words)


def resolve_categories(labels: Iterable[str], own: Iterable[str] = ()) -> list[str]:
    """The categories that labels name. A label may also name a group, such as outerwear."""
    own = list(own)
    names = (GROUP_WORDS.get(phrase_key(label)) or resolve_category(label, own) for label in labels)
    return list(dict.fromkeys(kind for name in names for kind in kinds_of(name)))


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
