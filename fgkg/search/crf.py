"""The conditional random field of Johnson et al. (2015): how likely a photo is to show a query graph."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fgkg.domain.filters import COLOR_SHARE
from fgkg.search.evidence import Evidence, Item
from fgkg.search.grounding import Assignment, Pair, best_grounding
from fgkg.search.query_graph import QueryGraph, QueryObject, QueryRelation
from fgkg.search.relation_mixtures import ANY, RelationMixtures
from fgkg.search.terms import (
    CLUTTER,
    MAX_CLUTTER,
    Clause,
    clutter_of,
    linear_levels,
    numbered,
    probability_levels,
)

# No factor falls below these: the chance that a thing is there although the models missed it.
MISSED_RARE = 0.015
MISSED_COMMON = 0.06
COMMON = frozenset({"shoe", "top", "dress", "pants", "sleeve", "neckline", "pocket", "collar"})
MISSED_QUALITY = 0.03
MISSED_RELATION = 0.2
IMPLIED_RELATION = 0.7
"""Once all that is worn is named, its relations are nearly settled, and must not count twice."""
_MAX_CLAUSES = 260
_COARSE_DENIALS = ((0.05, 0.2), (0.4, 0.6), (0.75, 0.9))
"""Above each probability, an unwanted thing costs as if it had the one beside it."""
_FINE_DENIALS = tuple((typical - 1e-6, typical) for _, typical in reversed([*probability_levels("", "", 2)]))


@dataclass(frozen=True)
class Grounding:
    log_likelihood: float
    boxes: Assignment
    """For each object that should be present, its index in the evidence's items."""


@dataclass(frozen=True)
class _Wish:
    """A fact that the index should reward."""

    fact: str
    floor: float
    """The probability at which it starts to count."""
    one_of_several: bool
    explains_clutter: bool

    def gain(self, probability: float) -> float:
        gain = math.log(probability / self.floor)
        # The index can only add alternatives up, and two doubtful ones must not beat one that is sure.
        if self.one_of_several and probability < 0.5:
            gain /= 20
        return gain + self.explains_clutter * clutter_of(Item(None, None, {ANY: probability}))


def quality_probabilities(wanted: QueryObject, item: Item) -> Iterator[float]:
    """One factor for each colour and attribute that the object names."""
    if wanted.color:
        yield sum(item.colors.get(name, 0.0) for name in wanted.color)
    yield from (item.shares.get(name, 0.0) / COLOR_SHARE for name in wanted.all_colors)
    yield from (item.attributes.get(name, 0.0) for name in wanted.attributes)
    yield from (1 - max(item.colors.get(name, 0.0), item.shares.get(name, 0.0)) for name in wanted.not_colors)
    yield from (1 - item.attributes.get(name, 0.0) for name in wanted.not_attributes)


def class_probability(wanted: QueryObject, item: Item) -> float:
    if wanted.category:
        return min(1.0, sum(item.classes.get(name, 0.0) for name in wanted.category))
    return 0.0 if item.is_part else min(1.0, sum(item.classes.values()))


def object_probability(wanted: QueryObject, item: Item, floor: float = MISSED_QUALITY) -> float:
    if probability := class_probability(wanted, item):
        for quality in quality_probabilities(wanted, item):
            probability *= min(max(quality, floor), 1.0)
    return probability


def _quality_count(wanted: QueryObject) -> int:
    return len(list(quality_probabilities(wanted, Item(None, None, {}))))


def _missed(wanted: QueryObject) -> float:
    return MISSED_COMMON if COMMON.intersection(wanted.category) else MISSED_RARE


def _class_of(wanted: QueryObject, item: Item) -> str:
    return max(wanted.category or item.classes, key=lambda name: item.classes.get(name, 0.0))


class Crf:
    """One query, ready to be grounded in any number of photos."""

    def __init__(self, graph: QueryGraph, mixtures: RelationMixtures) -> None:
        self.graph, self.mixtures = graph, mixtures
        self.missed_relation = IMPLIED_RELATION if graph.complete else MISSED_RELATION
        self.by_id = {wanted.id: wanted for wanted in graph.objects}
        self.present = [wanted for wanted in graph.objects if not wanted.absent]
        self.places = {wanted.id: place for place, wanted in enumerate(self.present)}
        self.relations = [one for one in graph.relations if one[0] in self.places and one[2] in self.places]
        self.denied = [relation for relation in graph.relations if relation not in self.relations]
        related = {name for subject, _, target in self.denied for name in (subject, target)}
        self.banned = [wanted for wanted in graph.objects if wanted.absent and wanted.id not in related]
        counts = [_quality_count(wanted) for wanted in self.present]
        self.unmatched = [
            math.log(_missed(wanted)) + count * math.log(MISSED_QUALITY)
            for wanted, count in zip(self.present, counts, strict=True)
        ]
        self.least = sum(self.unmatched) + len(self.relations) * math.log(self.missed_relation)
        """The log-likelihood of a photo in which nothing matches."""
        self.factors = len(self.present) + sum(counts) + len(graph.relations) + len(self.banned)

    def ground(self, evidence: Evidence, at_least: float = -math.inf) -> Grounding | None:
        """None if the log-likelihood cannot reach `at_least`."""
        unaries = [self._unary(place, evidence) for place in range(len(self.present))]
        fixed = self.least + sum(self._absence(wanted, evidence) for wanted in self.banned)
        if self.graph.complete:
            fixed -= sum(map(clutter_of, evidence.items))
        hope = sum(max([0.0, *gains.values()]) for gains in unaries)
        if fixed + hope - len(self.relations) * math.log(self.missed_relation) < at_least:
            return None
        pairs = []
        for relation in self.relations:
            subject, target = self.places[relation[0]], self.places[relation[2]]
            gains: dict[tuple[int | None, int | None], float] = {
                (first, second): math.log(probability / self.missed_relation)
                for first in unaries[subject]
                for second in unaries[target]
                if (probability := self.relation_probability(relation, first, second, evidence))
                > self.missed_relation
            }
            pairs.append(Pair(subject, target, gains))
        gain, boxes = best_grounding(unaries, pairs)
        return Grounding(fixed + gain, boxes)

    def relation_probability(
        self, relation: QueryRelation, first: int, second: int, evidence: Evidence
    ) -> float:
        if first == second:
            return 0.0
        subject = _class_of(self.by_id[relation[0]], evidence.items[first])
        target = _class_of(self.by_id[relation[2]], evidence.items[second])
        return evidence.relation_probability((first, relation[1], second), subject, target, self.mixtures)

    def _unary(self, place: int, evidence: Evidence) -> dict[int, float]:
        wanted, gains = self.present[place], {}
        for box, item in enumerate(evidence.items):
            if probability := object_probability(wanted, item):
                gains[box] = math.log(probability) - self.unmatched[place]
                gains[box] += clutter_of(item) if self.graph.complete else 0.0
                for relation in self.denied:
                    if wanted.id in (relation[0], relation[2]):
                        gains[box] += self._absence_beside(relation, box, evidence)
        return gains

    def _absence(self, banned: QueryObject, evidence: Evidence) -> float:
        return _log_absence(
            max((object_probability(banned, item, 0.0) for item in evidence.items), default=0.0)
        )

    def _absence_beside(self, relation: QueryRelation, box: int, evidence: Evidence) -> float:
        """As in "a coat without pockets": another garment may well have them."""
        is_subject = self.by_id[relation[0]].absent
        banned, seen = self.by_id[relation[0 if is_subject else 2]], 0.0
        for other, item in enumerate(evidence.items):
            first, second = (other, box) if is_subject else (box, other)
            edge = evidence.edges.get((first, relation[1], second), 0.0)
            seen = max(seen, edge and edge * object_probability(banned, item, 0.0))
        return _log_absence(seen)

    def clauses(self, collection: str, finest: bool = False) -> tuple[float, list[Clause]]:
        """For the index: the log-likelihood is about this value plus the gains of the clauses that hold."""
        wishes = list(self._wishes())
        digits = 3 if finest or len(wishes) * 4**3 <= _MAX_CLAUSES else 2
        clauses = [
            Clause((prefix,), wish.gain(probability))
            for wish in wishes
            for prefix, probability in probability_levels(collection, wish.fact, digits)
            if probability > wish.floor
        ]
        least = self.least
        for facts in self._denied_facts():
            levels = [level for fact in facts for level in probability_levels(collection, fact, 2)]
            paid = 0.0
            for limit, typical in _FINE_DENIALS if finest else _COARSE_DENIALS:
                prefixes = tuple(prefix for prefix, probability in levels if probability > limit)
                clauses.append(Clause(prefixes, paid - _log_absence(typical), negated=True))
                paid = _log_absence(typical)
            least += paid
        if self.graph.complete:
            levels = list(linear_levels(collection, CLUTTER))
            clauses += [Clause((prefix,), (1 - value) * MAX_CLUTTER) for prefix, value in levels]
            least -= MAX_CLUTTER
        return least, clauses

    def _wishes(self) -> Iterator[_Wish]:
        seen: Counter[str] = Counter()
        owned = {target for _, predicate, target in self.relations if predicate == "has_part"}
        for wanted in self.present:
            qualities = [
                *(f"color {name}" for name in wanted.color),
                *(f"shows {name}" for name in wanted.all_colors),
            ]
            several = len(wanted.category) > 1
            for category in wanted.category or [ANY]:
                if wanted.id not in owned:
                    yield _Wish(numbered(category, seen), _missed(wanted), several, self.graph.complete)
                for quality in (*qualities, *wanted.attributes):
                    yield _Wish(
                        f"{category}|{quality}", MISSED_QUALITY, several or len(wanted.color) > 1, False
                    )
        for relation in self.relations:
            is_part, facts = relation[1] == "has_part", self._relation_facts(relation)
            floor = self.missed_relation * (_missed(self.by_id[relation[2]]) if is_part else 1.0)
            for fact in facts:
                yield _Wish(numbered(fact, seen), floor, len(facts) > 1, is_part and self.graph.complete)

    def _denied_facts(self) -> Iterator[list[str]]:
        for wanted in self.banned:
            qualities = [*(f"color {name}" for name in wanted.color), *wanted.attributes][:1]
            ending = f"|{qualities[0]}" if qualities else "#1"
            yield [category + ending for category in wanted.category or [ANY]]
        for relation in self.denied:
            yield [f"{fact}#1" for fact in self._relation_facts(relation)]
        for wanted in self.present:
            for name in (*(f"color {name}" for name in wanted.not_colors), *wanted.not_attributes):
                yield [f"{category}|{name}" for category in wanted.category or [ANY]]

    def _relation_facts(self, relation: QueryRelation) -> list[str]:
        subjects, targets = self.by_id[relation[0]].category, self.by_id[relation[2]].category
        return [f"{subject}|{relation[1]}|{target}" for subject in subjects for target in targets]


def _log_absence(seen: float) -> float:
    return math.log(max(1 - seen, MISSED_QUALITY))
