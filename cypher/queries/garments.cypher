// Garments of one category, surest first; of one colour or shade and with one attribute if those are given.
// param category = "dress"
// param styles = []
// param color = null
// param attribute = null
// param min_share = 0.25
// param limit = 25
UNWIND $category AS category
CALL (category) {
  MATCH (g:Fgkg {collection: $collection, category: category})
  USING INDEX g:Fgkg(collection, category, score)
  WHERE g.score >= 0 AND g:Garment
    AND ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
    AND ($color IS NULL OR any(names IN [(g)-[has:HAS_COLOR]->(c) WHERE has.share >= $min_share | [c.name, has.shade]]
      WHERE $color IN names))
    AND ($attribute IS NULL OR $attribute IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name])
  // Only an order by all of its properties is read off the index.
  RETURN g ORDER BY g.collection DESC, g.category DESC, g.score DESC LIMIT $limit
}
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score, g.box AS box
ORDER BY score DESC LIMIT $limit
