"""Sources through vision into the graph."""
