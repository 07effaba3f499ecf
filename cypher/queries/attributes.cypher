// The attributes of one category's garments or parts, most common first.
// param category = "dress"
MATCH (n:Fgkg {collection: $collection, category: $category})
USING INDEX n:Fgkg(collection, category)
WHERE NOT n:Product
UNWIND [(n)-[:HAS_ATTRIBUTE]->(a) | a] AS a
RETURN a.group AS group, a.name AS attribute, count(*) AS count
ORDER BY count DESC, attribute
