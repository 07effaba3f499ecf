"""A data set's words for classes, attributes and colours, in the ontology's terms."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from fgkg.domain import synonyms
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, FACETS, PARTS, first_term
from fgkg.domain.scene import Attribute, Color
from fgkg.readers.annotations.notes import Notes

MAX_WORDS = 6
"""A longer attribute value is somebody's remark."""

# DeepFashion2 calls its T-shirts "short_sleeved_shirt" in COCO files, and "short sleeve top" in its own.
_DEEPFASHION2 = {
    "shortsleevedshirt": "short sleeve top",
    "longsleevedshirt": "long sleeve top",
    "vestdress": "sleeveless dress",
    "slingdress": "sleeveless dress",
    "sling": "camisole",
}
# The last words of classes in DeepFashion2, ModaNet and Colorful Fashion.
_NOUNS = {
    "outwear": "jacket",
    "outerwear": "jacket",
    "outer": "jacket",
    "scarf tie": "scarf",
    "sunglass": "glasses",
    "short": "shorts",
}
_BY_FASHIONPEDIA_NAME = {term.full_name: term for term in ATTRIBUTES.values()}
_FACET_OF_KEY = {synonyms.phrase_key(facet): facet for facet in FACETS} | {
    "sleeve": "sleeve length",
    "sleeves": "sleeve length",
    "neck": "neckline",
    "print": "pattern",
    "fabric": "material",
}
_TOOL_KEYS = {"occluded", "rotation", "trackid", "keyframe", "outside", "generated", "truncated", "difficult"}
_UNSET = {"", "false", "no", "none", "null", "na", "undefined", "unknown", "other"}


@dataclass(frozen=True)
class LabelClass:
    written: str
    category: str
    is_part: bool
    attributes: tuple[Attribute, ...] = ()
    """What its name says besides the category: jeans are pants with the attribute jeans."""


def own_class(name: str, is_part: bool) -> LabelClass:
    """The class without synonyms. `is_part` counts only for a name that the ontology lacks."""
    category = " ".join((first_term(name) or name).split())
    return LabelClass(name, category, category in PARTS if category in CATEGORIES else is_part)


def label_classes(names: Collection[str], parts: Collection[str] = ()) -> dict[str, LabelClass]:
    """The meaning of each of a data set's class names. `parts` are those that it calls parts of garments."""
    keys = {name: synonyms.phrase_key(name) for name in names}
    is_deepfashion2 = any(key in _DEEPFASHION2 or key.endswith("outwear") for key in keys.values())
    meanings = _DEEPFASHION2 | ({"vest": "tank"} if is_deepfashion2 else {})  # not a waistcoat
    return {name: _label_class(name, meanings.get(keys[name]), name in parts) for name in names}


def _label_class(name: str, meaning: str | None, is_part: bool) -> LabelClass:
    """A name maps only if all its words are understood, so that `safety vest` stays the user's own."""
    own, words = own_class(name, is_part), synonyms.words_of(meaning or first_term(name))
    if (own.category in CATEGORIES and not meaning) or len(words) > MAX_WORDS:
        return own
    for start in range(len(words)):
        modifier, noun = " ".join(words[:start]), " ".join(words[start:])
        category = _NOUNS.get(noun) or synonyms.category_named(noun)
        if not category or (is_part and category not in PARTS):
            continue
        described = synonyms.attributes_named(modifier, category)[:1]
        if described or not modifier:
            styles = [] if noun in _NOUNS or noun == category else synonyms.attributes_named(noun, category)
            return LabelClass(
                name, category, category in PARTS, tuple(map(attribute, styles[:1] + described))
            )
    return own


def attribute(name: str, group: str | None = None) -> Attribute:
    """The ontology's attribute of exactly this name, or else one of the user's own in `group`."""
    name = " ".join(name.lower().split())
    term = ATTRIBUTES.get(name) or _BY_FASHIONPEDIA_NAME.get(name)
    name, group = (term.name, term.group) if term else (name, group or "other")
    return Attribute(name=name, group=group, source="annotated")


def stated_terms(values: dict[str, Any], category: str, notes: Notes) -> Iterator[Attribute | Color]:
    """What an object such as CVAT's `{"pattern": "striped", "colour": "navy", "pleated": true}` states."""
    for key, value in values.items():
        if synonyms.phrase_key(key) in _TOOL_KEYS or value is None:
            continue
        for one in value if isinstance(value, list) else [value]:
            for text in [str(one)] if str(one) in ATTRIBUTES else re.split(r"[,;|]|\s/\s", str(one)):
                if synonyms.phrase_key(text) in _UNSET:
                    continue
                if terms := _terms(key, text.strip(), category):
                    yield from terms
                else:
                    notes.add(
                        "attribute values left out, as they are no word or known colour", f"{key} = {text}"
                    )


def _terms(key: str, text: str, category: str) -> list[Attribute] | list[Color]:
    if text.lower() in ("true", "yes"):  # a checkbox, whose name is the attribute
        key, text = "other", key.replace("_", " ")
    key_words = synonyms.words_of(key)
    if {"color", "colour", "colors", "colours"} & set(key_words):
        colors = filter(None, map(synonyms.color_in, re.split(r"[/&+]|\band\b", text)))
        return [Color(name=name, source="annotated") for name in colors]
    facet = _FACET_OF_KEY.get("".join(key_words)) or _FACET_OF_KEY.get("".join(key_words[:1]))
    # Many values need their key to make sense: "long" under "sleeve length", "v" under "neck".
    for phrase in (" ".join([text, *key_words[:1]]), text):
        fitting = synonyms.attributes_named(phrase, None if facet else category)
        if names := [name for name in fitting if facet in (None, ATTRIBUTES[name].facet)]:
            return [attribute(names[0])]
    is_word = re.search(r"[^\W\d]", text) and len(text.split()) <= MAX_WORDS and text[0] not in "{["
    return [attribute(text, " ".join(key_words))] if is_word else []
