"""Reads photos and products as evidence for search."""

from collections.abc import Sequence

from fgkg.graph.corrections import CORRECTIONS_OF, as_edits
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid_prefix
from fgkg.graph.scenes import scenes_in
from fgkg.search.evidence import Evidence, Listing, photo_evidence, product_evidence

_LABELS = ["brand", "material", "color", "shop_category", "audience"]
_LISTINGS = """
UNWIND $uids AS uid
MATCH (p:Fgkg {uid: uid})
RETURN uid, %s AS corrections,
  p {
    kind: 'product', .id, .title, .category, .price, .currency, .in_stock, .description, .group,
    labels: [name IN $labels WHERE p[name] IS :: STRING NOT NULL | p[name]], skus: coalesce(p.skus, []),
    category_source: coalesce([(p)-[e:IS_A]->() | coalesce(e.source, 'edited')][0], 'predicted'),
    colors: COLLECT {
      MATCH (p)-[e:HAS_COLOR]->(c)
      WITH c {.name, share: coalesce(e.share, 1.0), source: coalesce(e.source, 'edited')} AS color
      RETURN color ORDER BY color.source <> 'edited', color.share DESC, color.name
    },
    attributes: [(p)-[e:HAS_ATTRIBUTE]->(a) |
      a {.name, group: '', score: coalesce(e.score, 1.0), source: coalesce(e.source, 'edited')}]
  } AS listing,
  COLLECT {
    MATCH (p)-[e:PICTURED_IN]->(i)
    WITH i, e, [(p)-[:APPEARS_AS]->(g) WHERE (i)-[:SHOWS]->(g) | g.id][0] AS garment
    RETURN [i.id, garment] ORDER BY garment IS NULL, e.position, i.id LIMIT 1
  }[0] AS photo
""" % CORRECTIONS_OF.format("p")  # noqa: UP031 (the braces are Cypher's)
_SHOWN_IN = (
    "UNWIND $uids AS uid MATCH (g:Fgkg {uid: uid})<-[:SHOWS]-(i) RETURN uid, g.id AS id, i.uid AS image"
)


def read_evidence(tx: Transaction, collection: str, uids: Sequence[str]) -> dict[str, Evidence]:
    """The evidence for each uid of an image or product. Those that no longer exist are left out."""
    prefix = uid_prefix("Image", collection)
    photos = {one: one.removeprefix(prefix) for one in uids if one.startswith(prefix)}
    others = [one for one in uids if one not in photos]
    listings = rows(tx, _LISTINGS, uids=others, labels=_LABELS) if others else []
    ids = dict.fromkeys([*photos.values(), *(row["photo"][0] for row in listings if row["photo"])])
    scenes = {
        scene.id: scene for scene in scenes_in(tx, collection, list(ids), masks=False, embeddings=False)
    }
    found = {one: photo_evidence(scenes[id]) for one, id in photos.items() if id in scenes}
    for row in listings:
        image, garment = row["photo"] or ("", None)
        edited = edits.attributes if (edits := as_edits(row["corrections"])) else {}
        removed = [name for name, present in edited.items() if not present]
        listing = Listing(**row["listing"], removed_attributes=removed, garment=garment)
        found[row["uid"]] = product_evidence(listing, scenes.get(image))
    return found


def evidence_of_garments(
    database: Database, collection: str, uids: Sequence[str]
) -> dict[str, tuple[str, Evidence]]:
    """For each garment's uid, its id and the evidence of its photo."""

    def work(tx: Transaction) -> dict[str, tuple[str, Evidence]]:
        shown = rows(tx, _SHOWN_IN, uids=uids)
        photos = read_evidence(tx, collection, [row["image"] for row in shown])
        return {row["uid"]: (row["id"], photos[row["image"]]) for row in shown if row["image"] in photos}

    return database.read_with(work)
