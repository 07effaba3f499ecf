// The categories worn with one category, and in what share of its outfits.
// Of a group such as outerwear, an outfit counts once for each of its kinds in it.
// param category = "skirt"
UNWIND $category AS name
MATCH (:Fgkg {name: name})-[edge:WORN_WITH {collection: $collection}]->(other)
WITH name, max(edge.count / edge.weight) AS worn, collect([other.name, edge.count]) AS partners
WITH sum(worn) AS worn, collect(partners) AS lists
UNWIND lists AS partners
UNWIND partners AS partner
WITH worn, partner[0] AS category, sum(partner[1]) AS outfits
RETURN category, outfits, outfits / round(worn) AS share
ORDER BY outfits DESC, category
