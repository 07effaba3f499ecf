"""The conditional random field of Johnson et al. (2015): how likely a photo is to show a query graph."""

import math
from collections.abc import Iterator

from fgkg.domain.filters import COLOR_SHARE
from fgkg.search.evidence import Evidence, SceneObject, clutter_of
from fgkg.search.grounding import Grounding, Pair, best_grounding
from fgkg.search.query_graph import QueryGraph, QueryObject, QueryRelation
from fgkg.search.relation_mixtures import RelationMixtures

# No factor falls below these: the chance that a thing is there although the models missed it.
MISSED_RARE = 0.015
MISSED_COMMON = 0.06
COMMON = frozenset({"shoe", "top", "dress", "pants", "sleeve", "neckline", "pocket", "collar"})
MISSED_QUALITY = 0.03
MISSED_RELATION = 0.2
IMPLIED_RELATION = 0.7
"""The floor in a complete graph, whose objects nearly settle its relations, which must not count twice."""
MIN_MATCH = 0.05
"""Where no garment of the query is this probable, a photo is no match at all."""
SURE = 0.9


def quality_probabilities(wanted: QueryObject, found: SceneObject) -> Iterator[float]:
    """One factor for each colour and attribute that the query's object names."""
    if wanted.color:
        yield sum(found.colors.get(name, 0.0) for name in wanted.color)
    yield from (found.shares.get(name, 0.0) / COLOR_SHARE for name in wanted.all_colors)
    yield from (found.attributes.get(name, 0.0) for name in wanted.attributes)
    yield from (1 - probability for probability in _denied_probabilities(wanted, found))


def _denied_probabilities(wanted: QueryObject, found: SceneObject) -> Iterator[float]:
    yield from (max(found.colors.get(name, 0.0), found.shares.get(name, 0.0)) for name in wanted.not_colors)
    yield from (found.attributes.get(name, 0.0) for name in wanted.not_attributes)


def class_probability(wanted: QueryObject, found: SceneObject) -> float:
    if wanted.category:
        return min(1.0, sum(found.classes.get(name, 0.0) for name in wanted.category))
    return 0.0 if found.is_part else found.probability


def object_probability(wanted: QueryObject, found: SceneObject, floor: float = MISSED_QUALITY) -> float:
    if probability := class_probability(wanted, found):
        for quality in quality_probabilities(wanted, found):
            probability *= min(max(quality, floor), 1.0)
    return probability


def _may_be(wanted: QueryObject, found: SceneObject) -> bool:
    """A garment of the wrong colour is a near miss, but "something red" has nothing else to go by."""
    probability = (
        class_probability(wanted, found) if wanted.category else object_probability(wanted, found, 0.0)
    )
    return probability >= MIN_MATCH


def _presence(wanted: QueryObject, evidence: Evidence) -> float:
    return max((object_probability(wanted, found, 0.0) for found in evidence.objects), default=0.0)


def missed_probability(wanted: QueryObject) -> float:
    return MISSED_COMMON if COMMON.intersection(wanted.category) else MISSED_RARE


def log_absence(probability: float) -> float:
    """The log of the factor for an unwanted thing that is there with this probability."""
    return math.log(max(1 - probability, MISSED_QUALITY))


def _class_of(wanted: QueryObject, found: SceneObject) -> str:
    return max(wanted.category or found.classes, key=lambda name: found.classes.get(name, 0.0))


class Crf:
    """One query, ready to be grounded in any number of photos. A box is an index in `Evidence.objects`."""

    def __init__(self, graph: QueryGraph, mixtures: RelationMixtures) -> None:
        self.graph, self.mixtures = graph, mixtures
        self.missed_relation = IMPLIED_RELATION if graph.complete else MISSED_RELATION
        self.by_id = {wanted.id: wanted for wanted in graph.objects}
        self.present = [wanted for wanted in graph.objects if not wanted.absent]
        self.places = {wanted.id: place for place, wanted in enumerate(self.present)}
        self.relations = [one for one in graph.relations if one[0] in self.places and one[2] in self.places]
        self.absent_relations = [relation for relation in graph.relations if relation not in self.relations]
        related = {name for subject, _, target in self.absent_relations for name in (subject, target)}
        self.absent = [wanted for wanted in graph.objects if wanted.absent and wanted.id not in related]
        counts = [len([*quality_probabilities(wanted, SceneObject())]) for wanted in self.present]
        self.unmatched = [
            math.log(missed_probability(wanted)) + count * math.log(MISSED_QUALITY)
            for wanted, count in zip(self.present, counts, strict=True)
        ]
        self.no_match = sum(self.unmatched) + len(self.relations) * math.log(self.missed_relation)
        """The log-likelihood of a photo in which nothing matches."""
        self.factors = len(self.present) + sum(counts) + len(graph.relations) + len(self.absent)

    def is_match(self, evidence: Evidence) -> bool:
        """Whether it may show something that the query names, and does not surely show what the query denies.

        Garments decide if the query names any, and of a product only the garment on sale.
        """
        if any(_presence(unwanted, evidence) >= SURE for unwanted in self.absent):
            return False
        garments = [wanted for wanted in self.present if not wanted.is_part]
        boxes = evidence.described() if garments else dict(enumerate(evidence.objects))
        return not self.present or any(
            _may_be(wanted, found) and not self._contradicts(wanted, box, evidence)
            for wanted in garments or self.present
            for box, found in boxes.items()
        )

    def _contradicts(self, wanted: QueryObject, box: int, evidence: Evidence) -> bool:
        denied = [*_denied_probabilities(wanted, evidence.objects[box]), *self._beside(wanted, box, evidence)]
        return max(denied, default=0.0) >= SURE

    def ground(self, evidence: Evidence, minimum: float = -math.inf) -> Grounding | None:
        """The MAP grounding of the objects in `present`, or None if its log-likelihood is below `minimum`."""
        unaries = [self._unary(place, evidence) for place in range(len(self.present))]
        base = self.no_match
        for wanted in self.absent:
            base += log_absence(_presence(wanted, evidence))
        if self.graph.complete:
            base -= evidence.clutter
        ceiling = base + sum(max([0.0, *gains.values()]) for gains in unaries)
        if ceiling - len(self.relations) * math.log(self.missed_relation) < minimum:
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
        return Grounding(base + gain, boxes)

    def relation_probability(
        self, relation: QueryRelation, first: int | None, second: int | None, evidence: Evidence
    ) -> float:
        if first is None or second is None or first == second:
            return 0.0
        subject = _class_of(self.by_id[relation[0]], evidence.objects[first])
        target = _class_of(self.by_id[relation[2]], evidence.objects[second])
        return evidence.relation_probability((first, relation[1], second), subject, target, self.mixtures)

    def _unary(self, place: int, evidence: Evidence) -> dict[int, float]:
        wanted, gains = self.present[place], {}
        for box, found in enumerate(evidence.objects):
            if probability := object_probability(wanted, found):
                gains[box] = math.log(probability) - self.unmatched[place]
                gains[box] += clutter_of(found.probability) if self.graph.complete else 0.0
                gains[box] += sum(map(log_absence, self._beside(wanted, box, evidence)))
        return gains

    def _beside(self, wanted: QueryObject, box: int, evidence: Evidence) -> Iterator[float]:
        """The probability of each object that must be absent only from this box: "a coat without pockets"."""
        for subject, predicate, target in self.absent_relations:
            if wanted.id in (subject, target):
                unwanted, probability = self.by_id[target if wanted.id == subject else subject], 0.0
                for other, found in enumerate(evidence.objects):
                    first, second = (box, other) if wanted.id == subject else (other, box)
                    if edge := evidence.edges.get((first, predicate, second)):
                        probability = max(probability, edge * object_probability(unwanted, found, 0.0))
                yield probability
