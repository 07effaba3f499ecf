// The ontology: each category with the groups that it is a kind of, and the attributes that suit it.
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Category/' AND c.synonyms IS NOT NULL
RETURN c.name AS category, c.synonyms AS synonyms,
  COLLECT { MATCH (c)-[:KIND_OF*]->(group) RETURN DISTINCT group.name AS name ORDER BY name } AS groups,
  COLLECT { MATCH (c)<-[:SUITS]-(a) RETURN a.name ORDER BY a.facet, a.name } AS attributes
ORDER BY category
