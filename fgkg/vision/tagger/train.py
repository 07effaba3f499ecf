"""Fits the tagger. Each head starts from its sentences' embeddings and learns a correction."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ImageColor
from skimage.color import rgb2lab
from sklearn.neural_network import MLPClassifier
from torch import Tensor, nn

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.domain.scene import SceneGraph
from fgkg.vision.colors import shade_features
from fgkg.vision.detector.detections import Floats
from fgkg.vision.encoder.model import ImageEncoder, TextEncoder
from fgkg.vision.reader import SceneReader
from fgkg.vision.tagger.examples import examples_in, scene_examples
from fgkg.vision.tagger.model import NONE, Head, Tagger
from fgkg.vision.tagger.questions import NOUNS, SETTINGS, Example, Question, add_value, questions_for
from fgkg.weights.files import new_weights_path, write_weights

log = logging.getLogger(__name__)
Embed = Callable[[Sequence[str]], Floats]
USUAL_GARMENTS: tuple[str, ...] = ("dress", "top", "jacket", "skirt", "pants")
ZERO_SHOT_SCALE = 80.0
FEATURE_SCALE = 20.0
SWATCH_WEIGHT = 6
PENALTIES = (30.0, 10.0, 3.0, 1.0)
"""L2 penalties on the correction. The one that does best on the held-out examples is used."""
BALANCE = {"pattern": 0.4, "category": 0.3, "color": 0.0}
"""How far rare values are weighted up: 1 would make all equal."""


def train_tagger(
    sources: Sequence[AnyPath],
    scenes: Iterable[SceneGraph],
    out: Path,
    fresh: bool,
    limit: int,
    vision: SceneReader,
    text_encoder: TextEncoder,
) -> Path:
    """Trains on up to `limit` photos of each source and on the labelled scenes, and returns `out`."""
    # Embedding is nearly all of the work, so caching the vectors is what lets a run resume.
    checkpoint = new_weights_path(out).with_suffix(".checkpoint")
    encoder = ImageEncoder(vision.options.device, vision.options.runtime, checkpoint)
    examples = [one for source in sources for one in examples_in(Path(source), limit, vision, encoder)]
    examples += scene_examples(scenes, encoder)
    if not examples:
        raise InputError("there are no labelled or corrected garments to train on")
    fit_tagger(examples, text_encoder.embed, None if fresh else vision.tagger, out)
    checkpoint.unlink(missing_ok=True)
    return out


def fit_tagger(examples: Sequence[Example], embed: Embed, start: Tagger | None, out: Path) -> None:
    """Writes a tagger to `out`. With `start`, whatever the examples do not label stays as it is there."""
    questions = questions_for(examples, start.heads["category"].values if start else ())
    for head in start.heads.values() if start else ():
        for category in head.categories:
            for value in [value for value in head.values if value != NONE]:
                add_value(questions, value, category)
    tensors: dict[str, Any] = {}
    heads = {}
    for name, question in questions.items():
        weight, bias = _starting_point(question, embed, start.heads.get(name) if start else None)
        answered = [(example, answer) for example in examples if (answer := question.answer(example, name))]
        if answered:
            weight, bias, accuracy = _fit_head(name, question, answered, weight, bias)
            log.info("%s: %d examples, held-out accuracy %.3f", name, len(answered), accuracy)
        tensors |= {f"{name}.weight": weight, f"{name}.bias": bias}
        kept = {key: getattr(question, key) for key in ("categories", "facet", "threshold", "exceptions")}
        heads[name] = kept | {"values": list(question.sentences)}
    shades = start.colors.weights if start else _fit_shade_namer(examples)
    tensors |= {f"shades.{key}": array for key, array in shades.items()}
    fashion = [f"a {NOUNS.get(name, name)}" for name in GARMENTS]
    fashion += ["clothes", "a person's outfit", "a garment's fabric"]
    for key, subjects in (("fashion", fashion), ("other", SETTINGS["subjects"]["other"])):
        tensors[f"subjects.{key}"] = embed([f"a photo of {subject}." for subject in subjects])
    write_weights(out, "attributes", tensors, {"heads": heads})


def _starting_point(question: Question, embed: Embed, start: Head | None) -> tuple[Tensor, Tensor]:
    values = list(question.sentences)
    if start and start.values == values and start.categories == question.categories:
        return torch.tensor(start.weight), torch.tensor(start.bias)
    nouns = [name for name in USUAL_GARMENTS if name in question.categories][:2]
    rows = []
    for sentence in question.sentences.values():
        sentences = {f"a photo of {sentence.format(NOUNS.get(noun, noun))}." for noun in nouns or ["garment"]}
        rows.append(torch.tensor(embed(sorted(sentences)).mean(0)))
    weight = ZERO_SHOT_SCALE * nn.functional.normalize(torch.stack(rows))
    return weight - weight.mean(0), torch.zeros(len(question.categories) + 1, len(values))


def _fit_head(
    name: str,
    question: Question,
    answered: Sequence[tuple[Example, frozenset[str]]],
    weight: Tensor,
    bias: Tensor,
) -> tuple[Tensor, Tensor, float]:
    """Maximises the probability of each example's set of allowed values."""
    examples = [example for example, _ in answered]
    vectors = torch.tensor(np.stack([example.vector for example in examples]))
    allowed = torch.tensor([[value in answer for value in question.sentences] for _, answer in answered])
    rows = torch.tensor(
        [question.categories.index(e.category or "") if question.facet else -1 for e in examples]
    )
    held_out = torch.tensor([example.held_out for example in examples])
    _, kinds, counts = allowed.unique(dim=0, return_inverse=True, return_counts=True)
    weights = torch.tensor([example.weight * example.stands_for.get(name, 1.0) for example in examples])
    weights *= (counts[kinds] + 20.0) ** -BALANCE.get(name, 0.2)
    weights /= weights.mean()
    mean = vectors.mean(0)
    # A few corrections say nothing of how common a value is.
    shift_penalty = 0.5 if len(examples) >= 50 or any(example.complete for example in examples) else 20.0
    change, shift, row_shift = (
        torch.zeros(shape, requires_grad=True) for shape in (weight.shape, len(weight), bias.shape)
    )

    def corrected() -> tuple[Tensor, Tensor]:
        return weight + FEATURE_SCALE * change, bias + shift + row_shift - FEATURE_SCALE * change @ mean

    def logits() -> Tensor:
        new_weight, new_bias = corrected()
        return torch.addmm(new_bias[rows], vectors, new_weight.T)

    def data_loss(counted: Tensor) -> Tensor:
        likelihoods = logits().log_softmax(1).masked_fill(~allowed, -1e4).logsumexp(1)
        return -torch.sum(likelihoods * weights * counted)

    def fit(penalty: float, counted: Tensor) -> None:
        def loss() -> Tensor:
            optimiser.zero_grad()
            shifts = shift.square().sum() + row_shift.square().sum()
            total = data_loss(counted) + penalty * change.square().sum() + shift_penalty * shifts
            total.backward()
            return total

        parameters = [change, shift, row_shift]
        optimiser = torch.optim.LBFGS(parameters, max_iter=40, history_size=10, line_search_fn="strong_wolfe")
        optimiser.step(loss)

    trials = []
    for penalty in PENALTIES if held_out.sum() >= 20 else ():
        fit(penalty, ~held_out)
        right = allowed.gather(1, logits().argmax(1, keepdim=True))[held_out]
        trials.append((data_loss(held_out).item(), penalty, right.float().mean().item()))
    _, penalty, accuracy = min(trials, default=(0, PENALTIES[1], float("nan")))
    fit(penalty, torch.ones_like(held_out))
    new_weight, new_bias = corrected()
    return new_weight.detach(), new_bias.detach(), accuracy


def _fit_shade_namer(examples: Sequence[Example]) -> dict[str, Any]:
    named = [
        (e.shade, COLORS.index(min(e.answers["color"])))
        for e in examples
        if e.shade is not None and "color" in e.answers
    ]
    if not named:
        raise InputError("colour names are learned from product shots with a colour; give a catalogue")
    named += SWATCH_WEIGHT * [
        (rgb2lab(np.divide(ImageColor.getrgb(swatch), 255)).astype(np.float32), COLORS.index(name))
        for name, swatches in SETTINGS["swatches"].items()
        for swatch in swatches.split()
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
    return {name: array.astype(np.float32) for name, array in layers.items()}
