// Photos in which one category is worn over another.
// param outer = "jacket"
// param inner = "dress"
// param limit = 25
MATCH (g:Fgkg {collection: $collection, category: $outer})
USING INDEX g:Fgkg(collection, category, score)
WHERE g.score >= 0
WITH g, [(g)-[:OVER]->(under) WHERE under.category = $inner | under.id][0] AS inner
WHERE inner IS NOT NULL
WITH g, inner ORDER BY g.score DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS outer, inner, g.score AS score
