// Collar-to-cuff distance against collar-to-hem distance, longest sleeves first. Needs `ingest --landmarks`.
// param category = "top"
// param styles = []
// param min_score = 0.3
// param limit = 25
UNWIND $category AS category
MATCH (g:Fgkg {collection: $collection, category: category})
WHERE g.score >= 0 AND ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
UNWIND ['left', 'right'] AS side
WITH g, COLLECT {
  UNWIND [' collar', ' sleeve', ' hem'] AS part
  MATCH (g)-[:HAS_LANDMARK]->(l {name: side + part}) WHERE l.score >= $min_score
  RETURN point({x: l.x, y: l.y})
} AS points
WHERE size(points) = 3 AND points[0] <> points[2]
// A bent arm shortens a sleeve, so the longer side counts.
WITH g, max(point.distance(points[0], points[1]) / point.distance(points[0], points[2])) AS ratio
ORDER BY ratio DESC LIMIT $limit
MATCH (i)-[:SHOWS]->(g)
RETURN i.path AS path, g.id AS garment, round(ratio, 2) AS sleeve_to_length
ORDER BY sleeve_to_length DESC
