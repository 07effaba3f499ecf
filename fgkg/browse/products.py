"""One product with all that the graph holds about it."""

from pydantic import BaseModel

from fgkg.domain.item import Item
from fgkg.domain.ontology import ATTRIBUTES
from fgkg.domain.scene import Attribute, Color, Edits, Source
from fgkg.graph.corrections import CORRECTIONS_OF, as_edits
from fgkg.graph.database import Database
from fgkg.graph.identity import uid
from fgkg.graph.items import ITEM_FIELDS, WITH_MAIN_IMAGE

_DETAILS = ("brand", "description", "link", "material", "shop_category", "color", "sizes", "skus")
_PRODUCT = f"""
MATCH (item:Fgkg {{uid: $uid}}) {WITH_MAIN_IMAGE}
RETURN item {{
  {ITEM_FIELDS}, .group, .audience,
  audience_source: CASE WHEN item.stated_audience IS NULL THEN 'predicted' ELSE 'catalogue' END,
  corrections: {CORRECTIONS_OF.format("item")},
  category_source: head([(item)-[fact:IS_A]->() | fact.source]),
  colors: COLLECT {{
    MATCH (item)-[fact:HAS_COLOR]->(term) RETURN fact {{name: term.name, .shade, .hex, .share, .source}}
    ORDER BY fact.source <> 'edited', fact.share DESC, term.name
  }},
  attributes: COLLECT {{
    MATCH (item)-[fact:HAS_ATTRIBUTE]->(term)
    RETURN fact {{name: term.name, group: term.group, .score, .source}} ORDER BY term.group, term.name
  }},
  photos: COLLECT {{
    MATCH (item)-[pictured:PICTURED_IN]->(photo)
    RETURN {{id: photo.id, garments: [(item)-[:APPEARS_AS]->(g)<-[:SHOWS]-(photo) | g.id]}}
    ORDER BY pictured.position
  }},
  details: [key IN $details + [key IN keys(item) WHERE key STARTS WITH 'x_']
    WHERE item[key] IS NOT NULL | [key, item[key]]]
}} AS product
"""


class ProductPhoto(BaseModel):
    id: str
    garments: list[str]
    """The ids of the garment on sale in it, or of both of a pair."""


class ProductDetails(Item):
    group: str | None
    category_source: Source | None
    audience: str | None
    audience_source: Source
    colors: list[Color]
    attributes: list[Attribute]
    """Each one's `group` is the question that it answers, such as "sleeve length"."""
    edits: Edits | None
    """What a person has corrected."""
    photos: list[ProductPhoto]
    """The main one first."""
    details: dict[str, str]
    """What else the catalogue says, by the property's name."""


def read_product(database: Database, collection: str, id: str) -> ProductDetails | None:
    for row in database.read(_PRODUCT, uid=uid("Product", collection, id), details=list(_DETAILS)):
        product = row["product"]
        stated = dict(product["details"])
        # A column such as `material` is stored both as itself and as `x_material`.
        details = {key: _text(value) for key, value in stated.items() if key[2:] not in stated}
        for attribute in product["attributes"]:
            if term := ATTRIBUTES.get(attribute["name"]):
                attribute["group"] = term.facet
        edits = as_edits(product["corrections"])
        return ProductDetails(**product | {"details": details, "edits": edits})
    return None


def _text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
