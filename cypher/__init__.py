"""Migrations and named queries, installed as `fgkg.cypher`."""
