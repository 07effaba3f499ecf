// Photos in which one category is worn over another.
// param outer = "jacket"
// param inner = "dress"
// param outer_styles = []
// param inner_styles = []
// param limit = 25
UNWIND $outer AS outer
UNWIND $inner AS inner
CALL (outer, inner) {
  MATCH (g)-[over:OVER {collection: $collection, outer: outer, inner: inner}]->(under)
  USING INDEX over:OVER(collection, outer, inner, score)
  WHERE over.score >= 0
    AND ($outer_styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $outer_styles))
    AND ($inner_styles = [] OR any(name IN [(under)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $inner_styles))
  // Only an order by all of its properties is read off the index.
  RETURN g, over, under ORDER BY over.collection DESC, over.outer DESC, over.inner DESC, over.score DESC LIMIT $limit
}
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS outer, under.id AS inner, over.score AS score
ORDER BY score DESC LIMIT $limit
