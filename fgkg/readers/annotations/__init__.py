"""Labelled photos from COCO and YOLO data sets. `sources.py` is the way in."""
