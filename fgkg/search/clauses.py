"""A query as clauses for the full-text index, whose gains add up to nearly the query's score."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from fgkg.domain.filters import Filters
from fgkg.search.crf import MISSED_QUALITY, Crf, log_absence, missed_probability
from fgkg.search.evidence import clutter_of
from fgkg.search.query_graph import QueryRelation
from fgkg.search.relation_mixtures import ANY
from fgkg.search.terms import (
    CLUTTER,
    EVERY,
    MAX_CLUTTER,
    STEM_LENGTH,
    filter_facts,
    linear_levels,
    probability_levels,
    stem,
)

_LUCENE_LIMIT = 1000
"""Lucene refuses a query of more than 1,024 words."""
_MAX_FACTS = 200
_DIGITS_BY_FACTS = {4: 3, 40: 2, _MAX_FACTS: 1}
"""Up to each number of facts, the digits of their levels: more facts get coarser levels."""
# An unwanted fact whose probability is above the first number of a pair costs as if it were the second.
_COARSE_DENIALS = ((0.05, 0.2), (0.4, 0.6), (0.75, 0.9))
_FINE_DENIALS = tuple((typical - 1e-6, typical) for _, typical in reversed([*probability_levels("", "", 2)]))


class Clause(NamedTuple):
    """Adds `gain` to whatever has a word with its one prefix; or, if `negated`, with none of its prefixes."""

    prefixes: tuple[str, ...]
    gain: float
    negated: bool = False


def lucene_query(collection: str, clauses: Iterable[Clause], filters: Filters) -> str:
    """The first clauses, as many as Lucene takes.

    A prefix query scores exactly its boost, where a plain word would be weighed by its rarity.
    """
    required = [[stem(collection, fact) for fact in facts] for facts in filter_facts(filters)]
    pieces, words = [f"+({' '.join(stems)})^0" for stems in required], sum(map(len, required))
    for prefixes, gain, negated in clauses:
        if (words := words + len(prefixes) + negated) > _LUCENE_LIMIT:
            break
        if negated:
            excluded = " ".join(f"-{prefix}*" for prefix in prefixes)
            pieces.append(f"(+{stem(collection, EVERY)}* {excluded})^{gain:.5f}")
        else:
            pieces.append(f"{prefixes[0]}*^{gain:.5f}")
    return " ".join(pieces) or stem(collection, EVERY)


class ClauseSum:
    """Adds up clauses over one string of terms, as the index does, but with no limit on their number."""

    def __init__(self, clauses: list[Clause]) -> None:
        self.negated = [clause for clause in clauses if clause.negated]
        stems = {prefix[:STEM_LENGTH] for clause in clauses for prefix in clause.prefixes}
        self.words = re.compile(rf" ((?:{'|'.join(stems) or ' '})\w*)")
        self.gains: defaultdict[str, float] = defaultdict(float)
        for clause in clauses:
            if not clause.negated:
                self.gains[clause.prefixes[0]] += clause.gain

    def __call__(self, terms: str) -> float:
        words = self.words.findall(f" {terms}")
        prefixes = {word[:length] for word in words for length in range(STEM_LENGTH, len(word) + 1)}
        gain = sum(self.gains.get(prefix, 0.0) for prefix in prefixes)
        return gain + sum(clause.gain for clause in self.negated if prefixes.isdisjoint(clause.prefixes))


class _WantedFact(NamedTuple):
    fact: str
    floor: float
    """The probability at which it starts to count."""
    has_alternatives: bool
    explains_clutter: bool = False
    weight: float = 1.0

    def gain(self, probability: float) -> float:
        gain = self.weight * math.log(probability / self.floor)
        # The index can only add alternatives up, and two unlikely ones must not beat one that is sure.
        if self.has_alternatives and probability < 0.5:
            gain /= 20
        return gain + self.explains_clutter * clutter_of(probability)


def graph_clauses(crf: Crf, collection: str, finest: bool) -> tuple[float, list[Clause]]:
    """A base and clauses: the CRF's log-likelihood is about the base plus the gains of those that hold."""
    wanted_facts = list(islice(_wanted_facts(crf), _MAX_FACTS))
    digits = (
        3
        if finest
        else next(digits for count, digits in _DIGITS_BY_FACTS.items() if len(wanted_facts) <= count)
    )
    clauses = [
        Clause((prefix,), wanted.gain(probability))
        for wanted in wanted_facts
        for prefix, probability in probability_levels(collection, wanted.fact, digits)
        if probability > wanted.floor
    ]
    base = crf.no_match
    for facts in islice(_denied_facts(crf), _MAX_FACTS):
        levels = [level for fact in facts[:_MAX_FACTS] for level in probability_levels(collection, fact, 2)]
        cost = 0.0
        for limit, typical in _FINE_DENIALS if finest else _COARSE_DENIALS:
            prefixes = tuple(prefix for prefix, probability in levels if probability > limit)
            clauses.append(Clause(prefixes, cost - log_absence(typical), negated=True))
            cost = log_absence(typical)
        base += cost
    if crf.graph.complete:
        clutter = linear_levels(collection, CLUTTER)
        clauses += [Clause((prefix,), (1 - value) * MAX_CLUTTER) for prefix, value in clutter]
        base -= MAX_CLUTTER
    return base, clauses


def _wanted_facts(crf: Crf) -> Iterator[_WantedFact]:
    seen: Counter[str] = Counter()

    def numbered(fact: str) -> str:
        """The second shoe of a query is matched with the second most probable shoe of a photo."""
        seen[fact] += 1
        return f"{fact}#{seen[fact]}"

    for wanted in crf.present:
        colors = [f"color {name}" for name in wanted.color] + [f"shows {name}" for name in wanted.all_colors]
        several = len(wanted.category) > 1
        for category in wanted.category or [ANY]:
            yield _WantedFact(numbered(category), missed_probability(wanted), several, crf.graph.complete)
            for quality in (*colors, *wanted.attributes):
                yield _WantedFact(f"{category}|{quality}", MISSED_QUALITY, several or len(wanted.color) > 1)
    for relation in crf.relations:
        is_part, facts = relation[1] == "has_part", _relation_facts(crf, relation)
        floor = crf.missed_relation * (missed_probability(crf.by_id[relation[2]]) if is_part else 1.0)
        # A part's fact includes the part's own probability, which has counted already. So its gain is scaled
        # to end at that of a sure relation.
        weight = math.log(crf.missed_relation) / math.log(floor)
        for fact in facts:
            yield _WantedFact(numbered(fact), floor, len(facts) > 1, weight=weight)


def _denied_facts(crf: Crf) -> Iterator[list[str]]:
    for wanted in crf.absent:
        qualities = [*(f"color {name}" for name in wanted.color), *wanted.attributes]
        ending = f"|{qualities[0]}" if qualities else "#1"
        yield [category + ending for category in wanted.category or [ANY]]
    for relation in crf.absent_relations:
        yield [f"{fact}#1" for fact in _relation_facts(crf, relation)]
    for wanted in crf.present:
        for name in (*(f"color {name}" for name in wanted.not_colors), *wanted.not_attributes):
            yield [f"{category}|{name}" for category in wanted.category or [ANY]]


def _relation_facts(crf: Crf, relation: QueryRelation) -> list[str]:
    subjects, targets = crf.by_id[relation[0]].category, crf.by_id[relation[2]].category
    return [f"{subject}|{relation[1]}|{target}" for subject in subjects for target in targets]
