"""Chooses, among the detector's candidates, the garments that are written."""

from fgkg.domain.geometry import box_coverage
from fgkg.domain.ontology import PAIRED, slot_of
from fgkg.vision.detector.detections import Detection, Detections

RUNNER_UP_WEIGHT = 0.5
"""Proposal between coat and jacket is no doubt that there is a garment."""
NESTED = 0.7
"""The share of a box inside another from which the two may be one garment."""
SURE_OF_BOTH = 0.7
"""From this score, a garment stays even inside one that it is seldom worn with."""
SELDOM_TOGETHER = ({"outerwear"}, {"bottom"}, {"full body"}, {"full body", "top"}, {"full body", "bottom"})


def choose_garments(detections: Detections, threshold: float) -> dict[int, Detection]:
    """By their index among the candidates, best first."""
    chosen: dict[int, Detection] = {}
    for index, found in enumerate(detections.garments):
        runners_up = sum(found.probabilities.values()) - found.score
        twins = sum(other.category == found.category for other in chosen.values())
        third_shoe = found.category in PAIRED and 0 < 2 * len(detections.wearers) <= twins
        repeats = third_shoe or any(_repeats(found, other) for other in chosen.values())
        if found.score + RUNNER_UP_WEIGHT * runners_up >= threshold and not repeats:
            chosen[index] = found
    return chosen


def _repeats(found: Detection, surer: Detection) -> bool:
    """Whether it is more likely another reading of the surer garment than a second one."""
    if {
        slot_of(found.category),
        slot_of(surer.category),
    } not in SELDOM_TOGETHER or found.score >= SURE_OF_BOTH:
        return False
    return max(box_coverage(found.box, surer.box).item(), box_coverage(surer.box, found.box).item()) > NESTED
