"""Runs both phases over a collection."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from PIL import Image

from fgkg.coparsing.appearance import Appearance, own_appearance, parser_appearance
from fgkg.coparsing.colabelling import colabel
from fgkg.coparsing.cosegmentation import cosegment, find_peers
from fgkg.coparsing.discovery import discover
from fgkg.coparsing.model import BACKGROUND, CoparsingModel, Floats, Indices
from fgkg.coparsing.mosaic import Mosaic, make_mosaic
from fgkg.coparsing.settings import Features, Settings
from fgkg.coparsing.unary import known_scores, with_presence
from fgkg.domain.arguments import Report
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.runner import fingerprint
from fgkg.weights import shipped

T = TypeVar("T")
R = TypeVar("R")

COPARSED = "coparse"


def label_names(tag_lists: Sequence[Sequence[str]]) -> list[str]:
    return [BACKGROUND, *sorted({tag for tags in tag_lists for tag in tags} - {BACKGROUND})]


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
        return "-".join([COPARSED, *map(fingerprint, files)])

    @cached_property
    def appearance(self) -> Appearance:
        if self.uses_parser:
            return parser_appearance(self.options)
        return own_appearance(self.model, self.options.device)

    def read(self, picture: Image.Image, tags: Sequence[str]) -> Mosaic:
        return make_mosaic(picture, label_names([tags]), self.model, self.appearance)

    @staticmethod
    def read_all(read: Callable[[T], R], photos: Sequence[T], report: Report) -> list[R]:
        # The first goes alone, so that the networks are loaded once.
        results = list(map(read, photos[:1]))
        with ThreadPoolExecutor(
            int(os.environ.get("FGKG_THREADS", 0)) or min(os.cpu_count() or 1, 8)
        ) as pool:
            for result in pool.map(read, photos[1:]):
                results.append(result)
                report("reading photos", len(results), len(photos))
        return results

    def unknown(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not self.model.labels_for(name)]

    def score(self, mosaics: Sequence[Mosaic], settings: Settings) -> list[Floats]:
        """The unary terms: for each photo, log probabilities [superpixels, tags]."""
        known = [known_scores(mosaic, self.model, settings) for mosaic in mosaics]
        scores, usual = [one[0] for one in known], [one[1] for one in known]
        discover(mosaics, scores, usual, self.unknown(label_names([one.tags for one in mosaics])), settings)
        return [
            with_presence(score, mosaic, areas, settings.presence)
            for score, mosaic, areas in zip(scores, mosaics, usual, strict=True)
        ]

    def label(
        self, mosaics: Sequence[Mosaic], scores: Sequence[Floats], settings: Settings, report: Report
    ) -> list[Indices]:
        """For each photo, every superpixel's label, as an index into the `label_names` of all their tags."""
        peers = find_peers(mosaics, scores)
        segmentations = cosegment(mosaics, scores, peers, settings, report)
        names = label_names([mosaic.tags for mosaic in mosaics])
        return colabel(mosaics, segmentations, peers, names, self.model, settings)
