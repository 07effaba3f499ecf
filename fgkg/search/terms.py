"""A photo's or product's probabilities as words for Neo4j's full-text index.

A word is a hash of a fact ("a black jacket, in this collection") and then digits for how probable it is. A
query gives each level of each fact its own constant score, so the index adds up nearly the score that the
CRF would give, over every photo, without loading any. Fewer digits in a query make coarser levels.
"""

import math
import zlib
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from fgkg.domain.filters import COLOR_SHARE, Filters
from fgkg.search.crf import MISSED_QUALITY, MISSED_RARE
from fgkg.search.evidence import EDGE_TRUST, Evidence, SceneObject
from fgkg.search.matrices import matrices_of
from fgkg.search.relation_mixtures import ANY, shipped_mixtures
from fgkg.search.words import exact_keys, product_words

EVERY, PHOTO, PRODUCT, ONLY_EMBEDDED, CLUTTER = "every", "photo", "product", "only embedded", "clutter"
STEM_LENGTH = 8
_DIGITS = [f"{level // 16}{level // 4 % 4}{level % 4}" for level in range(64)]
_MAX_COST = -math.log(MISSED_RARE)
"""A cost is minus a log probability, down to the CRF's lowest floor.
Levels are even in its root: finest where the best hits are."""
_MIN_PROBABILITY = math.exp(-_MAX_COST)
_BOUNDS = [-math.exp(-_MAX_COST * (level / len(_DIGITS)) ** 2) for level in range(1, len(_DIGITS))]
"""The boundaries between the levels, as negated probabilities, so that they ascend."""
_LINEAR_LEVELS = 16
_LINEAR_DIGITS = "0123456789abcdeff"
MAX_CLUTTER = 32.0
_MAX_FILTER_FACTS = 100


@lru_cache(maxsize=1 << 16)
def stem(collection: str, fact: str) -> str:
    """The start of a fact's word. Where two facts share one, a candidate is wasted, but no hit is wrong."""
    return f"{zlib.crc32(f'{collection}/{fact}'.encode(errors='replace')):08x}"


def probability_levels(collection: str, fact: str, digits: int) -> Iterator[tuple[str, float]]:
    """Each prefix of that many digits, with the probability that it stands for."""
    width = 4 ** (3 - digits)
    for level in range(0, len(_DIGITS), width):
        cost = _MAX_COST * ((level + width / 2) / len(_DIGITS)) ** 2
        yield stem(collection, fact) + _DIGITS[level][:digits], math.exp(-cost)


def linear_levels(collection: str, fact: str) -> Iterator[tuple[str, float]]:
    for level in range(_LINEAR_LEVELS):
        yield f"{stem(collection, fact)}{level:x}", (level + 0.5) / _LINEAR_LEVELS


def search_terms(collection: str, evidence: Evidence) -> str:
    words = [stem(collection, fact) for fact in dict.fromkeys(_plain_facts(evidence))]
    words += [
        stem(collection, fact) + _DIGITS[bisect(_BOUNDS, -probability)]
        for fact, probability in _probable_facts(evidence)
        if probability > _MIN_PROBABILITY
    ]
    words += [
        stem(collection, f"{name} {cell}") + _LINEAR_DIGITS[int(value * _LINEAR_LEVELS)]
        for name, matrix in matrices_of(evidence).items()
        for cell, value in matrix.items()
    ]
    clutter = min(evidence.clutter / MAX_CLUTTER, 1.0)
    return " ".join([*words, stem(collection, CLUTTER) + _LINEAR_DIGITS[int(clutter * _LINEAR_LEVELS)]])


def _plain_facts(evidence: Evidence) -> Iterator[str]:
    yield EVERY
    yield PRODUCT if evidence.listing else PHOTO
    if evidence.only_embedded:
        yield ONLY_EMBEDDED
    if evidence.listing:
        yield from exact_keys(evidence.listing)
        yield from (word_fact(*weighted) for weighted in sorted(product_words(evidence.listing).items()))
    for one in evidence.described().values():
        yield f"is {one.category}"
        for name in (name for name, share in one.shares.items() if share >= COLOR_SHARE):
            yield from (f"is {one.category} {name}", f"is {ANY} {name}")
        yield from (f"has {name}" for name in sorted(one.linked))


def word_fact(word: str, weight: float) -> str:
    return f"word {word} {weight:g}"


def filter_facts(filters: Filters) -> list[list[str]]:
    """Whatever passes the filters has a fact of each list. That only saves time: Cypher tests the filters."""
    kinds = [f"is {category}" for category in filters.categories]
    colored = [
        f"is {category} {name}" for category in filters.categories or [ANY] for name in filters.color_names
    ]
    attributes = [[f"has {name}"] for name in filters.attributes[:_MAX_FILTER_FACTS]]
    lists = (colored or kinds, *attributes, [PRODUCT] * filters.on_offer)
    return [facts for facts in lists if 0 < len(facts) <= _MAX_FILTER_FACTS]


def _probable_facts(evidence: Evidence) -> Iterable[tuple[str, float]]:
    """A fact about a garment is given relative to the best garment of its class, so that logs add up."""
    found: defaultdict[str, list[float]] = defaultdict(list)
    classes = [_likely_classes(one) for one in evidence.objects]
    for likely in classes:
        for name, probability in likely.items():
            found[name].append(probability)
    best = {name: max(probabilities) for name, probabilities in found.items()}
    described: dict[str, float] = {}
    for one, likely in zip(evidence.objects, classes, strict=True):
        if not (one.attributes or one.colors):
            continue
        qualities = [*one.attributes.items(), *((f"color {name}", p) for name, p in one.colors.items())]
        if len(one.shares) > 1:
            qualities += [
                (f"shows {name}", min(share / COLOR_SHARE, 1.0)) for name, share in one.shares.items()
            ]
        for name, probability in likely.items():
            relative = probability / best[name]
            for quality, chance in qualities:
                if relative * chance > described.get(fact := f"{name}|{quality}", MISSED_QUALITY):
                    described[fact] = relative * chance
    mixtures = shipped_mixtures()
    for edge, stored in evidence.edges.items():
        ceiling = EDGE_TRUST * stored + 1 - EDGE_TRUST
        for subject, subject_chance in classes[edge[0]].items():
            for target, target_chance in classes[edge[2]].items():
                relative = subject_chance / best[subject] * target_chance
                # A part's own probability is counted here, since it matters only on that garment.
                relative /= 1.0 if edge[1] == "has_part" else best[target]
                if relative * ceiling > _MIN_PROBABILITY and ANY not in (subject, target):
                    related = evidence.relation_probability(edge, subject, target, mixtures)
                    found[f"{subject}|{edge[1]}|{target}"].append(relative * related)
    yield from described.items()
    for fact, probabilities in found.items():
        for rank, probability in enumerate(sorted(probabilities, reverse=True)[:4], 1):
            yield f"{fact}#{rank}", probability


def _likely_classes(one: SceneObject) -> dict[str, float]:
    likely = {name: min(p, 1.0) for name, p in one.classes.items() if p > _MIN_PROBABILITY}
    return likely if one.is_part or not likely else likely | {ANY: min(sum(likely.values()), 1.0)}
