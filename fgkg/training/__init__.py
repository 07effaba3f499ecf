"""Fits every shipped weight file."""
