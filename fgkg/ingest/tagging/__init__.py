"""Tags from the vectors that a collection has stored: applying a tagger, and learning one."""
