// Photos that are stored under more than one path.
// param limit = 100
MATCH (i:Fgkg:Image {collection: $collection})
USING INDEX i:Fgkg(collection, id)
WHERE i.id IS NOT NULL AND size(i.paths) > 1
RETURN i.id AS image, i.paths AS paths
LIMIT $limit
