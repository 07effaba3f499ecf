"""Pages of photos, garments and products, with counts for their filters."""
