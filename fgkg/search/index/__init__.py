"""The index that picks a search's candidates. It is derived from the graph, and read in this process."""
