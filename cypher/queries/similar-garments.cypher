// The garments that look most like one garment.
// param garment
// param limit = 10
MATCH (g:Fgkg {collection: $collection, id: $garment}) WHERE g:Garment AND g.embedding IS NOT NULL
CALL (g) {
  CALL db.index.vector.queryNodes('fgkg_garment_embedding', 100 + 2 * $limit, g.embedding) YIELD node
  WHERE node.collection = $collection AND node <> g
  RETURN collect(node) AS indexed
}
// The index spans all collections. Where the others crowd this one out, compare with each of its garments.
CALL (g, indexed) {
  WITH indexed WHERE size(indexed) >= $limit
  UNWIND indexed AS other
  RETURN other
  UNION ALL
  UNWIND CASE WHEN size(indexed) < $limit THEN [$collection] ELSE [] END AS collection
  MATCH (other:Fgkg {collection: collection})
  WHERE other.category IS NOT NULL AND other:Garment AND other <> g AND other.embedding IS NOT NULL
  RETURN other
}
WITH other, 2 * vector.similarity.cosine(g.embedding, other.embedding) - 1 AS cosine
ORDER BY cosine DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(other)
RETURN i.path AS path, other.id AS garment, other.category AS category, cosine
