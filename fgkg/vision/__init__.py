"""Pixels to scene graphs."""
