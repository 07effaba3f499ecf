"""Files into the graph: readers, then vision, then writes. Also corrections, sync and deletion."""
