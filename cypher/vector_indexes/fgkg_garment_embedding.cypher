// Most vectors are garments', so this index has a cheaper graph.
CREATE VECTOR INDEX fgkg_garment_embedding IF NOT EXISTS FOR (n:FgkgGarment) ON n.embedding
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine',
  `vector.hnsw.m`: 8, `vector.hnsw.ef_construction`: 32
}}
