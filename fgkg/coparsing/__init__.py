"""Pixel labels from image-level tags (Yang, Luo and Lin 2014)."""
