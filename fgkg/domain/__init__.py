"""Records and the ontology. Imports neither torch nor neo4j."""
