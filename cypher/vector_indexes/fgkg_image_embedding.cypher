CREATE VECTOR INDEX fgkg_image_embedding IF NOT EXISTS FOR (n:FgkgImage) ON n.embedding
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine', `vector.hnsw.ef_construction`: 50
}}
