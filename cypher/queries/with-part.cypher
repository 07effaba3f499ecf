// Garments that have a part, such as black coats with pockets; the surest parts first.
// param category = "coat"
// param part = "pocket"
// param color = null
// param min_share = 0.25
// param limit = 25
MATCH (part:Fgkg {collection: $collection, garment_category: $category, category: $part})
USING INDEX part:Fgkg(collection, garment_category, category, score)
WHERE part.score >= 0
// Only an order by all of its properties is read off the index.
WITH part ORDER BY part.collection DESC, part.garment_category DESC, part.category DESC, part.score DESC
WITH [(g)-[:HAS_PART]->(part) | g][0] AS g
WHERE $color IS NULL OR any(has IN [(g)-[r:HAS_COLOR]->(c) WHERE c.name = $color | r] WHERE has.share >= $min_share)
WITH DISTINCT g LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score,
  COUNT { (g)-[:HAS_PART]->(p) WHERE p.category = $part } AS parts
