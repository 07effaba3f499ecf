// The garments that look most like one garment.
// param garment
// param limit = 10
MATCH (g:Fgkg {uid: 'Garment/' + $collection + '/' + $garment}) WHERE g.embedding IS NOT NULL
CALL (g) {
  CALL db.index.vector.queryNodes('fgkg_garment_embedding', 100 + 2 * $limit, g.embedding) YIELD node
  WHERE node.collection = $collection AND node <> g
  RETURN collect(node) AS indexed
}
// The index spans all collections. Where the others crowd this one out, compare with each of its garments.
CALL (g, indexed) {
  UNWIND CASE WHEN size(indexed) >= $limit THEN indexed ELSE [] END AS other
  RETURN other
  UNION ALL
  UNWIND CASE WHEN size(indexed) < $limit THEN ['Garment/' + $collection + '/'] ELSE [] END AS prefix
  MATCH (other:Fgkg) WHERE other.uid STARTS WITH prefix AND other <> g AND other.embedding IS NOT NULL
  RETURN other
}
WITH other, 2 * vector.similarity.cosine(g.embedding, other.embedding) - 1 AS cosine
ORDER BY cosine DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(other)
RETURN i.path AS path, other.id AS garment, other.category AS category, cosine
