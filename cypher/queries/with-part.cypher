// Garments that have a part, such as black coats with pockets.
// param category = "coat"
// param part = "pocket"
// param color = null
// param min_share = 0.3
// param limit = 25
MATCH (g:Fgkg {collection: $collection, category: $category})
USING INDEX g:Fgkg(collection, category, score)
WHERE g.score >= 0
  AND ($color IS NULL OR any(has IN [(g)-[r:HAS_COLOR]->(c) WHERE c.name = $color | r] WHERE has.share >= $min_share))
  AND $part IN [(g)-[:HAS_PART]->(p) | p.category]
WITH g ORDER BY g.score DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score,
  COUNT { (g)-[:HAS_PART]->(p) WHERE p.category = $part } AS parts
