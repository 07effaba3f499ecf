// Photos in which no garment was found.
// param limit = 100
MATCH (i:Fgkg) WHERE i.uid STARTS WITH 'Image/' + $collection + '/' AND NOT EXISTS { (i)-[:SHOWS]->() }
RETURN i.path AS path, i.id AS image
LIMIT $limit
