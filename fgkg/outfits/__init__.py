"""Outfit scoring and completion."""
