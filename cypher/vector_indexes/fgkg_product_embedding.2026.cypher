// From Neo4j 2026 on, `SEARCH` can filter by these properties inside the index.
CYPHER 25 CREATE VECTOR INDEX fgkg_product_embedding IF NOT EXISTS FOR (n:FgkgProduct) ON n.embedding
WITH [n.collection, n.category, n.price]
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine'
}}
