// Garments that have a part, such as black coats with pockets; the surest parts first.
// param category = "coat"
// param styles = []
// param part = "pocket"
// param color = null
// param min_share = 0.25
// param limit = 25
UNWIND $category AS category
UNWIND $part AS kind
CALL (category, kind) {
  MATCH (part:Fgkg {collection: $collection, garment_category: category, category: kind})
  USING INDEX part:Fgkg(collection, garment_category, category, score)
  WHERE part.score >= 0
  // Only an order by all of its properties is read off the index.
  WITH part ORDER BY part.collection DESC, part.garment_category DESC, part.category DESC, part.score DESC
  WITH [(g)-[:HAS_PART]->(part) | g][0] AS g
  WHERE ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
    AND ($color IS NULL OR any(names IN [(g)-[has:HAS_COLOR]->(c) WHERE has.share >= $min_share | [c.name, has.shade]]
      WHERE $color IN names))
  RETURN DISTINCT g LIMIT $limit
}
WITH g, [(g)-[:HAS_PART]->(p) WHERE p.category = kind | p.score] AS scores
ORDER BY reduce(best = 0.0, one IN scores | CASE WHEN one > best THEN one ELSE best END) DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score, size(scores) AS parts
