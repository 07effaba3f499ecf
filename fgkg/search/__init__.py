"""Search by scene graph, sentence and photo."""
