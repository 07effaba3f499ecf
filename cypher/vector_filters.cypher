// From Neo4j 2026 on, these take the place of the first migration's vector indexes. They also hold the
// properties that most searches filter by, so that all of an index's answers pass.
CYPHER 25 CREATE VECTOR INDEX fgkg_image_embedding IF NOT EXISTS FOR (n:FgkgImage) ON n.embedding
WITH [n.collection]
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine', `vector.hnsw.ef_construction`: 50
}};

CYPHER 25 CREATE VECTOR INDEX fgkg_garment_embedding IF NOT EXISTS FOR (n:FgkgGarment) ON n.embedding
WITH [n.collection, n.category]
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine',
  `vector.hnsw.m`: 8, `vector.hnsw.ef_construction`: 32
}};

CYPHER 25 CREATE VECTOR INDEX fgkg_product_embedding IF NOT EXISTS FOR (n:FgkgProduct) ON n.embedding
WITH [n.collection, n.category, n.price]
OPTIONS {indexConfig: {`vector.dimensions`: 768, `vector.similarity_function`: 'cosine'}};
