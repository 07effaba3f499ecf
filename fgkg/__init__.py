"""Fashion photos and shop catalogues as a Neo4j graph."""
