// Length against shoulder width, longest first. Needs `ingest --landmarks`.
// No landmark lies on a shoulder, so their width is estimated from the collar's.
// param category = "dress"
// param shoulders_per_collar = 2.1
// param styles = []
// param min_score = 0.3
// param limit = 25
UNWIND $category AS category
MATCH (g:Fgkg {collection: $collection, category: category})
WHERE g.score >= 0 AND ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
WITH g, COLLECT {
  UNWIND ['left collar', 'right collar', 'left hem', 'right hem'] AS name
  MATCH (g)-[:HAS_LANDMARK]->(l {name: name}) WHERE l.score >= $min_score
  RETURN point({x: l.x, y: l.y})
} AS points
WHERE size(points) = 4
WITH g, $shoulders_per_collar * point.distance(points[0], points[1]) AS shoulders,
  point.distance(
    point({x: points[0].x + points[1].x, y: points[0].y + points[1].y}),
    point({x: points[2].x + points[3].x, y: points[2].y + points[3].y})
  ) / 2 AS length
WHERE shoulders > 0
WITH g, shoulders, length ORDER BY length / shoulders DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, round(shoulders) AS shoulders, round(length) AS length,
  round(length / shoulders, 2) AS length_to_shoulders
ORDER BY length_to_shoulders DESC
