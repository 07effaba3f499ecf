"""What a person changes about a product, garment or part."""
