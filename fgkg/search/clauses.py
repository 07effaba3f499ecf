"""A query graph as clauses for the index, whose gains add up to nearly the CRF's log-likelihood."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from fgkg.search.crf import MISSED_QUALITY, Crf, missed_probability
from fgkg.search.evidence import SEEN_IF_WORN
from fgkg.search.index.codes import Floats
from fgkg.search.index.table import Clause
from fgkg.search.query_graph import QueryObject, QueryRelation
from fgkg.search.relation_mixtures import ANY
from fgkg.search.terms import CLUTTER, MAX_CLUTTER, presence_fact


def graph_clauses(crf: Crf) -> list[Clause]:
    """The log-likelihood is about `crf.no_match` plus their gains.

    Each fact is a photo's best for it, so the sum is too high where those are not of one garment.
    """
    clutter = [Clause({CLUTTER: 1}, lambda shares: -MAX_CLUTTER * shares)] * crf.graph.complete
    denied = (Clause(dict.fromkeys(facts, 1), _log_absence) for facts in _denied_facts(crf))
    return [*_wanted_clauses(crf), *denied, *clutter]


def presence_facts(crf: Crf) -> list[str]:
    """What has none of these is no match, unless there are none."""
    garments = [wanted for wanted in crf.present if not wanted.is_part]
    return [f"{category}#1" for wanted in garments or crf.present for category in _categories(wanted)]


def _wanted_clauses(crf: Crf) -> Iterator[Clause]:
    seen: Counter[str] = Counter()

    def numbered(facts: Iterable[str]) -> dict[str, float]:
        """The second shoe of a query is matched with the second most probable shoe of a photo."""
        seen.update(names := list(facts))
        return {f"{fact}#{seen[fact]}": 1.0 for fact in names}

    owned = {relation[2]: relation for relation in crf.relations if relation[1] == "has_part"}
    for wanted in crf.present:
        categories, floor = _categories(wanted), missed_probability(wanted)
        facts = classes = numbered(categories)
        if relation := owned.get(wanted.id):
            # The relation's fact includes the part's own probability. A part of another garment counts less.
            facts = dict.fromkeys(classes, crf.missed_relation) | numbered(_relation_facts(crf, relation))
            floor *= crf.missed_relation
        denials = len(wanted.not_colors) + len(wanted.not_attributes)
        yield Clause(facts, partial(_gain, floor=floor * MISSED_QUALITY**denials))
        if crf.graph.complete:
            yield Clause(dict.fromkeys([*classes, *map(presence_fact, classes)], 1), _clutter)
        colors = [f"color {name}" for name in wanted.color]
        others = [*(f"shows {name}" for name in wanted.all_colors), *wanted.attributes]
        for qualities in filter(None, [colors, *([name] for name in others)]):
            described = numbered(f"{category}|{quality}" for category in categories for quality in qualities)
            yield Clause(described, partial(_gain, floor=MISSED_QUALITY))
    for relation in crf.relations:
        if owned.get(relation[2]) != relation:
            yield Clause(numbered(_relation_facts(crf, relation)), partial(_gain, floor=crf.missed_relation))


def _gain(probabilities: Floats, floor: float) -> Floats:
    return np.asarray(np.log(probabilities / floor).clip(0))


def _clutter(probabilities: Floats) -> Floats:
    """What a complete graph wins back for an object that it lists."""
    return np.asarray(-np.log1p(-SEEN_IF_WORN * probabilities))


def _log_absence(probabilities: Floats) -> Floats:
    return np.log(np.maximum(1 - probabilities, MISSED_QUALITY))


def _categories(wanted: QueryObject) -> list[str]:
    return list(wanted.category) or [ANY]


def _denied_facts(crf: Crf) -> Iterator[list[str]]:
    for wanted in crf.absent:
        qualities = [*(f"color {name}" for name in wanted.color), *wanted.attributes]
        ending = f"|{qualities[0]}#1" if qualities else "#1"
        yield [category + ending for category in _categories(wanted)]
    for relation in crf.absent_relations:
        yield [f"{fact}#1" for fact in _relation_facts(crf, relation)]
    for wanted in crf.present:
        for name in (*(f"color {name}" for name in wanted.not_colors), *wanted.not_attributes):
            yield [f"{category}|{name}#1" for category in _categories(wanted)]


def _relation_facts(crf: Crf, relation: QueryRelation) -> list[str]:
    subjects, targets = crf.by_id[relation[0]].category, crf.by_id[relation[2]].category
    return [f"{subject}|{relation[1]}|{target}" for subject in subjects for target in targets]
