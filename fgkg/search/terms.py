"""A photo, product or garment as terms for the search index: facts, each with a value from 0 to 1.

A fact is such as "the likeliest jacket" or "a jacket that is black", and its value is mostly a probability.
From these the index estimates every item's score, without loading any.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from fgkg.domain.filters import COLOR_SHARE, Filters
from fgkg.search.crf import MISSED_QUALITY, MISSED_RARE
from fgkg.search.evidence import EDGE_TRUST, Evidence, SceneObject
from fgkg.search.matrices import matrices_of
from fgkg.search.relation_mixtures import ANY, shipped_mixtures
from fgkg.search.words import exact_keys, product_words

TERM = np.dtype([("fact", "<u4"), ("value", "<u2")])
"""A node's `search_terms` is a byte array of these. A change to them needs a migration."""
FULL_VALUE = 0xFFFF
ONLY_EMBEDDED, NO_GRAPH, CLUTTER = "only embedded", "no graph", "clutter"
MAX_CLUTTER = 32.0
_MIN_PROBABILITY = MISSED_RARE
"""The CRF's lowest floor."""
_RANKS = 4
_Classes = list[dict[str, float]]
_Joint = dict[tuple[str, str], list[float]]
"""By a fact and the class that it is relative to: the probabilities that a box has both."""


@lru_cache(maxsize=1 << 16)
def fact_hash(fact: str) -> int:
    """Where two facts share one, an estimate is off, but no hit's score is."""
    return zlib.crc32(fact.encode(errors="replace"))


def search_terms(evidence: Evidence) -> bytes:
    """Of a photo or a product."""
    terms = {fact: value for fact, value in _probable_facts(evidence) if value > _MIN_PROBABILITY}
    terms[CLUTTER] = evidence.clutter / MAX_CLUTTER
    if evidence.only_embedded:
        terms |= dict.fromkeys([ONLY_EMBEDDED, *[NO_GRAPH] * evidence.has_no_graph], 1.0)
    if evidence.listing:
        terms |= dict.fromkeys(exact_keys(evidence.listing), 1.0)
        terms |= {word_fact(word): weight for word, weight in sorted(product_words(evidence.listing).items())}
    return _packed(terms | _described(evidence))


def garment_terms(evidence: Evidence, garment_id: str) -> bytes:
    """Single garments are only searched by photo."""
    return _packed(_described(evidence, garment_id))


def _packed(terms: dict[str, float]) -> bytes:
    packed = np.empty(len(terms), TERM)
    packed["fact"] = list(map(fact_hash, terms))
    packed["value"] = np.fromiter(terms.values(), float).clip(0, 1) * FULL_VALUE + 0.5
    return packed.tobytes()


def _described(evidence: Evidence, garment_id: str | None = None) -> dict[str, float]:
    """The cells of its matrices, and what filters ask for."""
    terms = {
        cell_fact(name, cell): value
        for name, matrix in matrices_of(evidence, garment_id).items()
        for cell, value in matrix.items()
    }
    for one in evidence.described(garment_id).values():
        terms[f"is {one.category}"] = 1.0
        for name in (name for name, share in one.shares.items() if share >= COLOR_SHARE):
            terms[f"is {one.category} {name}"] = terms[f"is {ANY} {name}"] = 1.0
        terms |= {f"has {name}": 1.0 for name in sorted(one.linked)}
    return terms


def cell_fact(matrix: str, cell: str) -> str:
    return f"{matrix} {cell}"


def presence_fact(class_fact: str) -> str:
    """That the box of a class's fact is there under any name, where that is likelier than the class."""
    return f"there {class_fact}"


def word_fact(word: str) -> str:
    return f"word {word}"


def filter_facts(filters: Filters) -> list[list[str]]:
    """Whatever passes the filters has a fact of each list. That only saves time: Cypher tests the filters."""
    kinds = [f"is {category}" for category in filters.categories]
    colored = [
        f"is {category} {name}" for category in filters.categories or [ANY] for name in filters.color_names
    ]
    attributes = [[f"has {name}"] for name in filters.attributes]
    styles = [f"has {style.attribute}" for style in filters.styles]
    all_have_styles = {style.category for style in filters.styles} >= set(filters.categories)
    return list(filter(None, [colored or kinds, *attributes, styles * all_have_styles * bool(kinds)]))


def _probable_facts(evidence: Evidence) -> Iterator[tuple[str, float]]:
    """`shoe#2` is the second likeliest shoe, and `shoe|color red#2` the second likeliest red one.

    A fact about a garment is given relative to the garment of its class and rank, so that logs add up.
    """
    classes = [_likely_classes(one) for one in evidence.objects]
    ranked: defaultdict[str, list[float]] = defaultdict(list)
    for likely in classes:
        for name, probability in likely.items():
            ranked[name].append(probability)
    for name, probabilities in ranked.items():
        probabilities.sort(reverse=True)
        yield from ((f"{name}#{rank}", value) for rank, value in enumerate(probabilities[:_RANKS], 1))
    for likely in classes:
        for name, probability in likely.items():
            if probability == ranked[name][0] < likely.get(ANY, 0):
                yield presence_fact(f"{name}#1"), likely[ANY]
    for facts in (_qualities(evidence, classes, ranked), _relations(evidence, classes, ranked)):
        for (fact, name), joint in facts.items():
            if len(joint) == 1:
                yield f"{fact}#1", joint[0] / ranked[name][0] if name else joint[0]
                continue
            # Two relations may have one target, which then has no second rank.
            own = [*ranked[name], *ranked[name][:1] * _RANKS] if name else [1.0] * _RANKS
            for rank, value in enumerate(sorted(joint, reverse=True)[:_RANKS], 1):
                yield f"{fact}#{rank}", value / own[rank - 1]


def _qualities(evidence: Evidence, classes: _Classes, ranked: Mapping[str, list[float]]) -> _Joint:
    found: _Joint = defaultdict(list)
    for one, likely in zip(evidence.objects, classes, strict=True):
        if not (one.attributes or one.colors):
            continue
        qualities = [*one.attributes.items(), *((f"color {name}", p) for name, p in one.colors.items())]
        if len(one.shares) > 1:
            qualities += [
                (f"shows {name}", min(share / COLOR_SHARE, 1.0)) for name, share in one.shares.items()
            ]
        for name, probability in likely.items():
            needed = MISSED_QUALITY * ranked[name][0] / probability
            for quality, chance in qualities:
                if chance > needed:
                    found[f"{name}|{quality}", name].append(probability * chance)
    return found


def _relations(evidence: Evidence, classes: _Classes, ranked: Mapping[str, list[float]]) -> _Joint:
    found: _Joint = defaultdict(list)
    mixtures = shipped_mixtures()
    for edge, stored in evidence.edges.items():
        ceiling = EDGE_TRUST * stored + 1 - EDGE_TRUST
        for subject, subject_chance in classes[edge[0]].items():
            for target, target_chance in classes[edge[2]].items():
                joint = subject_chance / ranked[subject][0] * target_chance
                # A part's own probability stays in the fact, since it matters only on that garment.
                name = "" if edge[1] == "has_part" else target
                needed = _MIN_PROBABILITY * (ranked[name][0] if name else 1)
                if joint * ceiling > needed and ANY not in (subject, target):
                    related = evidence.relation_probability(edge, subject, target, mixtures)
                    found[f"{subject}|{edge[1]}|{target}", name].append(joint * related)
    return found


def _likely_classes(one: SceneObject) -> dict[str, float]:
    likely = {name: min(p, 1.0) for name, p in one.classes.items() if p > _MIN_PROBABILITY}
    return likely if one.is_part or not likely else likely | {ANY: min(sum(likely.values()), 1.0)}
