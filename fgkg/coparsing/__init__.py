"""Clothing co-parsing (Yang, Luo and Lin 2014): a label for every pixel, from tags on whole photos."""
