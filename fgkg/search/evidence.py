"""A photo or product as search sees it: boxes, with probabilities of classes, colours and attributes.

The graph's edges and properties decide. The packed probabilities, the photo's proposals and a product's title
only add what the graph leaves open, so a change in Cypher counts without any of them being rewritten.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import compress

from pydantic import Field

from fgkg.domain.geometry import box_coverage, box_ious
from fgkg.domain.item import Item
from fgkg.domain.ontology import FACETS, PARTS, exclusive_with
from fgkg.domain.scene import Attribute, Box, Color, Garment, SceneGraph, Source
from fgkg.search.query_graph import QueryGraph
from fgkg.search.relation_mixtures import RelationMixtures, layout_of
from fgkg.search.sentences import understand

NOT_ON_SALE = 0.2
"""How much the wearer's other clothes count in a product's photo."""
TITLE_TRUST = 0.9
TITLE_CATEGORY = 0.1
"""The probability of the category that a title names, where the shop lists the product under another."""
EDGE_TRUST = 0.6
"""The stored edge's share of a relation's probability; the boxes' layout gives the rest."""
SEEN_IF_WORN = 0.95
"""How likely a complete query graph is to list a thing that is there."""
_UNKNOWN = "garment"
"""The class of a product that has no category."""
_MIN_COVERAGE = 0.8
_SAME_BOX_IOU = 0.5
MAX_UNLINKED = 0.5
"""An attribute without an edge is at most this probable."""
_SURELY_LINKED = 0.8
"""A prediction this sure is nearly always an edge, so if there is none, somebody removed it."""
_SHARED_WITH_GARMENT: dict[str | None, frozenset[str]] = {
    "sleeve": frozenset(FACETS["sleeve length"].values),
    "neckline": frozenset(FACETS["neckline"].values),
    "collar": frozenset(FACETS["collar style"].values),
    "lapel": frozenset(FACETS["lapel style"].values),
}


@dataclass(slots=True)
class SceneObject:
    """A garment or part. One that is known only from a catalogue has no id and no box."""

    id: str | None = None
    category: str | None = None
    classes: dict[str, float] = field(default_factory=dict)
    box: Box | None = None
    is_part: bool = False
    attributes: dict[str, float] = field(default_factory=dict)
    colors: dict[str, float] = field(default_factory=dict)
    """The probability of each name for its main colour."""
    shares: dict[str, float] = field(default_factory=dict)
    """How much of it each colour covers."""
    linked: set[str] = field(default_factory=set)
    """Those of its attributes that are edges in the graph."""
    on_sale: bool = False

    @property
    def probability(self) -> float:
        """The probability that it is there at all."""
        return min(1.0, sum(self.classes.values()))


class Listing(Item):
    """A product's properties and edges."""

    description: str | None = None
    labels: list[str] = Field(default_factory=list)
    """Its brand, its material, and the shop's own words for its colour and category."""
    skus: list[str] = Field(default_factory=list)
    group: str | None = None
    category_source: Source = "predicted"
    colors: list[Color] = Field(default_factory=list)
    """The main one first."""
    attributes: list[Attribute] = Field(default_factory=list)
    removed_attributes: list[str] = Field(default_factory=list)
    """Those that a correction took away, which the title must not bring back."""
    garment: str | None = None
    """The id of the garment in its photo that is on sale."""

    @property
    def is_edited(self) -> bool:
        """Whether a person changed its category, colours or attributes."""
        edges: list[Color | Attribute] = [*self.colors, *self.attributes]
        return bool(self.removed_attributes) or "edited" in {
            self.category_source,
            *(edge.source for edge in edges),
        }


@dataclass(slots=True)
class Evidence:
    scene: SceneGraph | None
    listing: Listing | None = None
    objects: list[SceneObject] = field(default_factory=list)
    edges: dict[tuple[int, str, int], float] = field(default_factory=dict)
    """The score of each (subject, predicate, target), whose ends are indexes in `objects`."""

    @property
    def only_embedded(self) -> bool:
        """Whether it has a photo in which nobody has looked for garments."""
        scene = self.scene
        return scene is not None and not (scene.garments or scene.annotation or scene.model)

    @property
    def has_no_graph(self) -> bool:
        """Whether its embedding and its text are all that there is to search."""
        return self.only_embedded and not any(one.category for one in self.objects)

    @property
    def clutter(self) -> float:
        return sum(clutter_of(found.probability) for found in self.objects)

    def described(self, garment_id: str | None = None) -> dict[int, SceneObject]:
        """By index, the objects that stand for it: one named garment, the one on sale, or all of a photo."""
        return {
            place: found
            for place, found in enumerate(self.objects)
            if (found.id == garment_id if garment_id else found.on_sale or not self.listing)
        }

    def add_part(self, owner: int, part: SceneObject, score: float) -> None:
        self.edges[owner, "has_part", len(self.objects)] = score
        self.objects.append(part)

    def relation_probability(
        self, edge: tuple[int, str, int], subject_class: str, target_class: str, mixtures: RelationMixtures
    ) -> float:
        subject, target = self.objects[edge[0]].box, self.objects[edge[2]].box
        stored = self.edges.get(edge, 0.0)
        if subject is None or target is None:
            return stored
        placed = mixtures.probability(subject_class, edge[1], target_class, layout_of(subject, target))
        return EDGE_TRUST * stored + (1 - EDGE_TRUST) * placed


def clutter_of(probability: float) -> float:
    """The log-likelihood that an object costs a complete query graph which does not list it."""
    return -math.log(1 - SEEN_IF_WORN * probability)


def photo_evidence(scene: SceneGraph) -> Evidence:
    evidence = Evidence(scene)
    places, scores = {}, {garment.id: garment.score for garment in scene.garments}
    for garment in scene.garments:
        owner = places[garment.id] = len(evidence.objects)
        evidence.objects.append(garment_object(garment))
        for part in garment.parts:
            found = SceneObject(part.id, part.category, {part.category: part.score}, part.box, True)
            _set_attributes(found, part.attributes, {})
            _share_attributes(evidence.objects[owner], found)
            evidence.add_part(owner, found, part.owner_score)
    for relation in scene.relations:
        if relation.subject in places and relation.object in places:
            edge = places[relation.subject], relation.predicate, places[relation.object]
            # The stored score includes the two garments' own, which the unary terms count already.
            both = scores[relation.subject] * scores[relation.object]
            evidence.edges[edge] = min(relation.score / max(both, 1e-9), 1.0)
    _add_proposals(evidence, scene)
    return evidence


def _add_proposals(evidence: Evidence, scene: SceneGraph) -> None:
    """Proposals get no `category`, so only the CRF sees them. A part may belong to whatever covers it."""
    rejected = {region.category for region in scene.rejected}
    proposals = [
        proposal for proposal in scene.doubts if proposal.category not in rejected and scene.garments
    ]
    if stated := [garment.box for garment in scene.garments if _category_is_stated(garment)]:
        overlaps = box_ious([proposal.box for proposal in proposals], stated).max(1) >= _SAME_BOX_IOU
        proposals = [
            one for one, same in zip(proposals, overlaps, strict=True) if one.category in PARTS or not same
        ]
    owners = {place: one.box for place, one in enumerate(evidence.objects) if one.box and not one.is_part}
    covered = box_coverage([proposal.box for proposal in proposals], [*owners.values()]) > _MIN_COVERAGE
    for proposal, inside in zip(proposals, covered.tolist(), strict=True):
        is_part = proposal.category in PARTS
        for place in compress(owners, inside) if is_part else ():
            evidence.edges[place, "has_part", len(evidence.objects)] = 1 / sum(inside)
        classes = {proposal.category: proposal.score}
        evidence.objects.append(SceneObject(None, None, classes, proposal.box, is_part))


def _is_likeliest(name: str, probabilities: Mapping[str, float]) -> bool:
    return name in probabilities and probabilities[name] == max(probabilities.values())


def _category_is_stated(garment: Garment) -> bool:
    """Whether somebody gave it its category, with or without changing its `source`."""
    packed = garment.category_probabilities
    return garment.source != "predicted" or (bool(packed) and not _is_likeliest(garment.category, packed))


def garment_object(garment: Garment) -> SceneObject:
    classes = garment.category_probabilities | {garment.category: garment.score}
    if _category_is_stated(garment):
        exists = min(sum(garment.category_probabilities.values()), 1.0)
        classes = {garment.category: max(garment.score, exists)}
    found = SceneObject(garment.id, garment.category, classes, garment.box)
    _set_colors(found, garment.colors, garment.color_probabilities)
    _set_attributes(found, garment.attributes, garment.attribute_probabilities)
    return found


def _set_colors(found: SceneObject, edges: Sequence[Color], packed: dict[str, float]) -> None:
    """The packed probabilities hold while the edges, main colour first, are the predicted ones."""
    found.shares = {color.name: color.share for color in edges if color.share > 0}
    if edges and all(color.source == "predicted" for color in edges) and _is_likeliest(edges[0].name, packed):
        found.colors = packed
    elif found.shares:
        main = next(iter(found.shares.values()))
        found.colors = {name: min(share / main, 1.0) ** 2 for name, share in found.shares.items()}


def _set_attributes(found: SceneObject, edges: Sequence[Attribute], packed: Mapping[str, float]) -> None:
    found.attributes = {name: min(p, MAX_UNLINKED) for name, p in packed.items() if p < _SURELY_LINKED}
    for edge in edges:
        _add_attribute(found, edge.name, edge.score)
        found.linked.add(edge.name)


def _add_attribute(found: SceneObject, name: str, probability: float) -> None:
    """What cannot be true beside it, and is no edge, keeps at most the probability that is left."""
    for other in found.attributes.keys() & _contradicting(name) - found.linked:
        found.attributes[other] = min(found.attributes[other], 1 - probability)
    found.attributes[name] = probability


@cache
def _contradicting(attribute: str) -> frozenset[str]:
    return frozenset(exclusive_with(attribute)) - {attribute}


def _share_attributes(garment: SceneObject, part: SceneObject) -> None:
    """Fashionpedia puts "v-neck" on the neckline, while people and predictions put it on the dress."""
    shared = _SHARED_WITH_GARMENT.get(part.category, frozenset())
    for source, target in ((part, garment), (garment, part)):
        if shared.isdisjoint(target.linked):
            for name in shared & source.attributes.keys():
                target.attributes[name] = max(source.attributes[name], target.attributes.get(name, 0.0))


def product_evidence(listing: Listing, scene: SceneGraph | None) -> Evidence:
    """The garment on sale has the product's category, colours and attributes, whatever its photo shows."""
    if scene:
        scene = scene.model_copy(update={"garments": [_as_listed(one, listing) for one in scene.garments]})
    evidence = photo_evidence(scene) if scene else Evidence(None)
    evidence.listing = listing
    for found in evidence.objects:
        found.on_sale = found.id is not None and found.id == listing.garment
        if not found.on_sale and not found.is_part:
            found.classes = {name: NOT_ON_SALE * probability for name, probability in found.classes.items()}
    if not evidence.described():
        classes = {
            listing.category or _UNKNOWN: TITLE_TRUST if listing.category_source == "predicted" else 1.0
        }
        evidence.objects.append(found := SceneObject(None, listing.category, classes, on_sale=True))
        _set_colors(found, listing.colors, {})
        _set_attributes(found, listing.attributes, {})
    ((place, found),) = evidence.described().items()
    _add_title(evidence, place, listing)
    for name in set(listing.removed_attributes) - found.linked:
        found.attributes.pop(name, None)
    return evidence


def _as_listed(garment: Garment, listing: Listing) -> Garment:
    if garment.id != listing.garment:
        return garment
    facts = {
        "category": listing.category or garment.category,
        "colors": listing.colors,
        "attributes": listing.attributes,
    }
    stated = (
        {} if listing.category_source == "predicted" else {"source": listing.category_source, "score": 1.0}
    )
    return garment.model_copy(update=facts | stated)


@lru_cache(maxsize=10_000)  # the colourways of a design share a title, and reading one is slow
def _title_graph(title: str) -> QueryGraph:
    return understand(title).graph


def _add_title(evidence: Evidence, place: int, listing: Listing) -> None:
    found, graph = evidence.objects[place], _title_graph((listing.title or "")[:200])
    wanted = {one.id: one for one in graph.objects if not one.absent}
    if not (garments := [one for one in wanted.values() if not one.is_part]):
        return
    named = next((one for one in garments if found.category in one.category), garments[0])
    if listing.category_source == "catalogue" and len(named.category) == 1:
        found.classes.setdefault(named.category[0], TITLE_CATEGORY)
    for name in named.attributes:
        against = [
            (edge.source, edge.score) for edge in listing.attributes if edge.name in _contradicting(name)
        ]
        _add_attribute(found, name, max(_title_trust(against), found.attributes.get(name, 0.0)))
    if colors := named.color or named.all_colors:
        against = [
            (edge.source, found.colors.get(edge.name, 0.0))
            for edge in listing.colors[:1]
            if edge.name not in colors
        ]
        trust = _title_trust(against) / len(colors)
        found.colors = found.colors | {name: max(trust, found.colors.get(name, 0.0)) for name in colors}
        found.shares = found.shares or dict.fromkeys(colors, trust)
    # What comes with the product, such as the belt of a "Belted coat", is there but not on sale.
    included = (one for one in garments if one is not named and one.category)
    evidence.objects += [SceneObject(classes={one.category[0]: TITLE_TRUST}) for one in included]
    for owner, predicate, target in graph.relations:
        if owner == named.id and predicate == "has_part" and (part := wanted.get(target)):
            added = SceneObject(None, part.category[0], {part.category[0]: TITLE_TRUST}, is_part=True)
            added.attributes = dict.fromkeys(part.attributes, TITLE_TRUST)
            evidence.add_part(place, added, 1.0)


def _title_trust(against: Iterable[tuple[Source, float]]) -> float:
    """How probable a title's word is, given the source and probability of each edge that contradicts it."""
    return min(
        [TITLE_TRUST, *(probability / 2 if source == "predicted" else 0.0 for source, probability in against)]
    )
