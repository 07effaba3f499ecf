"""Reads a sentence or a product's title as a query graph, with each word bound to its own garment."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

from pydantic import BaseModel

from fgkg.domain.ontology import ATTRIBUTES, FACETS, PARTS, slot_of
from fgkg.domain.synonyms import own_category_words
from fgkg.search.phrases import (
    AUDIENCE_OF,
    COUNTS,
    DESCRIBING,
    JOINERS,
    RELATIONS,
    Phrase,
    normalized,
    phrases_of,
)
from fgkg.search.prices import price_limits
from fgkg.search.query_graph import MAX_OBJECTS, Predicate, QueryGraph, QueryObject, QueryRelation

_SIZE = re.compile(r"\b(?:(?:uk|us|eu) )?size (?:\d+(?:\.5)?|x*[sml]|\dxl|small|medium|large)\b")


class Understanding(BaseModel):
    """A sentence as a query."""

    graph: QueryGraph
    other_words: list[str] = []
    """Words outside the ontology: only the text embedding and products' text can match them."""
    finer_words: list[str] = []
    """Words that are in the graph under a broader name, as sneakers are shoes and navy is blue."""
    not_words: list[str] = []
    """Phrases outside the ontology that are denied."""
    head_word: str | None = None
    """The word for what is wanted, where it is no garment of the ontology: "pyjamas" in "silk pyjamas"."""
    affirmed: str = ""
    """The sentence without what it denies, since an embedding would take that as wanted."""
    min_price: float | None = None
    max_price: float | None = None
    audience: str | None = None

    @property
    def words(self) -> list[str]:
        """All that the graph cannot say. The audience is among them, since not every product states one."""
        return [*self.other_words, *self.finer_words, *filter(None, [self.audience])]

    def describe(self) -> str:
        parts = [
            self.graph.describe(),
            self.other_words and f"other words: {' '.join(self.other_words)}",
            self.not_words and f"not: {', '.join(self.not_words)}",
            self.audience and f"for: {self.audience}",
            self.min_price is not None and f"price from {self.min_price:.12g}",
            self.max_price is not None and f"price up to {self.max_price:.12g}",
        ]
        return "; ".join(str(part) for part in parts if part) or "anything"


@dataclass
class _Group:
    """A noun with the words that describe it, or such words alone, and what joins it to the group before."""

    lead: list[Phrase] = field(default_factory=list)
    """Joining words, articles and the like, before the first describing one."""
    modifiers: list[Phrase] = field(default_factory=list)
    noun: Phrase | None = None
    denied: bool = False

    @property
    def joiners(self) -> set[str]:
        return {phrase.role for phrase in self.lead} & JOINERS

    @property
    def kind(self) -> str | None:
        """What it shares with the other items of a list that one denial covers, as in "no hood and zip"."""
        if self.noun:
            return None if self.noun.is_garment else "parts"
        return "colors" if all(phrase.color for phrase in self.modifiers) else None


def _groups(phrases: Sequence[Phrase]) -> Iterator[_Group]:
    group = _Group()
    for at, phrase in enumerate(phrases):
        begun = bool(group.noun or group.modifiers)
        if group.noun and phrase.role in {*DESCRIBING, "article"}:
            # Words after a garment describe it, unless they lead up to another noun.
            rest = (one for one in phrases[at:] if one.role in {"noun", *JOINERS})
            ends = not group.noun.is_garment or next(rest, Phrase("")).role == "noun"
        else:
            ends = begun and phrase.role in JOINERS
        if ends:
            yield group
            group, begun = _Group(), False
        if phrase.role == "noun":
            group.noun = phrase
        elif phrase.role in DESCRIBING:
            group.modifiers.append(phrase)
        elif phrase.role == "audience":
            # The "for" of "for men" does not reach the words that follow.
            group.lead = [one for one in group.lead if one.role != "for" or begun]
        elif not begun:
            group.lead.append(phrase)
    if group.noun or group.modifiers:
        yield group


@dataclass
class _Reader:
    """Builds the graph from left to right, a group at a time."""

    query: Understanding = field(default_factory=lambda: Understanding(graph=QueryGraph(objects=[])))
    objects: list[QueryObject] = field(default_factory=list)
    relations: list[QueryRelation] = field(default_factory=list)
    garment: QueryObject | None = None
    """The latest one that is wanted."""
    previous: _Group = field(default_factory=_Group)
    waiting: list[Phrase] = field(default_factory=list)
    """Modifiers without a noun. They go to the next garment if a list leads to it, else to the one before."""
    trailing: bool = False
    """Whether the waiting modifiers are known to follow their garment, as in "a dress in red or blue"."""
    ownerless: list[QueryObject] = field(default_factory=list)
    predicate: str = ""

    def read(self, group: _Group) -> None:
        joiners, previous = group.joiners, self.previous
        same_kind = group.kind is not None and group.kind == previous.kind
        in_list = joiners == {"or"} or (joiners == {"and"} and same_kind)
        group.denied = "not" in joiners or (in_list and previous.denied)
        if not (joiners <= {"and", "or"} and group.modifiers) or (self.trailing and group.noun):
            self._settle()
        self.predicate = min(joiners & RELATIONS, default=self.predicate)
        for phrase in group.modifiers[:1]:
            phrase.alternative = "or" in joiners
        if "for" in joiners and (self.garment or not group.noun):
            # What it is for is only context: "shoes for a red dress" asks for no dress.
            group.modifiers, group.noun = [*group.modifiers, *filter(None, [group.noun])], None
            for phrase in group.modifiers:
                phrase.make_word()
        if group.noun:
            self._read_noun(group, group.noun)
        else:
            self._read_modifiers(group)
        self.previous = group

    def _read_modifiers(self, group: _Group) -> None:
        if group.denied:
            _deny(group.lead + group.modifiers)
        words = [
            phrase
            for phrase in group.modifiers
            if not (phrase.denied or phrase.color or phrase.categories or _fitting(phrase, QueryObject()))
        ]
        if words and not group.joiners & {"for", "with", "in"}:
            self.query.head_word = self.query.head_word or words[-1].text
        if "with" in group.joiners and words and group.modifiers[0].color:
            group.modifiers[0].make_word()  # "with gold buttons" says nothing of the garment's colour
        if not self.waiting:
            may_lead_on = group.joiners and group.joiners <= {"and", *RELATIONS}
            self.trailing = self.garment is not None and not may_lead_on
        self.waiting += group.modifiers

    def _read_noun(self, group: _Group, noun: Phrase) -> None:
        modifiers, garment, absent = group.modifiers, self.garment, group.denied or noun.denied
        if group.denied and noun.is_garment and garment is None and modifiers:
            _deny([*group.lead, modifiers[0]])  # "not black jeans"
            absent = group.denied = False
        elif group.denied:
            for phrase in [*group.lead, *modifiers, noun]:
                phrase.denied = True
        if not noun.is_garment:
            self._read_part(noun, modifiers, absent)
        elif garment and {*noun.categories} <= {*garment.category} and (absent or "with" in group.joiners):
            self._narrow(garment, noun, modifiers)
        elif garment and group.joiners == {"or"} and self.previous.kind != "parts" and not absent:
            self._add_alternative(garment, noun, modifiers)
        elif absent:
            self._add_noun(noun, modifiers, absent)
        else:
            self._add_garment(group, noun)

    def _add_garment(self, group: _Group, noun: Phrase) -> None:
        wanted = self._add_noun(noun, self.waiting + group.modifiers, absent=False)
        counts = [COUNTS[phrase.text] for phrase in group.lead if phrase.role == "count"]
        for _ in range(1, max(counts, default=1)):
            self.objects.append(wanted.model_copy(update={"id": f"o{len(self.objects) + 1}"}, deep=True))
        if self.predicate and self.garment is not None:
            reverse = self.predicate in {"under", "below"}
            upper, lower = (wanted, self.garment) if reverse else (self.garment, wanted)
            # People say "a shirt over jeans" of what the graph calls ABOVE.
            stacked = (
                slot_of(lower.category[0]) in {"bottom", "shoes"} and slot_of(upper.category[0]) == "top"
            )
            predicate: Predicate = "above" if stacked or self.predicate in {"above", "below"} else "over"
            self.relations.append((upper.id, predicate, lower.id))
        self.relations += [(wanted.id, "has_part", part.id) for part in self.ownerless]
        self.garment, self.waiting, self.ownerless, self.predicate = wanted, [], [], ""

    def _add_alternative(self, garment: QueryObject, noun: Phrase, modifiers: list[Phrase]) -> None:
        """One object stands for both, so it needs neither's own style: "jeans or chinos" are any pants."""
        garment.category += [name for name in noun.categories if name not in garment.category]
        garment.attributes = [name for name in garment.attributes if ATTRIBUTES[name].group != "nickname"]
        self._describe(garment, self.waiting + modifiers)
        self.query.finer_words += [] if noun.exact else [noun.text]
        self.waiting = []

    def _narrow(self, garment: QueryObject, noun: Phrase, modifiers: list[Phrase]) -> None:
        """A noun of the garment's own category describes it: "trousers but not jeans", "boots with heels"."""
        if noun.denied and noun.exact and not modifiers and len(garment.category) > len(noun.categories):
            garment.category = [name for name in garment.category if name not in noun.categories]
        elif not noun.exact and not (noun.denied and noun.text in self.query.finer_words):
            modifiers = [*modifiers, Phrase(noun.text, attributes=noun.attributes, denied=noun.denied)]
        self._describe(garment, modifiers)

    def _read_part(self, noun: Phrase, modifiers: list[Phrase], absent: bool) -> None:
        if absent and not modifiers and self.garment:
            self._add_feature(self.garment, noun)
            return
        part = self._add_noun(noun, modifiers, absent)
        if self.garment:
            self.relations.append((self.garment.id, "has_part", part.id))
        else:
            self.ownerless.append(part)

    def _add_noun(self, noun: Phrase, modifiers: list[Phrase], absent: bool) -> QueryObject:
        wanted = QueryObject(id=f"o{len(self.objects) + 1}", category=[*noun.categories], absent=absent)
        self.objects.append(wanted)
        self._describe(wanted, modifiers)
        _add_new(wanted.attributes, _fitting(noun, wanted)[:1])
        self.query.finer_words += [] if noun.exact or absent else [noun.text]
        return wanted

    def _settle(self) -> None:
        if self.garment is not None:
            self._describe(self.garment, self.waiting)
            self.waiting = []

    def _describe(self, wanted: QueryObject, modifiers: Sequence[Phrase]) -> None:
        """An absent object's modifiers say what must be absent, so they are not denied again."""
        words: list[Phrase] = []
        for phrase in modifiers:
            denied = phrase.denied and not wanted.absent
            if phrase.categories:
                self._add_feature(wanted, phrase)
            elif phrase.color and not wanted.is_part:
                _add_color(wanted, phrase.color, denied, phrase.alternative)
            elif fitting := _fitting(phrase, wanted):
                _add_new(wanted.not_attributes if denied else wanted.attributes, fitting[:1])
            else:
                words.append(phrase)
                continue
            self.query.finer_words += [] if phrase.exact or phrase.denied else [phrase.text]
            # A shop often names a material only in its text.
            if denied and any(ATTRIBUTES[name].facet == "material" for name in phrase.attributes):
                self.query.not_words.append(phrase.text)
        for before, phrase in zip([None, *words], [] if wanted.absent else words, strict=False):
            if not phrase.denied:
                self.query.other_words.append(phrase.text)
            elif before and before.denied and not phrase.alternative and phrase is not modifiers[0]:
                self.query.not_words[-1] += f" {phrase.text}"
            else:
                self.query.not_words.append(phrase.text)

    def _add_feature(self, owner: QueryObject, phrase: Phrase) -> None:
        """What a modifier such as "hooded" or "belted" asks for."""
        # Every top has a neckline, so the "neck" of "tie neck blouse" or "neck scarf" asks for none.
        if owner.absent or owner.is_part or phrase.categories == ["neckline"]:
            self.query.other_words += [] if phrase.denied else [phrase.text]
        elif phrase.denied and phrase.categories == ["sleeve"] and not phrase.attributes:
            _add_new(owner.attributes, ["sleeveless"])
        else:
            feature = self._add_noun(phrase, [], phrase.denied)
            self.relations += [(owner.id, "has_part", feature.id)] * (phrase.categories[0] in PARTS)

    def finish(self) -> Understanding:
        self._settle()
        if self.waiting:
            anything = self._add_noun(Phrase(""), self.waiting, absent=False)
            if anything == QueryObject(id=anything.id) and self.objects[-1] is anything:
                self.objects.pop()
            else:
                self.relations += [(anything.id, "has_part", part.id) for part in self.ownerless]
        objects = self.objects[:MAX_OBJECTS]
        kept = {wanted.id for wanted in objects}
        relations = [relation for relation in self.relations if {relation[0], relation[2]} <= kept]
        self.query.graph = QueryGraph(objects=objects, relations=relations)
        return self.query


def _deny(phrases: Iterable[Phrase]) -> None:
    """Two denials cancel out: "not patterned" is plain."""
    for phrase in phrases:
        phrase.denied = not phrase.denied


def _add_new(names: list[str], more: Iterable[str]) -> None:
    names += [name for name in more if name not in names]


def _fitting(phrase: Phrase, wanted: QueryObject) -> list[str]:
    """The phrase's attributes that suit the object. A style or a fabric alone stays a word."""
    if not wanted.category:
        groups = [ATTRIBUTES[name].group for name in phrase.attributes]
        unambiguous = len(groups) == 1 and groups[0] not in ("nickname", "fabric")
        return [*phrase.attributes] if unambiguous else []
    return [
        name
        for name in phrase.attributes
        if not FACETS[ATTRIBUTES[name].facet].categories.isdisjoint(wanted.category)
    ]


def _add_color(wanted: QueryObject, color: str, denied: bool, alternative: bool) -> None:
    if denied:
        _add_new(wanted.not_colors, [color])
    elif color in wanted.color or color in wanted.all_colors:
        return
    elif alternative or not (wanted.color or wanted.all_colors):
        wanted.color.append(color)
    else:
        wanted.all_colors, wanted.color = [*wanted.all_colors, *wanted.color, color], []


def understand(sentence: str, own_categories: Iterable[str] = ()) -> Understanding:
    text, min_price, max_price = price_limits(normalized(sentence))
    phrases = phrases_of(_SIZE.sub(" ", text), own_category_words(own_categories))
    reader = _Reader()
    for group in _groups(phrases):
        reader.read(group)
    query = reader.finish()
    query.min_price, query.max_price = min_price, max_price
    if reader.garment or (query.graph.objects and any(phrase.role == "anything" for phrase in phrases)):
        query.head_word = None
    elif not query.graph.objects and query.other_words:
        query.head_word = query.head_word or query.other_words[-1]
    query.other_words += _SIZE.findall(text)
    query.audience = _audience(phrases)
    affirmed = (phrase for phrase in phrases if not phrase.denied)
    said = dropwhile(lambda phrase: phrase.role in {"filler", *JOINERS}, affirmed)
    query.affirmed = re.sub(r"( ,)+", ",", " ".join(phrase.text for phrase in said)).strip(", ")
    return query


def _audience(phrases: Sequence[Phrase]) -> str | None:
    """The one audience that is named and not denied. "Baby girl" is one, but "men and women" are none."""
    named, denying = set(), False
    for phrase in phrases:
        if phrase.role == "audience" and not (denying or phrase.denied):
            named.add(AUDIENCE_OF[phrase.text])
        denying = phrase.role == "not" or (denying and phrase.role in {"for", "article", "filler"})
    if "children" in named:
        named -= {"unisex"}
    return named.pop() if len(named) == 1 else None
