"""Fits the tagger. Each head starts from its sentences' embeddings and learns a correction."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.vision.colors import ColorNamer, shade_features
from fgkg.vision.detector.detections import Floats
from fgkg.vision.encoder.model import ImageEncoder
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.reader import SceneReader
from fgkg.vision.tagger.coloring import SWATCHES, as_lab
from fgkg.vision.tagger.examples import ExampleReader
from fgkg.vision.tagger.fitting import Cases, fit_head
from fgkg.vision.tagger.model import NONE, PHOTO_WEIGHT, Head, Tagger
from fgkg.vision.tagger.own_tags import family_of
from fgkg.vision.tagger.questions import NOUNS, SETTINGS, Example, Question, questions_for
from fgkg.weights.files import new_weights_path

log = logging.getLogger(__name__)
Embed = Callable[[Sequence[str]], Floats]
USUAL_GARMENTS: tuple[str, ...] = ("dress", "top", "jacket", "skirt", "pants")
ZERO_SHOT_SCALE = 80.0
SWATCH_WEIGHT = 6
SURE_TEACHER = 0.65
UNLIKELY = 0.05
MIN_TRIED = 20
PHOTO_WEIGHTS = {"pattern": 8.0, "neckline": 1.0, "length": 1.0}
"""The whole photo's vector tells a print better than a garment's own does, and the shape of an edge worse."""
SHOT_ONLY = ("audience", "metal")
"""No data checks these on worn garments, where the wearer would sway the audience."""


def train_tagger(
    sources: Sequence[AnyPath], out: Path, fresh: bool, limit: int, vision: SceneReader, text: TextEncoder
) -> Path:
    """Trains on up to `limit` product shots of each source, and returns `out`."""
    # Embedding is most of the work, so caching the vectors is what lets a run resume.
    checkpoint = new_weights_path(out).with_suffix(".checkpoint")
    reader = ExampleReader(
        vision, ImageEncoder(vision.options.device, vision.options.runtime, checkpoint), limit
    )
    if not (examples := [one for source in sources for one in reader.examples_in(Path(source))]):
        raise InputError("there are no labelled garments to train on")
    fit_tagger(examples, text.embed, None if fresh else vision.tagger).save(out)
    checkpoint.unlink(missing_ok=True)
    return out


def fit_tagger(examples: Sequence[Example], embed: Embed, start: Tagger | None) -> Tagger:
    """With `start`, whatever the examples do not label stays as it is there."""
    heads, worn_heads = (dict(start.heads), dict(start.worn_heads)) if start else ({}, {})
    shots, worn = ([one for one in examples if one.view == view] for view in ("shot", "worn"))
    for name, question in questions_for(examples, heads).items():
        if start and not any(question.answer(one.labels, name) for one in examples):
            continue
        heads[name] = _fitted(name, question, _starting_point(question, embed, heads.get(name)), shots)
        if name not in SHOT_ONLY:
            worn_heads[name] = _worn_head(name, question, heads[name], worn_heads.get(name), worn, embed)
        log.debug("%s: writes %d of %d values", name, len(heads[name].thresholds), len(heads[name].values))
    if start:
        return replace(start, heads=heads, worn_heads=worn_heads)
    fashion = [f"a {NOUNS.get(name, name)}" for name in GARMENTS]
    fashion += ["clothes", "a person's outfit", "a garment's fabric"]
    clothes, other = (
        embed([f"a photo of {one}." for one in own]) for own in (fashion, SETTINGS["subjects"]["other"])
    )
    return Tagger(heads, worn_heads, _fit_color_namer(examples), (clothes, other))


def _worn_head(
    name: str, question: Question, shot: Head, known: Head | None, examples: Sequence[Example], embed: Embed
) -> Head:
    """What holds for product shots must be shown again, so it is asked only of kinds that were tried."""
    weight = PHOTO_WEIGHTS.get(name, PHOTO_WEIGHT) if question.facet else 0
    start = _starting_point(
        question, embed, known or replace(shot, thresholds={}, checks={}, photo_weight=weight)
    )
    head = _fitted(name, question, start, examples, shot)
    tried = Counter(
        family_of([one.labels.category or ""])[0]
        for one in examples
        if one.shot is not None or question.answer(one.labels, name)
    )
    asked = [
        row
        for row, category in enumerate(head.categories)
        if tried[family_of([category])[0]] >= MIN_TRIED or (known and category in known.categories)
    ]
    if not asked:
        return replace(head, thresholds={}, checks={}) if head.categories else head
    return replace(head, categories=[head.categories[row] for row in asked], bias=head.bias[[*asked, -1]])


def _fitted(
    name: str, question: Question, head: Head, examples: Sequence[Example], teacher: Head | None = None
) -> Head:
    """`teacher` labels a worn garment by its product shot, as far as its own labels leave that open."""
    answered, allowed = [], []
    for example in examples:
        answer = question.answer(example.labels, name)
        is_open = head.suits(example.labels.category) and question.facet not in example.labels.answers
        if teacher and example.shot is not None and is_open:
            taught = _taught(teacher, teacher.probabilities(example.shot, example.labels.category))
            answer = taught & (answer or taught) or answer
        if answer:
            answered.append(example)
            allowed.append([float(value in answer) for value in head.values])
    return fit_head(name, head, Cases.of(name, head, answered, allowed)) if answered else head


def _taught(teacher: Head, chances: dict[str, float]) -> frozenset[str]:
    """The value that it is sure of. An unsure teacher still rules out the unlikely attributes."""
    sure = frozenset(value for value in chances if _is_sure(teacher, value, chances[value]))
    if sure or NONE not in chances or not teacher.facet:
        return sure
    return frozenset({NONE, *(value for value in chances if chances[value] >= UNLIKELY)})


def _is_sure(teacher: Head, value: str, chance: float) -> bool:
    """An attribute counts only where the teacher would write it."""
    written_from = teacher.thresholds.get(value, np.inf) if teacher.facet and value != NONE else 0
    return chance >= max(SURE_TEACHER, written_from)


def _starting_point(question: Question, embed: Embed, known: Head | None) -> Head:
    """The known head, with a sentence's embedding for each value that it lacks."""
    values, categories = list(question.sentences), list(question.categories)
    if known and (known.values, known.categories) == (values, categories):
        return known
    nouns = [NOUNS.get(name, name) for name in USUAL_GARMENTS if name in categories][:2]
    nouns = nouns or [NOUNS.get(name, name) for name in categories[:1]] or ["garment"]
    texts = (
        sorted({f"a photo of {one.format(noun)}." for noun in nouns}) for one in question.sentences.values()
    )
    weight = ZERO_SHOT_SCALE * normalize(np.stack([embed(own).mean(0) for own in texts]))
    bias = np.zeros((len(categories) + 1, len(values)), np.float32)
    head = Head(values, weight - weight.mean(0), bias, categories, question.facet)
    if known is None:
        return head
    columns = [values.index(value) for value in known.values]
    rows = [known.categories.index(one) if one in known.categories else -1 for one in categories]
    head.weight[columns], head.bias[:, columns] = known.weight, known.bias[[*rows, -1]]
    return replace(head, thresholds=known.thresholds, checks=known.checks, photo_weight=known.photo_weight)


def _fit_color_namer(examples: Sequence[Example]) -> ColorNamer:
    named = [
        (one.shade, COLORS.index(min(one.labels.answers["color"])))
        for one in examples
        if one.shade is not None
    ]
    if not named:
        raise InputError("colour names are learned from product shots with a colour; give a catalogue")
    named += SWATCH_WEIGHT * [
        (swatch, COLORS.index(name))
        for name, hexes in SWATCHES["colors"].items()
        for swatch in as_lab(hexes.split())
    ]
    shades, names = map(np.array, zip(*named, strict=True))
    # Rare names are drawn more often than their share.
    random, balance = np.random.default_rng(0), (3 * np.bincount(names)[names] + 30.0) ** -0.3
    drawn = random.choice(len(names), count := 6 * len(names), p=balance / balance.sum())
    # Studio light is brighter and more neutral than a street's.
    exposure = np.column_stack([random.uniform(0.85, 1.04, count), *[random.uniform(0.85, 1.15, count)] * 2])
    features = shade_features(shades[drawn] * exposure + random.normal(0, 1.3, (count, 3)))
    network = MLPClassifier([24], "tanh", solver="lbfgs", alpha=4e-4 * count, max_iter=2000, random_state=0)
    network.fit(features, names[drawn])
    (hidden, output), biases = network.coefs_, network.intercepts_
    layers = {"0.weight": hidden.T, "0.bias": biases[0], "2.weight": output.T, "2.bias": biases[1]}
    return ColorNamer({name: array.astype(np.float32) for name, array in layers.items()})
