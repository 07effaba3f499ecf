"""Catalogue profiles, installed as `fgkg.profiles`."""
