"""The unary terms: how well each superpixel suits each of its photo's tags.

A tag that the model knows is scored by appearance, location and size. Any other is located from the photos
that share it, by two clues: clothing that no known tag explains, and cells that have close matches in other
photos with the tag but not in photos without it. A classifier fitted to those guesses then refines them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import log_softmax, logit, logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from fgkg.coparsing.model import CoparsingModel, Floats, Indices, is_garment
from fgkg.coparsing.superpixels import SuperpixelGraph

# These weights were chosen on CCP's validation photos.
LOCATION_WEIGHT = 0.3
UNTAGGED_WEIGHT = 0.5
"""How far a garment that was taken for an untagged one still counts as a tagged one."""
SMALL_ITEM_BOOST = 0.3
"""Appearance models underrate small things, although the photo's tag says that they are there."""
PRESENCE_WEIGHT = 2.0
DISTINCTNESS_WEIGHT = 20.0
UNKNOWN_TAG_BOOST = 0.3
CLASSIFIER_SHARE = 0.7

LARGE_GARMENT = 0.3
"""The share of a person from which a garment gets no boost."""
MIN_UNKNOWN_AREA = 0.03
MAX_COMPARED_PHOTOS = 24
MAX_TRAINING_PHOTOS = 60
SELF_TRAINING_ROUNDS = 2


class _Unary:
    """One photo's log probabilities [superpixels, tags], and the share of the person that each tag usually
    covers. An unknown tag starts with no probability and no area."""

    def __init__(self, photo: SuperpixelGraph, model: CoparsingModel) -> None:
        scores = np.log(photo.probabilities + 1e-6)
        usual = np.zeros(len(photo.tags), np.float32)
        grid = (photo.on_person[:, ::-1] * model.locations.shape[1:] - 0.5).T
        for column, tag in enumerate(photo.tags):
            if is_garment(tag) and (labels := model.labels_for(tag)):
                usual[column] = model.usual_areas[labels].max()
                location = map_coordinates(model.locations[labels].mean(0), grid, order=1, mode="nearest")
                boost = max(0, np.log(LARGE_GARMENT / usual[column]))
                scores[:, column] += LOCATION_WEIGHT * location + SMALL_ITEM_BOOST * boost
        # Clothing that no known tag explains is more likely an unknown tag's than a mistake.
        self.all_known = all(map(model.labels_for, photo.tags))
        if self.all_known:
            tagged = photo.probabilities[:, usual > 0].sum(1) + 1e-6
            scores[:, usual > 0] += UNTAGGED_WEIGHT * np.log1p(photo.untagged / tagged)[:, None]
        self.photo, self.usual_areas, self.scores = photo, usual, log_softmax(scores, 1)
        self._known_total = logsumexp(self.scores, 1)

    def set_unknown(self, tag: str, logits: Floats, usual_area: float) -> None:
        """`logits` are those of the tag against all the known tags together."""
        column = self.photo.tags.index(tag)
        self.scores[:, column], self.usual_areas[column] = self._known_total + logits, usual_area

    def with_presence(self) -> Floats:
        """The scores, with a bias that raises each tag that covers less than it usually does.

        Each bias settles where it equals `PRESENCE_WEIGHT` times the log of the shortfall. None is ever
        negative, so a close-up of a shoe may fill the photo.
        """
        wanted = np.log(self.usual_areas * (self.photo.areas @ self.photo.foreground) + 1e-12)
        bias = np.zeros_like(self.usual_areas)
        for _ in range(12):
            shortfall = wanted - np.log(self.photo.areas @ softmax(self.scores + bias, 1) + 1e-12)
            bias = (bias + (PRESENCE_WEIGHT * shortfall - bias) / (1 + PRESENCE_WEIGHT)).clip(min=0)
        return np.asarray(log_softmax(self.scores + bias, 1))


def unary_scores(photos: Sequence[SuperpixelGraph], model: CoparsingModel) -> list[Floats]:
    """For each photo, log probabilities [superpixels, tags]."""
    terms = [_Unary(photo, model) for photo in photos]
    unknown = {tag for photo in photos for tag in photo.tags if not model.labels_for(tag)}
    clues: dict[str, dict[_Unary, Floats]] = {tag: {} for tag in unknown}
    for tag in unknown:
        tagged = [term for term in terms if tag in term.photo.tags]
        leads = _distinctness([one.photo for one in tagged], [one for one in photos if tag not in one.tags])
        for term, lead in zip(tagged, leads, strict=True):
            unexplained = logit(term.photo.untagged.clip(0.003, 0.97))
            clues[tag][term] = unexplained + DISTINCTNESS_WEIGHT * lead + UNKNOWN_TAG_BOOST
            term.set_unknown(tag, clues[tag][term], MIN_UNKNOWN_AREA)
    for _ in range(SELF_TRAINING_ROUNDS):
        beliefs = {term: np.exp(term.with_presence()) for term in terms if not term.all_known}
        for tag in unknown:
            if len(clues[tag]) > 1:
                _self_train(tag, clues[tag], beliefs)
    return [term.with_presence() for term in terms]


def _spread(count: int, limit: int) -> Indices:
    """At most `limit` evenly spaced positions in a list of length `count`."""
    return np.linspace(0, count, min(limit, count), endpoint=False, dtype=np.intp)


def _person_cells(photo: SuperpixelGraph) -> Indices:
    """The feature cells that may hold something worn."""
    return np.unique(photo.cells[photo.foreground >= min(0.05, float(photo.foreground.max()))])


def _distinctness(tagged: list[SuperpixelGraph], untagged: list[SuperpixelGraph]) -> list[Floats]:
    """For each tagged photo's superpixels: how much better they match tagged photos than untagged ones."""
    count = min(MAX_COMPARED_PHOTOS, len(tagged) - 1, len(untagged))
    if count < 1:
        return [np.zeros_like(photo.areas) for photo in tagged]
    positives, negatives = (
        {at: photos[at].cell_features()[_person_cells(photos[at])] for at in _spread(len(photos), limit)}
        for photos, limit in ((tagged, count + 1), (untagged, count))
    )
    results = []
    for index, photo in enumerate(tagged):
        features, cells = photo.cell_features(), _person_cells(photo)
        matches = []
        for others in ([positives[at] for at in positives if at != index][:count], negatives.values()):
            best = np.sort([(features[cells] @ other.T).max(1) for other in others], 0)
            # One garment comes in many cuts, so only the closer half of the photos counts.
            matches.append(best[count // 2 :].mean(0))
        by_cell = np.zeros(len(features), np.float32)
        lead = matches[0] - matches[1]
        by_cell[cells] = lead - np.median(lead)
        results.append(by_cell[photo.cells])
    return results


def _classifier_inputs(photo: SuperpixelGraph) -> Floats:
    """Each superpixel's features and its height on the person."""
    heights = np.exp(-(((photo.on_person[:, 1:] - np.linspace(0, 1, 9)) / 0.12) ** 2))
    return np.hstack([photo.cell_features()[photo.cells], heights / 3], dtype=np.float32)


def _self_train(tag: str, clues: dict[_Unary, Floats], beliefs: dict[_Unary, Floats]) -> None:
    """Fits a classifier to the photos' present probabilities of a tag, and mixes it with the first clues."""
    random, terms = np.random.default_rng(0), list(clues)
    inputs, targets, shares = [], [], []
    for at in _spread(len(terms), MAX_TRAINING_PHOTOS):
        photo = terms[at].photo
        guess, rows = beliefs[terms[at]][:, photo.tags.index(tag)], _classifier_inputs(photo)
        shares.append((photo.areas @ guess) / (photo.areas @ photo.foreground + 1e-6))
        positive, negative = guess**2, (1 - guess) ** 2 * (photo.foreground + 0.2)
        for target, weights, count in ((1, positive, 40), (0, negative, 150)):
            if (total := weights.sum(dtype=np.float64)) > 0:
                inputs.append(rows[random.choice(len(rows), count, p=weights.astype(np.float64) / total)])
                targets += [target] * count
    classifier = LogisticRegression(max_iter=200).fit(np.concatenate(inputs), targets)
    for term, clue in clues.items():
        learnt = classifier.decision_function(_classifier_inputs(term.photo)) + UNKNOWN_TAG_BOOST
        mixed = CLASSIFIER_SHARE * learnt + (1 - CLASSIFIER_SHARE) * clue
        term.set_unknown(tag, mixed, np.clip(np.median(shares), MIN_UNKNOWN_AREA, 0.5))
