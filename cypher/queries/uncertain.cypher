// The predicted garments of one category that are least sure: the first ones to check.
// param category = "dress"
// param limit = 25
MATCH (g:Fgkg {collection: $collection, category: $category})
USING INDEX g:Fgkg(collection, category, score)
WHERE g.score >= 0 AND g:Garment AND g.source = 'predicted'
// Only an order by all of its properties is read off the index.
WITH g ORDER BY g.collection, g.category, g.score LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, g.score AS score, g.category_probabilities AS probabilities
