"""Reads a sentence or a product's title as a query graph, with each word bound to its own garment."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pydantic import BaseModel

from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, FACETS, PARTS, slot_of
from fgkg.domain.synonyms import (
    ATTRIBUTE_WORDS,
    CATEGORY_WORDS,
    COLOR_WORDS,
    FAMILY_WORDS,
    HAVING_WORDS,
    is_exact_word,
    own_category_words,
    phrases_in,
    styled_category,
    words_of,
)
from fgkg.search.query_graph import MAX_OBJECTS, Predicate, QueryGraph, QueryObject, QueryRelation

_ROLES = {
    "and": "and plus but",
    "or": "or nor",
    "with": "with has having featuring in is are",
    "without": "without no sans except excluding minus",
    "not": "not non",
    "for": "for at during",
    "over": "over ontopof",
    "under": "under underneath beneath",
    "above": "above",
    "below": "below",
    "article": "a an the some any her his their my",
    "filler": "of on to that which it its worn wear wears wearing dressed paired layered pair photo photos "
    "picture pictures image images show me find i want looking something anything someone person "
    "outfit outfits look looks clothes clothing color colour colored coloured pattern patterned",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_COUNTS = {"two": 2, "2": 2, "three": 3, "3": 3, "four": 4, "4": 4}
# Alone, these rarely mean the attribute: a short dress need not have short sleeves.
_NEED_THEIR_NOUN = frozenset(
    {"short", "high", "round", "square", "oval", "boat", "crew", "floor", "hip", "knee", "fly", "classic"}
    | {"regular", "turtle", "illusion", "plant", "bone", "tent", "circle", "bell", "curved", "dress", "seam"}
)
# Cut here first, or "a jacket over shirt" would hold an overshirt.
_BREAKS = re.compile(r"([,;&+]|\.\s|\b(?:over|under)\s)", re.IGNORECASE)


class Understanding(BaseModel):
    """A sentence as a query."""

    graph: QueryGraph
    other_words: list[str] = []
    """Words outside the ontology: only the text embedding and products' titles can match them."""
    finer_words: list[str] = []
    """Words that are in the graph under a broader name, as sneakers are shoes and navy is blue."""
    affirmed: str = ""
    """The sentence without what it denies, since an embedding would take that as wanted."""

    def describe(self) -> str:
        extra = f"by embedding: {' '.join(self.other_words)}" if self.other_words else ""
        return "; ".join(part for part in (self.graph.describe(), extra) if part)


@dataclass
class _Phrase:
    text: str
    role: str = "other"
    categories: Sequence[str] = ()
    color: str | None = None
    attributes: Sequence[str] = ()
    """The attributes that it can mean, one of which is chosen once the garment is known."""
    exact: bool = True
    denied: bool = False
    alternative: bool = False


def _classify(key: str, words: Sequence[str], own: dict[str, str]) -> _Phrase:
    text, exact = " ".join(words), is_exact_word(key)
    attributes = () if key in _NEED_THEIR_NOUN or key in CATEGORIES else ATTRIBUTE_WORDS.get(key, ())
    if key in _ROLE_OF or key in _COUNTS:
        return _Phrase(text, _ROLE_OF.get(key, "count"))
    if key in own or key in FAMILY_WORDS:
        return _Phrase(text, "noun", [own[key]] if key in own else FAMILY_WORDS[key])
    if category := CATEGORY_WORDS.get(key) or styled_category(key, words):
        return _Phrase(text, "noun", [category], attributes=attributes, exact=exact)
    if key in COLOR_WORDS:
        return _Phrase(text, "modifier", color=COLOR_WORDS[key], exact=exact)
    if key in HAVING_WORDS:
        return _Phrase(text, "modifier", [HAVING_WORDS[key]])
    if attributes:
        return _Phrase(text, "modifier", attributes=attributes, exact=exact)
    if key.endswith("less") and (lacking := CATEGORY_WORDS.get(key[:-4])):
        return _Phrase(text, "modifier", [lacking], denied=True)
    return _Phrase(text)


def _phrases(sentence: str, own: dict[str, str]) -> Iterator[_Phrase]:
    tables = (CATEGORY_WORDS, ATTRIBUTE_WORDS, COLOR_WORDS, FAMILY_WORDS, _ROLE_OF, own)
    for clause in _BREAKS.split(sentence):
        if clause.strip() in {",", ";", "&", "+", "."}:
            yield _Phrase(",", "and")
        for key, words in phrases_in(words_of(clause), *tables):
            yield _classify(key, words, own)


def _with_compounds(phrases: list[_Phrase]) -> list[_Phrase]:
    """A noun just before another only describes it: a sequin dress, a blazer dress, a ribbon bow."""
    for phrase, following in pairwise(phrases):
        if phrase.role == "noun" and following.role == "noun":
            describes_garment = phrase.categories[0] in PARTS and following.categories[0] not in PARTS
            phrase.role = "modifier"
            phrase.categories = phrase.categories if describes_garment else ()
    return phrases


@dataclass
class _Reader:
    """Goes left to right. Modifiers wait for their noun, or else go to the garment before them."""

    objects: list[QueryObject] = field(default_factory=list)
    relations: list[QueryRelation] = field(default_factory=list)
    other_words: list[str] = field(default_factory=list)
    finer_words: list[str] = field(default_factory=list)
    affirmed: list[str] = field(default_factory=list)
    waiting: list[_Phrase] = field(default_factory=list)
    ownerless: list[QueryObject] = field(default_factory=list)
    garment: QueryObject | None = None
    last: QueryObject | None = None
    link: str = ""
    """The latest joining word."""
    predicate: str = ""
    denial: str = ""
    trailing: bool = False
    """Whether waiting modifiers follow their garment, as in "a dress in red"."""
    count: int = 1

    def read(self, phrase: _Phrase, following: _Phrase | None) -> None:
        describing = phrase.role in {"noun", "modifier", "other"}
        if phrase.role == "other" or (phrase.role == "modifier" and self.link == "for"):
            self.other_words += [] if self.denial else [phrase.text]
        elif phrase.role == "count":
            self.count = _COUNTS[phrase.text.replace(" ", "")]
        elif phrase.role == "modifier":
            phrase.denied |= self.denial == "not"
            phrase.alternative = self.link == "or"
            self.waiting.append(phrase)
        elif phrase.role == "noun":
            self._add_noun(phrase)
        elif phrase.role not in {"article", "filler"}:
            self._join(phrase.role, following)
        if not self.denial and not phrase.denied:
            self.affirmed.append(phrase.text)
        if describing and self.denial == "not" and not (following and following.role == "or"):
            self.denial = ""

    def _join(self, role: str, following: _Phrase | None) -> None:
        if self.trailing or role not in {"and", "or", "not"}:
            self.settle()
        lists_parts = following is not None and following.role == "noun" and following.categories[0] in PARTS
        if role in {"without", "not"}:
            self.denial = role
        elif role != "or" and not (role == "and" and lists_parts):
            self.denial = ""
        if role in {"over", "under", "above", "below"}:
            self.predicate = role
        if role != "or":
            self.trailing = self.garment is not None and role in {"with", "without", "not"}
        self.link = role

    def settle(self) -> None:
        """Gives the waiting modifiers to the garment before them."""
        if self.garment is not None and self.waiting:
            for phrase in self.waiting:
                phrase.denied |= self.denial == "without"
            self._describe(self.garment)

    def _add(self, categories: Sequence[str], absent: bool) -> QueryObject:
        self.objects.append(
            QueryObject(id=f"o{len(self.objects) + 1}", category=[*categories], absent=absent)
        )
        return self.objects[-1]

    def _add_noun(self, phrase: _Phrase) -> None:
        is_part, absent = phrase.categories[0] in PARTS, bool(self.denial)
        if self.link == "or" and self.last and self.last.is_part == is_part and not absent:
            wanted = self.last
            wanted.category += [name for name in phrase.categories if name not in wanted.category]
        else:
            wanted = self._add(phrase.categories, absent)
        self._describe(wanted)
        wanted.attributes += [name for name in _fitting(phrase, wanted)[:1] if name not in wanted.attributes]
        self.finer_words += [] if phrase.exact or absent else [phrase.text]
        if wanted is not self.last:
            copies = [self._add((), absent) for _ in range(1, 1 if absent else self.count)]
            for copy in copies:
                self.objects[self.objects.index(copy)] = wanted.model_copy(update={"id": copy.id}, deep=True)
            if is_part:
                self.ownerless += [wanted, *copies]
            elif not absent:
                self._relate(wanted)
                self.garment = wanted
        if self.garment is not None:
            self.relations += [(self.garment.id, "has_part", part.id) for part in self.ownerless]
            self.ownerless.clear()
        self.last, self.link, self.count, self.trailing = wanted, "", 1, True

    def _relate(self, wanted: QueryObject) -> None:
        if self.predicate and self.garment is not None:
            reverse = self.predicate in {"under", "below"}
            upper, lower = (wanted, self.garment) if reverse else (self.garment, wanted)
            # People say "a shirt over jeans" of what the graph calls ABOVE.
            stacked = (
                slot_of(lower.category[0]) in {"bottom", "shoes"} and slot_of(upper.category[0]) == "top"
            )
            predicate: Predicate = "above" if stacked or self.predicate in {"above", "below"} else "over"
            self.relations.append((upper.id, predicate, lower.id))
        self.predicate = ""

    def _describe(self, wanted: QueryObject) -> None:
        for phrase in self.waiting:
            if phrase.categories:
                self._add_feature(wanted, phrase)
            elif phrase.color and not wanted.is_part:
                _add_color(wanted, phrase.color, phrase)
            elif fitting := _fitting(phrase, wanted):
                names = wanted.not_attributes if phrase.denied else wanted.attributes
                names += [name for name in fitting[:1] if name not in names]
            else:
                self.other_words += [] if phrase.denied or wanted.absent else [phrase.text]
                continue
            self.finer_words += [] if phrase.exact or phrase.denied or wanted.absent else [phrase.text]
        self.waiting.clear()

    def _add_feature(self, owner: QueryObject, phrase: _Phrase) -> None:
        if owner.absent or owner.is_part:
            return
        feature = self._add(phrase.categories, phrase.denied)
        feature.attributes = _fitting(phrase, feature)[:1]
        if feature.is_part:
            self.relations.append((owner.id, "has_part", feature.id))

    def finish(self) -> None:
        self.settle()
        if self.waiting:
            anything = self._add((), absent=self.denial == "without")
            self._describe(anything)
            if (
                anything == QueryObject(id=anything.id, absent=anything.absent)
                and self.objects[-1] is anything
            ):
                self.objects.pop()


def _fitting(phrase: _Phrase, wanted: QueryObject) -> list[str]:
    if not wanted.category:
        return [*phrase.attributes] if len(phrase.attributes) == 1 else []
    return [
        name
        for name in phrase.attributes
        if not FACETS[ATTRIBUTES[name].facet].categories.isdisjoint(wanted.category)
    ]


def _add_color(wanted: QueryObject, color: str, phrase: _Phrase) -> None:
    if phrase.denied:
        wanted.not_colors.append(color)
    elif color in wanted.color or color in wanted.all_colors:
        return
    elif phrase.alternative or not (wanted.color or wanted.all_colors):
        wanted.color.append(color)
    else:
        wanted.all_colors, wanted.color = [*wanted.all_colors, *wanted.color, color], []


def understand(sentence: str, own_categories: Iterable[str] = ()) -> Understanding:
    phrases = _with_compounds(list(_phrases(sentence, own_category_words(own_categories))))
    reader = _Reader()
    for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
        reader.read(phrase, following)
    reader.finish()
    objects = reader.objects[:MAX_OBJECTS]
    kept = {wanted.id for wanted in objects}
    relations = [relation for relation in reader.relations if {relation[0], relation[2]} <= kept]
    return Understanding(
        graph=QueryGraph(objects=objects, relations=relations),
        other_words=reader.other_words,
        finer_words=reader.finer_words,
        affirmed=" ".join(reader.affirmed).replace(" ,", ",").strip(", "),
    )
