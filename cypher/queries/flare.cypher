// Hem width against waist width, most flared first. Needs `ingest --landmarks`.
// param category = "skirt"
// param styles = []
// param min_score = 0.3
// param limit = 25
UNWIND $category AS category
MATCH (g:Fgkg {collection: $collection, category: category})
WHERE g.score >= 0 AND ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
WITH g, COLLECT {
  UNWIND ['left waistline', 'right waistline', 'left hem', 'right hem'] AS name
  MATCH (g)-[:HAS_LANDMARK]->(l {name: name}) WHERE l.score >= $min_score
  RETURN point({x: l.x, y: l.y})
} AS points
WHERE size(points) = 4
WITH g, point.distance(points[0], points[1]) AS waist, point.distance(points[2], points[3]) AS hem
WHERE waist > 0
WITH g, waist, hem ORDER BY hem / waist DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, round(waist) AS waist, round(hem) AS hem, round(hem / waist, 2) AS hem_to_waist
ORDER BY hem_to_waist DESC
