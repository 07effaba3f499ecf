// The share of each month's garments and products that have a colour or attribute, within one category if given.
// With only a category, it is that category's share of all. The month is when a photo was taken or a product
// listed, or else when fgkg first saw it.
// param category = null
// param styles = []
// param color = null
// param attribute = null
// param min_share = 0.25
MATCH (n:Fgkg {collection: $collection}) WHERE n.category IS NOT NULL AND NOT n:Part
  // A product stands for the garments in its photos.
  AND NOT EXISTS { (n)<-[:SHOWS]-()<-[:PICTURED_IN]-() }
WITH n, coalesce([(image)-[:SHOWS]->(n) | image][0], n) AS dated,
  n.category IN [] + coalesce($category, n.category)
  AND ($styles = [] OR any(name IN [(n)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles)) AS of_kind
WHERE of_kind OR coalesce($color, $attribute) IS NULL
WITH left(toString(coalesce(dated.taken, dated.listed, dated.first_seen)), 7) AS month,
  of_kind
  AND ($color IS NULL OR any(names IN [(n)-[has:HAS_COLOR]->(c) WHERE has.share >= $min_share | [c.name, has.shade]]
    WHERE $color IN names))
  AND ($attribute IS NULL OR $attribute IN [(n)-[:HAS_ATTRIBUTE]->(a) | a.name]) AS matches
WITH month, count(*) AS items, count(CASE WHEN matches THEN 1 END) AS matching
RETURN month, items, matching, round(toFloat(matching) / items, 3) AS share
ORDER BY month
