// The garments in one photo, given its id or its absolute path.
// param image
// A File, whose id is its path, holds an image.
MATCH (:Fgkg {collection: $collection, id: $image})-[:HOLDS*0..1]->()-[:SHOWS]->(g)
RETURN g.id AS garment, g.category AS category, g.score AS score, g.source AS source,
  COLLECT { MATCH (g)-[has:HAS_COLOR]->(c) RETURN c.name ORDER BY has.share DESC } AS colors,
  COLLECT { MATCH (g)-[:HAS_ATTRIBUTE]->(a) RETURN a.name ORDER BY a.name } AS attributes,
  COLLECT { MATCH (g)-[:HAS_PART]->(p) RETURN p.category ORDER BY p.category } AS parts
ORDER BY score DESC, garment
