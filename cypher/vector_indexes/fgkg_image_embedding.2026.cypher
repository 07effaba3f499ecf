// From Neo4j 2026 on, `SEARCH` can filter by these properties inside the index.
CYPHER 25 CREATE VECTOR INDEX fgkg_image_embedding IF NOT EXISTS FOR (n:FgkgImage) ON n.embedding
WITH [n.collection]
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine', `vector.hnsw.ef_construction`: 50
}}
