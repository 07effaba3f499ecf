// The categories worn with one category, and in what share of its outfits.
// param category = "skirt"
MATCH (:Fgkg {name: $category})-[edge:WORN_WITH {collection: $collection}]->(other)
RETURN other.name AS category, edge.count AS outfits, edge.weight AS share
ORDER BY outfits DESC, category
