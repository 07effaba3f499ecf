"""The transactions that change a collection."""
