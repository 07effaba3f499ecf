CREATE VECTOR INDEX fgkg_product_embedding IF NOT EXISTS FOR (n:FgkgProduct) ON n.embedding
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine'
}}
