"""Boxes and masks of garments, parts and dressed people."""
