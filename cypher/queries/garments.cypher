// Garments of one category, surest first; of one colour and with one attribute if those are given.
// param category = "dress"
// param color = null
// param attribute = null
// param min_share = 0.25
// param limit = 25
MATCH (g:Fgkg {collection: $collection, category: $category})
USING INDEX g:Fgkg(collection, category, score)
WHERE g.score >= 0 AND g:Garment
  AND ($color IS NULL OR any(has IN [(g)-[r:HAS_COLOR]->(c) WHERE c.name = $color | r] WHERE has.share >= $min_share))
  AND ($attribute IS NULL OR $attribute IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name])
// Only an order by all of its properties is read off the index.
WITH g ORDER BY g.collection DESC, g.category DESC, g.score DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score, g.box AS box
