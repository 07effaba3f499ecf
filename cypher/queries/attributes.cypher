// The attributes of one category's garments or parts, most common first.
// param category = "dress"
MATCH (n:Fgkg {collection: $collection, category: $category})-[:HAS_ATTRIBUTE]->(a)
USING INDEX n:Fgkg(collection, category)
WHERE NOT n:Product
RETURN a.group AS group, a.name AS attribute, count(*) AS count
ORDER BY count DESC, attribute
