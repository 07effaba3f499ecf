"""Fetches, starts, stops and backs up the local Neo4j."""
