"""Collar, sleeve, waistline and hem points."""
