// Photos in which no garment was found.
// param limit = 100
MATCH (i:Fgkg:Image {collection: $collection})
USING INDEX i:Fgkg(collection, id)
WHERE i.id IS NOT NULL AND NOT EXISTS { (i)-[:SHOWS]->() }
RETURN i.path AS path, i.id AS image
LIMIT $limit
