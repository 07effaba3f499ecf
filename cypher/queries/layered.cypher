// Photos in which one category is worn over another.
// param outer = "jacket"
// param inner = "dress"
// param limit = 25
MATCH (g)-[over:OVER {fgkg_pair: $collection + '/' + $outer + '/' + $inner}]->(under)
USING INDEX over:OVER(fgkg_pair, score)
WHERE over.score >= 0
// Only an order by all of its properties is read off the index.
WITH g, over, under ORDER BY over.fgkg_pair DESC, over.score DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS outer, under.id AS inner, over.score AS score
