// The colours of one category's garments, most common first.
// param category = "dress"
// param styles = []
// param min_share = 0.25
UNWIND $category AS category
MATCH (g:Fgkg:Garment {collection: $collection, category: category})
USING INDEX g:Fgkg(collection, category)
WHERE ($styles = [] OR any(name IN [(g)-[:HAS_ATTRIBUTE]->(a) | a.name] WHERE name IN $styles))
UNWIND [(g)-[has:HAS_COLOR]->(c) WHERE has.share >= $min_share | c] AS c
RETURN c.name AS color, count(*) AS garments
ORDER BY garments DESC, color
