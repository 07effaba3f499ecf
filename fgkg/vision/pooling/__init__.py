"""A garment's vector, pooled from its photo's one encoder pass."""
