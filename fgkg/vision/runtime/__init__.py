"""Loads, compiles and runs networks."""
