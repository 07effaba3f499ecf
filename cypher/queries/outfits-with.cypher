// The outfits that hold one product or garment, with their other items.
// param id
// param limit = 25
MATCH (item:Fgkg {collection: $collection, id: $id})
MATCH (o)-[:CONTAINS]->(item)
WITH o, item LIMIT $limit
CALL (o, item) {
  MATCH (o)-[:CONTAINS]->(other) WHERE other <> item
  WITH other ORDER BY other.id
  RETURN collect(other.id) AS items, collect(coalesce(other.category, '')) AS categories
}
RETURN o.id AS outfit, o.split AS split, items, categories
