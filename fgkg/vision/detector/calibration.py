"""Joins the detector's and the locator's opinions of a candidate into the probability that it is right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from fgkg.vision.detector.decoding import Candidates, margins
from fgkg.vision.detector.detections import Floats

Calibration = dict[str, Any]
"""`weights` for the candidates' evidence, a `bias`, `offsets` by class, and the `threshold` for writing."""
UNCALIBRATED: Calibration = {"weights": [1.0], "bias": 0.0, "threshold": 0.4}


def with_second_opinion(found: Candidates, logits: Floats) -> Candidates:
    """Weights the classes by the locator's `logits` in each box, which are NaN for a class that it lacks.

    The two read different backbones, so they seldom make the same mistake.
    """
    rows, first = np.arange(len(logits)), found.scores.argmax(1)
    # A class that the locator lacks, such as a user's own, neither gains nor loses against the best one.
    relative = np.nan_to_num(expit(logits) / expit(logits[rows, first])[:, None], nan=1)
    scores = found.scores * relative
    best = scores.argmax(1)
    own = found.scores[rows, best]
    scores *= (own / scores[rows, best])[:, None]
    evidence = np.column_stack(
        [*margins(own, scores), found.evidence[:, 2:], np.nan_to_num(logits[rows, best])]
    )
    return replace(found, scores=scores, evidence=evidence.astype(np.float32))


def chances(found: Candidates, names: Sequence[str], fit: Calibration) -> Floats:
    """Of each candidate's best class. Evidence for which `fit` has no weight counts for nothing."""
    offsets = np.array([fit.get("offsets", {}).get(name, 0) for name in names])
    logits = found.evidence[:, : len(fit["weights"])] @ fit["weights"]
    return np.asarray(expit(logits + fit["bias"] + offsets[found.scores.argmax(1)]), np.float32)
