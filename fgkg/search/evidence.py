"""A photo or product as search sees it: boxes, with probabilities of classes, colours and attributes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress

from pydantic import Field

from fgkg.domain.geometry import box_coverage
from fgkg.domain.item import Item
from fgkg.domain.ontology import ATTRIBUTES, FACETS, PARTS
from fgkg.domain.scene import Box, Garment, Region, SceneGraph
from fgkg.search.relation_mixtures import RelationMixtures, layout_of
from fgkg.search.sentences import understand

NOT_ON_SALE = 0.2
"""How much the wearer's other clothes count in a product's photo."""
TITLE_TRUST = 0.9
EDGE_TRUST = 0.6
"""The stored edge's share of a relation's probability; the boxes' layout gives the rest."""
_MIN_COVERAGE = 0.8
_SHARED_WITH_GARMENT: dict[str | None, frozenset[str]] = {
    "sleeve": frozenset(FACETS["sleeve length"].values),
    "neckline": frozenset(FACETS["neckline"].values),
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
    on_sale: bool = False

    @property
    def probability(self) -> float:
        """The probability that it is there at all."""
        return min(1.0, sum(self.classes.values()))


class Listing(Item):
    """A product, with the facts that the shop or an edit states about it."""

    category_stated: bool = False
    colors: dict[str, float] = Field(default_factory=dict)
    attributes: dict[str, float] = Field(default_factory=dict)
    """An attribute that an edit took away has 0."""
    garment: str | None = None
    """The id of the garment in its photo that is on sale."""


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
    return -math.log(1 - 0.95 * probability)


def photo_evidence(scene: SceneGraph) -> Evidence:
    evidence = Evidence(scene)
    places, scores = {}, {garment.id: garment.score for garment in scene.garments}
    for garment in scene.garments:
        owner = places[garment.id] = len(evidence.objects)
        evidence.objects.append(_garment_object(garment))
        for part in garment.parts:
            found = SceneObject(part.id, part.category, {part.category: part.score}, part.box, True)
            found.attributes = _attributes(part)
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
    proposals = [proposal for proposal in scene.doubts if proposal.category not in rejected]
    owners = {place: one.box for place, one in enumerate(evidence.objects) if one.box and not one.is_part}
    covered = box_coverage([proposal.box for proposal in proposals], [*owners.values()]) > _MIN_COVERAGE
    for proposal, inside in zip(proposals, covered.tolist(), strict=True):
        is_part = proposal.category in PARTS
        for place in compress(owners, inside) if is_part else ():
            evidence.edges[place, "has_part", len(evidence.objects)] = 1 / sum(inside)
        evidence.objects.append(
            SceneObject(None, None, {proposal.category: proposal.score}, proposal.box, is_part)
        )


def _attributes(region: Region) -> dict[str, float]:
    return {attribute.name: attribute.score for attribute in region.attributes}


def _garment_object(garment: Garment) -> SceneObject:
    classes = garment.category_probabilities
    if garment.category not in classes:
        classes = {garment.category: garment.score}
    shares = {color.name: color.share for color in garment.colors}
    attributes = garment.attribute_probabilities | _attributes(garment)
    colors = garment.color_probabilities or shares
    return SceneObject(garment.id, garment.category, classes, garment.box, False, attributes, colors, shares)


def _share_attributes(garment: SceneObject, part: SceneObject) -> None:
    """Fashionpedia puts "v-neck" on the neckline, while people and predictions put it on the dress."""
    shared = _SHARED_WITH_GARMENT.get(part.category, ())
    for source, target in ((part, garment), (garment, part)):
        for name, probability in source.attributes.items():
            if name in shared:
                target.attributes.setdefault(name, probability)


def product_evidence(listing: Listing, scene: SceneGraph | None) -> Evidence:
    """The shop's facts win over its title, and the title over what was predicted from the main photo."""
    evidence = photo_evidence(scene) if scene else Evidence(None)
    evidence.listing = listing
    for found in evidence.objects:
        found.on_sale = found.id is not None and found.id == listing.garment
        if not found.on_sale and not found.is_part:
            found.classes = {name: NOT_ON_SALE * probability for name, probability in found.classes.items()}
    if not any(found.on_sale for found in evidence.objects):
        classes = {listing.category: TITLE_TRUST} if listing.category else {}
        evidence.objects.append(SceneObject(None, listing.category, classes, on_sale=True))
    ((place, found),) = evidence.described().items()
    _add_title(evidence, place, listing.title or "")
    if listing.category:
        found.category = listing.category
        found.classes = {listing.category: 1.0} if listing.category_stated else found.classes
    if listing.colors:
        found.colors, found.shares = dict(listing.colors), dict(listing.colors)
    _state_attributes(found, listing.attributes)
    return evidence


def _add_title(evidence: Evidence, place: int, title: str) -> None:
    found, graph = evidence.objects[place], understand(title[:200]).graph
    wanted = {one.id: one for one in graph.objects if not one.absent}
    garments = [one for one in wanted.values() if not one.is_part]
    if not garments:
        return
    named = next((one for one in garments if found.category in one.category), garments[0])
    if not found.classes and named.category:
        found.category, found.classes = named.category[0], {named.category[0]: TITLE_TRUST}
    _state_attributes(found, dict.fromkeys(named.attributes, TITLE_TRUST))
    if colors := named.color or named.all_colors:
        stated = dict.fromkeys(colors, TITLE_TRUST / len(colors))
        found.colors = {name: (1 - TITLE_TRUST) * p for name, p in found.colors.items()} | stated
        found.shares = found.shares or stated
    for owner, predicate, target in graph.relations:
        if owner == named.id and predicate == "has_part" and (part := wanted.get(target)):
            added = SceneObject(None, part.category[0], {part.category[0]: TITLE_TRUST}, is_part=True)
            added.attributes = dict.fromkeys(part.attributes, TITLE_TRUST)
            evidence.add_part(place, added, 1.0)


def _state_attributes(found: SceneObject, stated: Mapping[str, float]) -> None:
    facets = [FACETS[ATTRIBUTES[name].facet] for name in stated if name in ATTRIBUTES and stated[name]]
    contradicted = {name for facet in facets if facet.exclusive for name in facet.values}
    found.attributes = {name: p for name, p in found.attributes.items() if name not in contradicted}
    found.attributes |= stated
