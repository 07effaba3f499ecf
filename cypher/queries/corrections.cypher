// What people have corrected, latest first. An item is not present if it was rejected or has left its source.
// param limit = 100
MATCH (c:Fgkg:Correction {collection: $collection})
USING INDEX c:Fgkg(collection, id)
WHERE c.id IS NOT NULL
UNWIND [(c)-[:CORRECTS]->(item) | item] AS item
RETURN c.item AS item, c.kind AS kind, c.field AS field, c.value AS value, c.at AS at, NOT item:Absent AS present
ORDER BY c.at IS NULL, c.at DESC, item, field
LIMIT $limit
