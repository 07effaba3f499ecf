// similar-garments.cypher, for Neo4j 2026 and later, whose vector index keeps to one collection.
CYPHER 25
MATCH (g:Fgkg {collection: $collection, id: $garment}) WHERE g:Garment AND g.embedding IS NOT NULL
MATCH (other:FgkgGarment)
  SEARCH other IN (
    VECTOR INDEX fgkg_garment_embedding FOR g.embedding WHERE other.collection = $collection LIMIT 100 + 2 * $limit
  )
WITH other, 2 * vector.similarity.cosine(g.embedding, other.embedding) - 1 AS cosine WHERE other <> g
WITH other, cosine ORDER BY cosine DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(other)
RETURN i.path AS path, other.id AS garment, other.category AS category, cosine
