// Photos in which one category is worn over another.
// param outer = "jacket"
// param inner = "dress"
// param limit = 25
MATCH (g)-[over:OVER {collection: $collection, outer: $outer, inner: $inner}]->(under)
USING INDEX over:OVER(collection, outer, inner, score)
WHERE over.score >= 0
// Only an order by all of its properties is read off the index.
WITH g, over, under ORDER BY over.collection DESC, over.outer DESC, over.inner DESC, over.score DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS outer, under.id AS inner, over.score AS score
