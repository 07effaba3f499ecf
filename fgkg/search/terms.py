"""A photo's or product's probabilities as words for Neo4j's full-text index.

A word is a hash of a fact ("a black jacket, in this collection") and then digits for how probable it is. A
query gives each level of each fact its own constant score, so the index adds up nearly the score that the
CRF would give, over every photo, without loading any. Fewer digits in a query make coarser levels.
"""

import math
import zlib
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from fgkg.domain.filters import COLOR_SHARE, Filters
from fgkg.domain.synonyms import words_of
from fgkg.search.evidence import EDGE_TRUST, Evidence, Item
from fgkg.search.matrices import look_of
from fgkg.search.relation_mixtures import ANY, shipped_mixtures

EVERY, PHOTO, PRODUCT, ONLY_EMBEDDED, CLUTTER = "every", "photo", "product", "only embedded", "clutter"
BY_TERMS = "CALL db.index.fulltext.queryNodes('fgkg_search_terms', $terms) YIELD node AS n, score"
COSINE = "2 * vector.similarity.cosine(n.embedding, $vector) - 1"
STEM_LENGTH = 8
_DIGITS = [f"{level // 16}{level // 4 % 4}{level % 4}" for level in range(64)]
_MAX_COST = 3.0
"""A cost is minus a log probability. Levels are even in its root: finest where the best hits are."""
_FAINTEST = math.exp(-_MAX_COST)
_BOUNDS = [-math.exp(-_MAX_COST * (level / len(_DIGITS)) ** 2) for level in range(1, len(_DIGITS))]
"""Between the levels, as negated probabilities."""
_LINEAR_LEVELS = 16
_LINEAR_DIGITS = "0123456789abcdeff"
MAX_CLUTTER = 32.0


@dataclass(frozen=True)
class Clause:
    """Adds `gain` to whatever has a word with its one prefix; or, if `negated`, with none of its prefixes."""

    prefixes: tuple[str, ...]
    gain: float
    negated: bool = False


class ClauseSum:
    """Adds up clauses over one string of terms, as the index does."""

    def __init__(self, clauses: Iterable[Clause]) -> None:
        self.gains: defaultdict[str, float] = defaultdict(float)
        self.negated = []
        for clause in clauses:
            if clause.negated:
                self.negated.append(clause)
            else:
                self.gains[clause.prefixes[0]] += clause.gain
        prefixes = [*self.gains, *(prefix for clause in self.negated for prefix in clause.prefixes)]
        self.stems = {prefix[:STEM_LENGTH] for prefix in prefixes}

    def __call__(self, terms: str) -> float:
        spaced = f" {terms}"
        words = [
            stem + rest.partition(" ")[0] for stem in self.stems for rest in spaced.split(f" {stem}")[1:]
        ]
        begun = {word[:length] for word in words for length in range(STEM_LENGTH, len(word) + 1)}
        gain = sum(self.gains.get(prefix, 0.0) for prefix in begun)
        return gain + sum(clause.gain for clause in self.negated if begun.isdisjoint(clause.prefixes))


@lru_cache(maxsize=1 << 16)
def stem(collection: str, fact: str) -> str:
    """Two facts may share a hash. That costs a wasted candidate, never a wrong hit."""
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


def numbered(fact: str, seen: Counter[str]) -> str:
    """The second shoe of a query is matched with the second most probable shoe of a photo."""
    seen[fact] += 1
    return f"{fact}#{seen[fact]}"


def clutter_of(item: Item) -> float:
    """What an item costs a query that lists everything worn, but not this."""
    return -math.log(1 - 0.95 * min(1.0, sum(item.classes.values())))


def search_terms(collection: str, evidence: Evidence) -> str:
    words = [stem(collection, fact) for fact in dict.fromkeys(_plain_facts(evidence))]
    words += [
        stem(collection, fact) + _DIGITS[bisect(_BOUNDS, -probability)]
        for fact, probability in _probable_facts(evidence)
        if probability > _FAINTEST
    ]
    words += [
        stem(collection, f"{name} {cell}") + _LINEAR_DIGITS[int(value * _LINEAR_LEVELS)]
        for name, matrix in look_of(evidence).items()
        for cell, value in matrix.items()
    ]
    clutter = min(sum(map(clutter_of, evidence.items)) / MAX_CLUTTER, 1.0)
    return " ".join([*words, stem(collection, CLUTTER) + _LINEAR_DIGITS[int(clutter * _LINEAR_LEVELS)]])


def _plain_facts(evidence: Evidence) -> Iterator[str]:
    yield EVERY
    yield PRODUCT if evidence.listing else PHOTO
    if evidence.only_embedded:
        yield ONLY_EMBEDDED
    if evidence.listing:
        yield from (f"word {word}" for word in title_words(evidence.listing.title))
    for item in evidence.items:
        if item.on_sale or not evidence.listing:
            yield f"is {item.category}"
            for name in (name for name, share in item.shares.items() if share >= COLOR_SHARE):
                yield from (f"is {item.category} {name}", f"is {ANY} {name}")
            # Wider than the attributes that are written, as the filter itself is checked afterwards.
            yield from (f"has {name}" for name, probability in item.attributes.items() if probability >= 0.3)
    if evidence.listing:
        yield f"is {evidence.listing.category}"


def title_words(title: str | None) -> set[str]:
    return {word.removesuffix("s") or word for word in words_of((title or "")[:400])}


def filter_stems(collection: str, filters: Filters) -> list[list[str]]:
    """Whatever passes the filters has a word from each of these lists."""
    kinds = [f"is {category}" for category in filters.categories]
    colored = [f"is {category} {name}" for category in filters.categories or [ANY] for name in filters.colors]
    groups = [
        colored or kinds,
        *([f"has {name}"] for name in filters.attributes),
        [PRODUCT] * filters.on_offer,
    ]
    return [[stem(collection, fact) for fact in group] for group in groups if group]


def _probable_facts(evidence: Evidence) -> Iterable[tuple[str, float]]:
    """A fact about a garment is given relative to the best garment of its class, so that logs add up."""
    found: defaultdict[str, list[float]] = defaultdict(list)
    classes = [_likely_classes(item) for item in evidence.items]
    for likely in classes:
        for name, probability in likely.items():
            found[name].append(probability)
    best = {name: max(probabilities) for name, probabilities in found.items()}
    described: dict[str, float] = {}
    for item, likely in zip(evidence.items, classes, strict=True):
        if not (item.attributes or item.colors):
            continue
        qualities = [*item.attributes.items(), *((f"color {name}", p) for name, p in item.colors.items())]
        if len(item.shares) > 1:
            qualities += [
                (f"shows {name}", min(share / COLOR_SHARE, 1.0)) for name, share in item.shares.items()
            ]
        for name, probability in likely.items():
            relative = probability / best[name]
            for quality, chance in qualities if probability > 0.1 else ():
                if probability * chance > _FAINTEST:
                    fact = f"{name}|{quality}"
                    if relative * chance > described.get(fact, 0.0):
                        described[fact] = relative * chance
    mixtures = shipped_mixtures()
    for edge, stored in evidence.edges.items():
        most = EDGE_TRUST * stored + 1 - EDGE_TRUST
        for subject, subject_chance in classes[edge[0]].items():
            for target, target_chance in classes[edge[2]].items():
                relative = subject_chance / best[subject] * target_chance
                # A part's own probability is counted here, since it matters only on that garment.
                relative /= 1.0 if edge[1] == "has_part" else best[target]
                if relative * most > _FAINTEST and ANY not in (subject, target):
                    related = evidence.relation_probability(edge, subject, target, mixtures)
                    found[f"{subject}|{edge[1]}|{target}"].append(relative * related)
    yield from described.items()
    for fact, probabilities in found.items():
        for rank, probability in enumerate(sorted(probabilities, reverse=True)[:4], 1):
            yield f"{fact}#{rank}", probability


def _likely_classes(item: Item) -> dict[str, float]:
    likely = {name: min(p, 1.0) for name, p in item.classes.items() if p > _FAINTEST}
    return likely if item.is_part or not likely else likely | {ANY: min(sum(likely.values()), 1.0)}


def required_terms(collection: str, filters: Filters) -> str:
    """The filters for the full-text index, adding nothing to its scores."""
    return " ".join(f"+({' '.join(stems)})^0" for stems in filter_stems(collection, filters))
