// From Neo4j 2026 on, `SEARCH` can filter by these properties inside the index.
CYPHER 25 CREATE VECTOR INDEX fgkg_garment_embedding IF NOT EXISTS FOR (n:FgkgGarment) ON n.embedding
WITH [n.collection, n.category]
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine',
  `vector.hnsw.m`: 8, `vector.hnsw.ef_construction`: 32
}}
