"""What works in an outfit and what does not, in plain words.

Each reason is a fact of the graph, and is given only if the model scores the outfit otherwise without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from fgkg.domain.ontology import ATTRIBUTES, label_of
from fgkg.outfits.arrays import Rows, flattened
from fgkg.outfits.graphs import MemberGraph
from fgkg.outfits.reads import PRINT_TAGS, Facts
from fgkg.outfits.results import Reason
from fgkg.outfits.scorer import Members, OutfitScorer

MAX_ITEMS = 16
"""A larger outfit gets no reasons, since they grow with the square of its size."""
_MAX_EACH_WAY = 3
_MIN_EFFECT = 0.01
_PLURALS = {"pants": "trousers", "shoe": "shoes", "sock": "socks", "glove": "gloves"}


@dataclass(frozen=True)
class Fact:
    """Something about one or two items, and what to hide from the model to take it away."""

    places: tuple[int, ...]
    helps: str
    hurts: str
    tags: tuple[str, ...] = ()
    """The starts of their names."""
    photo: bool = False
    history: bool = False


def reasons_for(scorer: OutfitScorer, members: Members) -> list[Reason]:
    """The strongest for the outfit, and then the strongest against it."""
    if len(members) > MAX_ITEMS:
        return []
    items = [scorer.facts(member) for member in members]
    graph, nodes = scorer.graph(*flattened([members]))
    together = (graph.outfits[nodes] @ graph.outfits[nodes].T).toarray().astype(int)
    facts = [*_of_pairs(items, together), *_of_items(items)]
    whole = scorer.model.probabilities(graph, nodes, np.array([len(members)]))
    effects = whole - _scores_without(scorer, members, graph, nodes, facts)
    found = []
    said: set[object] = set()
    # "Both are black" and "its colour" are one reason, and the first says more.
    for fact, effect in sorted(
        zip(facts, effects, strict=True), key=lambda pair: (-len(pair[0].places), -abs(pair[1]))
    ):
        about = {(place, fact.tags[:1], fact.photo, fact.history) for place in fact.places}
        text = fact.helps if effect > 0 else fact.hurts
        if abs(effect) >= _MIN_EFFECT and text and not about & said:
            said |= about
            found.append(Reason(text=text, items=list(fact.places), works=effect > 0, effect=effect))
    found.sort(key=lambda reason: -abs(reason.effect))
    return [one for works in (True, False) for one in [r for r in found if r.works == works][:_MAX_EACH_WAY]]


def _name(item: Facts) -> str:
    return f"the {_PLURALS.get(item.category or '', item.category or 'item')}"


def _names(items: Sequence[Facts]) -> list[str]:
    """Items of one category are told apart by their titles or ids."""
    names = list(map(_name, items))
    return [
        name if names.count(name) == 1 else f"{name} ({item.text or item.label})"
        for name, item in zip(names, items, strict=True)
    ]


def _words(tag: str) -> str:
    kind, _, name = tag.partition(" ")
    return label_of(name).lower() if kind == "attribute" else name


def _shade(item: Facts) -> str | None:
    return next((_words(tag) for tag in item.tags if tag.startswith("shade")), item.color)


def _of_pairs(items: Sequence[Facts], together: np.ndarray) -> Iterator[Fact]:
    names = _names(items)
    prints = [next((tag for tag in item.tags if tag in PRINT_TAGS), None) for item in items]
    for places in combinations(range(len(items)), 2):
        first, second = places
        both = f"{names[first]} and {names[second]}"
        if times := together[first, second]:
            looks = "1 look" if times == 1 else f"{times} looks"
            yield Fact(places, f"this shop wears {both} together in {looks}", "", history=True)
        if (color := items[first].color) and color == items[second].color:
            shade = _shade(items[first]) if _shade(items[first]) == _shade(items[second]) else color
            yield Fact(places, f"{both} are both {shade}", "", ("color", "shade"))
        if (one := prints[first]) and (other := prints[second]):
            text = (
                f"two different prints: {_words(one)} on {names[first]}, {_words(other)} on {names[second]}"
            )
            text = f"{both} share a print: {_words(one)}" if one == other else text
            yield Fact(places, text if one == other else "", text, tuple(PRINT_TAGS))
    for place, name in enumerate(names):
        if times := together[place, place]:
            shop = f"what this shop wears {name} with, in {times} {'look' if times == 1 else 'looks'}"
            yield Fact((place,), f"the rest is like {shop}", f"the rest is unlike {shop}", history=True)


def _of_items(items: Sequence[Facts]) -> Iterator[Fact]:
    for place, (item, name) in enumerate(zip(items, _names(items), strict=True)):
        subjects: list[tuple[str, tuple[str, ...], bool]] = [(f"the look of {name} in the photo", (), True)]
        if item.color:
            subjects.append((f"the {_shade(item)} of {name}", ("color", "shade"), False))
        for tag in (tag for tag in item.tags if tag.startswith(("attribute", "part"))):
            term = ATTRIBUTES.get(tag.removeprefix("attribute "))
            what = f"the {term.facet} of {name} ({_words(tag)})" if term else f"the {_words(tag)} of {name}"
            subjects.append((what, tuple(PRINT_TAGS) if tag in PRINT_TAGS else (tag,), False))
        for subject, tags, photo in subjects:
            yield Fact(
                (place,), f"{subject} suits the rest", f"{subject} does not suit the rest", tags, photo
            )


def _scores_without(
    scorer: OutfitScorer, members: Members, graph: MemberGraph, nodes: Rows, facts: Sequence[Fact]
) -> np.ndarray:
    """The score of the outfit without each fact."""
    changed = [(number, place, fact) for number, fact in enumerate(facts) for place in fact.places]
    places = [place for _, place, _ in changed]
    items = [scorer.facts(members[place]) for place in places]
    items = [
        item._replace(tags=tuple(tag for tag in item.tags if not tag.startswith(fact.tags)))
        for item, (_, _, fact) in zip(items, changed, strict=True)
    ]
    images = scorer.embeddings(members)[places]
    images[[fact.photo for _, _, fact in changed]] = 0
    sources = np.concatenate([nodes, nodes[places]])
    kept = np.array([True] * len(nodes) + [not fact.history for _, _, fact in changed], np.float32)
    held = sparse.csr_array(graph.outfits[sources] * kept[:, None])
    held.eliminate_zeros()
    content = np.concatenate([graph.content[nodes], scorer.model.encode(images, items)[0]])
    variants = MemberGraph(content, graph.category[sources], held, graph.neighbours[sources] * kept[:, None])
    outfits = [list(range(len(nodes))) for _ in facts]
    for node, (number, place, _) in enumerate(changed, len(nodes)):
        outfits[number][place] = node
    return scorer.model.probabilities(variants, *flattened(outfits))
