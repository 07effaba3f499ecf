// Every node has the label Fgkg and a uid, `Label/collection/id`. Terms of the vocabulary have an empty collection.
// No constraint or index names a label such as Product, which the database's owner may use for nodes of their own.
CREATE CONSTRAINT fgkg_uid IF NOT EXISTS FOR (n:Fgkg) REQUIRE n.uid IS UNIQUE;

// Garments, parts and products of one category.
CREATE INDEX fgkg_category IF NOT EXISTS FOR (n:Fgkg) ON (n.collection, n.category);

// The same in order of score, so that a lookup can stop at its limit.
CREATE INDEX fgkg_category_score IF NOT EXISTS FOR (n:Fgkg) ON (n.collection, n.category, n.score);

// Parts by their garment's category and their own, and layers by the outer and the inner one.
CREATE INDEX fgkg_part_pair IF NOT EXISTS FOR (n:Fgkg) ON (n.fgkg_pair, n.score);
CREATE INDEX fgkg_layer_pair IF NOT EXISTS FOR ()-[r:OVER]-() ON (r.fgkg_pair, r.score);

// Categories, attributes, colours and feeds by name.
CREATE INDEX fgkg_name IF NOT EXISTS FOR (n:Fgkg) ON (n.name);

// The candidates of a search.
CREATE FULLTEXT INDEX fgkg_search_terms IF NOT EXISTS FOR (n:FgkgImage|FgkgProduct) ON EACH [n.search_terms]
OPTIONS {indexConfig: {`fulltext.analyzer`: 'whitespace'}};

CREATE VECTOR INDEX fgkg_image_embedding IF NOT EXISTS FOR (n:FgkgImage) ON n.embedding
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine', `vector.hnsw.ef_construction`: 50
}};

// Most vectors are garments', so this index sets the speed of writing. It is only asked for garments like
// a garment, which a cheaper graph finds well. Sentences lie far from all photos, and need a better one.
CREATE VECTOR INDEX fgkg_garment_embedding IF NOT EXISTS FOR (n:FgkgGarment) ON n.embedding
OPTIONS {indexConfig: {
  `vector.dimensions`: 768, `vector.similarity_function`: 'cosine',
  `vector.hnsw.m`: 8, `vector.hnsw.ef_construction`: 32
}};

CREATE VECTOR INDEX fgkg_product_embedding IF NOT EXISTS FOR (n:FgkgProduct) ON n.embedding
OPTIONS {indexConfig: {`vector.dimensions`: 768, `vector.similarity_function`: 'cosine'}};
