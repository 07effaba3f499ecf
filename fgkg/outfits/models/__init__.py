"""The graph networks that score an outfit."""
