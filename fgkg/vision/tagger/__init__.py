"""A garment's category, attributes and colour, read from its vector."""
