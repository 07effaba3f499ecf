"""A photo or product as search sees it: boxes, with probabilities of classes, colours and attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress

from fgkg.domain.geometry import box_coverage
from fgkg.domain.ontology import ATTRIBUTES, FACETS, PARTS
from fgkg.domain.scene import Box, Garment, Region, SceneGraph
from fgkg.search.relation_mixtures import RelationMixtures, layout_of
from fgkg.search.sentences import understand

NOT_ON_SALE = 0.2
"""How much the model's other clothes count in a product's photo."""
TITLE_TRUST = 0.9
EDGE_TRUST = 0.6
"""The stored edge's share of a relation's probability; the boxes' layout gives the rest."""
_COVERED = 0.8
_SHARED_WITH_GARMENT: dict[str | None, frozenset[str]] = {
    "sleeve": frozenset(FACETS["sleeve length"].values),
    "neckline": frozenset(FACETS["neckline"].values),
}


@dataclass(slots=True)
class Item:
    """A garment or part. What is known only from a catalogue has no id and no box."""

    id: str | None
    category: str | None
    classes: dict[str, float]
    box: Box | None = None
    is_part: bool = False
    attributes: dict[str, float] = field(default_factory=dict)
    colors: dict[str, float] = field(default_factory=dict)
    """The probability of each name for its main colour."""
    shares: dict[str, float] = field(default_factory=dict)
    on_sale: bool = False


@dataclass(frozen=True)
class Listing:
    """What the graph says of a product, apart from its photo."""

    id: str
    title: str | None = None
    price: float | None = None
    in_stock: bool | None = None
    category: str | None = None
    category_stated: bool = False
    """By the shop or by an edit, rather than predicted."""
    colors: Mapping[str, float] = field(default_factory=dict)
    attributes: Mapping[str, float] = field(default_factory=dict)
    """Likewise only the stated ones; 0 for one that an edit took away."""
    garment: str | None = None


@dataclass(slots=True)
class Evidence:
    scene: SceneGraph | None
    listing: Listing | None = None
    items: list[Item] = field(default_factory=list)
    edges: dict[tuple[int, str, int], float] = field(default_factory=dict)
    """(subject, predicate, target), by index in `items`, to the edge's score."""

    @property
    def only_embedded(self) -> bool:
        """It has a photo in which nobody has looked for garments."""
        scene = self.scene
        return scene is not None and not (scene.garments or scene.annotation or scene.model)

    def relation_probability(
        self, edge: tuple[int, str, int], subject_class: str, target_class: str, mixtures: RelationMixtures
    ) -> float:
        subject, target = self.items[edge[0]].box, self.items[edge[2]].box
        stored = self.edges.get(edge, 0.0)
        if subject is None or target is None:
            return stored
        placed = mixtures.probability(subject_class, edge[1], target_class, layout_of(subject, target))
        return EDGE_TRUST * stored + (1 - EDGE_TRUST) * placed


def photo_evidence(scene: SceneGraph) -> Evidence:
    evidence = Evidence(scene)
    places, scores = {}, {garment.id: garment.score for garment in scene.garments}
    for garment in scene.garments:
        owner = places[garment.id] = len(evidence.items)
        evidence.items.append(_garment_item(garment))
        for part in garment.parts:
            evidence.edges[owner, "has_part", len(evidence.items)] = part.owner_score
            item = Item(
                part.id, part.category, {part.category: part.score}, part.box, True, _attributes(part)
            )
            _share_attributes(evidence.items[owner], item)
            evidence.items.append(item)
    for relation in scene.relations:
        if relation.subject in places and relation.object in places:
            edge = places[relation.subject], relation.predicate, places[relation.object]
            # The stored score includes the two garments' own, which the unary terms count already.
            both = scores[relation.subject] * scores[relation.object]
            evidence.edges[edge] = min(relation.score / max(both, 1e-9), 1.0)
    _add_doubts(evidence, scene)
    return evidence


def _add_doubts(evidence: Evidence, scene: SceneGraph) -> None:
    """They have no `category`, so that only the CRF sees them. A part may belong to whatever covers it."""
    rejected = {region.category for region in scene.rejected}
    doubts = [doubt for doubt in scene.doubts if doubt.category not in rejected]
    owners = [(place, item.box) for place, item in enumerate(evidence.items) if not item.is_part and item.box]
    covered = box_coverage([doubt.box for doubt in doubts], [box for _, box in owners]) > _COVERED
    for doubt, inside in zip(doubts, covered.tolist(), strict=True):
        is_part = doubt.category in PARTS
        for place, _ in compress(owners, inside) if is_part else ():
            evidence.edges[place, "has_part", len(evidence.items)] = 1 / sum(inside)
        evidence.items.append(Item(None, None, {doubt.category: doubt.score}, doubt.box, is_part))


def _attributes(region: Region) -> dict[str, float]:
    return {attribute.name: attribute.score for attribute in region.attributes}


def _garment_item(garment: Garment) -> Item:
    classes = garment.category_probabilities
    if garment.category not in classes:
        classes = {garment.category: garment.score}
    shares = {color.name: color.share for color in garment.colors}
    attributes = garment.attribute_probabilities | _attributes(garment)
    colors = garment.color_probabilities or shares
    return Item(garment.id, garment.category, classes, garment.box, False, attributes, colors, shares)


def _share_attributes(garment: Item, part: Item) -> None:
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
    for item in evidence.items:
        item.on_sale = item.id is not None and item.id == listing.garment
        if not item.on_sale and not item.is_part:
            item.classes = {name: NOT_ON_SALE * probability for name, probability in item.classes.items()}
    if not any(item.on_sale for item in evidence.items):
        classes = {listing.category: TITLE_TRUST} if listing.category else {}
        evidence.items.append(Item(None, listing.category, classes, on_sale=True))
    place, item = next((place, item) for place, item in enumerate(evidence.items) if item.on_sale)
    _add_title(evidence, place, listing.title or "")
    if listing.category:
        item.category = listing.category
        item.classes = {listing.category: 1.0} if listing.category_stated else item.classes
    if listing.colors:
        item.colors, item.shares = dict(listing.colors), dict(listing.colors)
    _state_attributes(item, listing.attributes)
    return evidence


def _add_title(evidence: Evidence, place: int, title: str) -> None:
    item, graph = evidence.items[place], understand(title[:200]).graph
    wanted = {one.id: one for one in graph.objects if not one.absent}
    garments = [one for one in wanted.values() if not one.is_part]
    named = next((one for one in garments if item.category in one.category), None) or next(
        iter(garments), None
    )
    if named is None:
        return
    if not item.classes and named.category:
        item.category, item.classes = named.category[0], {named.category[0]: TITLE_TRUST}
    _state_attributes(item, dict.fromkeys(named.attributes, TITLE_TRUST))
    if colors := named.color or named.all_colors:
        stated = dict.fromkeys(colors, TITLE_TRUST / len(colors))
        item.colors = {name: (1 - TITLE_TRUST) * p for name, p in item.colors.items()} | stated
        item.shares = item.shares or stated
    for owner, predicate, target in graph.relations:
        if owner == named.id and predicate == "has_part" and (part := wanted.get(target)):
            evidence.edges[place, "has_part", len(evidence.items)] = 1.0
            attributes = dict.fromkeys(part.attributes, TITLE_TRUST)
            evidence.items.append(
                Item(None, part.category[0], {part.category[0]: TITLE_TRUST}, None, True, attributes)
            )


def _state_attributes(item: Item, stated: Mapping[str, float]) -> None:
    facets = [FACETS[ATTRIBUTES[name].facet] for name in stated if name in ATTRIBUTES and stated[name]]
    contradicted = {name for facet in facets if facet.exclusive for name in facet.values}
    item.attributes = {name: p for name, p in item.attributes.items() if name not in contradicted} | dict(
        stated
    )
