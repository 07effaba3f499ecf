// The predicted garments of one category that are least sure: the first ones to check.
// param category = "dress"
// param styles = []
// param limit = 25
UNWIND $category AS category
CALL (category) {
  MATCH (g:Fgkg {collection: $collection, category: category})
  USING INDEX g:Fgkg(collection, category, score)
  WHERE g.score >= 0 AND g:Garment AND g.source = 'predicted'
    AND ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
  // Only an order by all of its properties is read off the index.
  RETURN g ORDER BY g.collection, g.category, g.score LIMIT $limit
}
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score, g.category_probabilities AS probabilities
ORDER BY score LIMIT $limit
