"""Shops' exports and feeds to products."""
