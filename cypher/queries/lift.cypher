// Categories, colours or attributes that are worn together more often than chance would have it.
// It counts the pairs of unlike garments in each outfit. A lift of 2 is twice as often as chance.
// param by = "category"
// param min_pairs = 5
// param min_share = 0.25
// param limit = 25
MATCH (o:Fgkg:Outfit {collection: $collection})
USING INDEX o:Fgkg(collection, id)
WHERE o.id IS NOT NULL AND coalesce(o.split, 'train') = 'train'
WITH COLLECT {
  MATCH (o)-[:CONTAINS]->(n)
  // Both shoes of a pair count once.
  RETURN DISTINCT {category: n.category, names: CASE $by
    WHEN 'category' THEN [n.category]
    WHEN 'color' THEN [(n)-[has:HAS_COLOR]->(c) WHERE has.share >= $min_share | c.name]
    WHEN 'attribute' THEN [(n)-[:HAS_ATTRIBUTE]->(a) | a.name] END}
} AS items
UNWIND items AS one
UNWIND [item IN items WHERE item.category <> one.category] AS other
UNWIND one.names AS first
UNWIND other.names AS second
WITH first, second, count(*) AS pairs
WITH first, sum(pairs) AS total, collect({second: second, pairs: pairs}) AS partners
WITH sum(total) AS everything, collect({first: first, total: total, partners: partners}) AS names
UNWIND names AS name
UNWIND name.partners AS partner
// A pair was counted from both ends, which for two of one name is twice in the same place.
WITH everything, names, name, partner, partner.pairs / CASE partner.second WHEN name.first THEN 2 ELSE 1 END AS pairs
WHERE name.first <= partner.second AND pairs >= $min_pairs
WITH name.first AS first, partner.second AS second, pairs,
  toFloat(partner.pairs) * everything / name.total / [n IN names WHERE n.first = partner.second | n.total][0] AS lift
RETURN first, second, pairs, round(lift, 2) AS lift
ORDER BY lift DESC, pairs DESC, first, second
LIMIT $limit
