// The attributes of one category's garments or parts, most common first.
// param category = "dress"
// param styles = []
UNWIND $category AS category
MATCH (n:Fgkg {collection: $collection, category: category})
USING INDEX n:Fgkg(collection, category)
WHERE NOT n:Product AND ($styles = [] OR any(name IN [(n)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
UNWIND [(n)-[:HAS_ATTRIBUTE]->(a) | a] AS a
RETURN a.group AS group, a.name AS attribute, a.label AS label, count(*) AS count
ORDER BY count DESC, attribute
