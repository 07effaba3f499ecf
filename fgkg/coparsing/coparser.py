"""Runs both phases over a collection."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from fgkg.coparsing.appearance import Appearance, classifier_appearance, parser_appearance
from fgkg.coparsing.colabelling import colabel
from fgkg.coparsing.cosegmentation import cosegment, find_similar_photos
from fgkg.coparsing.model import BACKGROUND, CoparsingModel, Floats, Indices
from fgkg.coparsing.settings import Features, Steps
from fgkg.coparsing.superpixels import SuperpixelGraph, build_graph
from fgkg.domain.arguments import Report
from fgkg.domain.machine import usable_cores
from fgkg.domain.photo import Photo
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.versions import fingerprint
from fgkg.weights import shipped


def label_names(tag_lists: Iterable[Sequence[str]]) -> list[str]:
    return [BACKGROUND, *sorted({tag for tags in tag_lists for tag in tags} - {BACKGROUND})]


def read_in_threads[T, R](read: Callable[[T], R], photos: Sequence[T], report: Report) -> list[R]:
    results = list(map(read, photos[:1]))  # the first goes alone, so that the networks are loaded once
    threads = int(os.environ.get("FGKG_THREADS", 0)) or min(usable_cores(), 8)
    with ThreadPoolExecutor(threads) as pool:
        for result in pool.map(read, photos[1:]):
            results.append(result)
            report("reading photos", len(results), len(photos))
    return results


class Coparser:
    """`weights` is a file from `fgkg train coparse`, which brings its own choice of features."""

    def __init__(
        self, options: VisionOptions, features: Features = "deep", weights: Path | None = None
    ) -> None:
        self.options = options
        self.weights = weights or shipped("coparsing")
        self.model = CoparsingModel.load(self.weights)
        self.uses_parser = weights is None and features == "deep"

    @property
    def name(self) -> str:
        """What the graph records as the model of its garments."""
        files = [self.weights, shipped("detector")] if self.uses_parser else [self.weights]
        return "-".join(["coparse", *map(fingerprint, files)])

    @cached_property
    def appearance(self) -> Appearance:
        if self.uses_parser:
            return parser_appearance(self.options)
        return classifier_appearance(self.model, self.options.device)

    def read(self, photo: Photo, tags: Sequence[str]) -> SuperpixelGraph:
        return build_graph(photo, label_names([tags]), self.model, self.appearance)

    def label(
        self, photos: Sequence[SuperpixelGraph], scores: Sequence[Floats], steps: Steps, report: Report
    ) -> list[Indices]:
        """For each photo, every superpixel's label, as an index into the `label_names` of all their tags."""
        similar = find_similar_photos(photos, scores)
        segmentations = cosegment(photos, scores, similar, steps, report)
        names = label_names(photo.tags for photo in photos)
        return colabel(photos, segmentations, similar, names, self.model, steps)
