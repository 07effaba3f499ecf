// Photos that are stored under more than one path.
// param limit = 100
MATCH (i:Fgkg) WHERE i.uid STARTS WITH 'Image/' + $collection + '/' AND size(i.paths) > 1
RETURN i.id AS image, i.paths AS paths
LIMIT $limit
