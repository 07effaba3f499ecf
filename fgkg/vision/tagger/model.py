"""Reads a garment's category, colour, audience and attributes from its vector: a linear head per question."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit

from fgkg.vision.colors import ColorNamer
from fgkg.vision.detector.detections import Floats
from fgkg.weights.files import read_weights, write_weights

View = Literal["shot", "worn"]
"""A product shot's own vector, or the pooled estimate of one, which is vaguer and so has heads of its own."""
NONE = "none"
"""The answer when none of a head's attributes is there."""
OWN_TAG = "own tag: "
"""Starts the name of a head that was learnt from a few examples."""
PHOTO_WEIGHT = 3.0
_TENSOR_PREFIXES: dict[View, str] = {"shot": "", "worn": "worn/"}


def with_photo(vector: Floats, photo: Floats | None, weight: float = PHOTO_WEIGHT) -> Floats:
    """A garment's vector, which blurs prints and details, joined with its `photo_context`."""
    if photo is None or not weight:
        return vector
    both = vector + weight * photo
    return np.asarray(both / np.linalg.norm(both), np.float32)


@dataclass(frozen=True)
class Head:
    values: list[str]
    weight: Floats
    bias: Floats
    """[categories + 1, values]: one row per category, then one for any other."""
    categories: list[str]
    """Those that it is asked of. With none, it is asked of all."""
    facet: str | None
    """None unless its values are attributes."""
    thresholds: dict[str, float] = field(default_factory=dict)
    """The probability from which a value is written. One that has none is never written."""
    checks: dict[str, tuple[float, int]] = field(default_factory=dict)
    """For each written value, its precision on validation data, and on how many cases."""
    photo_weight: float = 0.0
    """For `with_photo`, which gives the vector to ask it about."""

    def logits(self, vector: Floats, category: str | None = None) -> Floats:
        row = self.categories.index(category) if category in self.categories else -1
        return np.asarray(self.weight @ vector + self.bias[row])

    def probabilities(self, vector: Floats, category: str | None = None) -> dict[str, float]:
        odds = np.exp((logits := self.logits(vector, category)) - logits.max())
        return dict(zip(self.values, (odds / odds.sum()).tolist(), strict=True))

    def written(self, probabilities: Mapping[str, float]) -> str | None:
        """The likeliest value, if it is sure enough."""
        best = max(probabilities, key=probabilities.__getitem__)
        return best if probabilities[best] >= self.thresholds.get(best, np.inf) else None

    def suits(self, category: str | None) -> bool:
        return not self.categories or category in self.categories


@dataclass(frozen=True)
class Tagger:
    heads: dict[str, Head]
    worn_heads: dict[str, Head]
    colors: ColorNamer
    subjects: tuple[Floats, Floats]
    """Sentences' vectors: of things to wear, and of anything else."""

    @classmethod
    def load(cls, weights: Path) -> Self:
        stored, settings = read_weights(weights, "attributes", framework="np")
        arrays = {name: array.astype(np.float32) for name, array in stored.items()}
        if "worn_heads" not in settings:
            arrays, settings = _from_format_1(arrays, settings)

        def heads(key: str, prefix: str) -> dict[str, Head]:
            return {
                name: Head(
                    weight=arrays[f"{prefix}{name}.weight"], bias=arrays[f"{prefix}{name}.bias"], **head
                )
                for name, head in settings[key].items()
            }

        namer = {
            name.removeprefix("shades."): one for name, one in arrays.items() if name.startswith("shades.")
        }
        subjects = arrays["subjects.fashion"], arrays["subjects.other"]
        return cls(
            heads("heads", ""), heads("worn_heads", _TENSOR_PREFIXES["worn"]), ColorNamer(namer), subjects
        )

    def save(self, path: Path) -> None:
        tensors = {f"shades.{name}": array for name, array in self.colors.weights.items()}
        tensors["subjects.fashion"], tensors["subjects.other"] = self.subjects
        settings: dict[str, dict[str, Any]] = {"heads": {}, "worn_heads": {}}
        for (view, prefix), described in zip(_TENSOR_PREFIXES.items(), settings.values(), strict=True):
            for name, head in self.heads_for(view).items():
                described[name] = dict(vars(head))
                tensors[f"{prefix}{name}.weight"] = described[name].pop("weight").astype(np.float16)
                tensors[f"{prefix}{name}.bias"] = described[name].pop("bias")
        write_weights(path, "attributes", tensors, settings)

    def heads_for(self, view: View) -> dict[str, Head]:
        return self.heads if view == "shot" else self.worn_heads

    def category(self, vector: Floats) -> str:
        """What a product shot most likely shows."""
        head = self.heads["category"]
        return head.values[head.logits(vector).argmax()]

    def answer(self, question: str, vector: Floats, view: View) -> str | None:
        """What is written for a question such as "audience", if the tagger knows it and is sure enough."""
        head = self.heads_for(view).get(question)
        return head.written(head.probabilities(vector)) if head else None

    def attribute_heads(self, category: str, view: View) -> Iterator[Head]:
        return (head for head in self.heads_for(view).values() if head.facet and head.suits(category))

    def shows_fashion(self, vector: Floats) -> float:
        """The zero-shot probability that the photo is of something to wear rather than of anything else."""
        fashion, other = (float(np.max(prompts @ vector)) for prompts in self.subjects)
        return float(expit(100 * (fashion - other)))


def _from_format_1(
    arrays: dict[str, Floats], settings: dict[str, Any]
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Format 1 has one head for both views, with one threshold, and another for lone items."""
    views: dict[str, dict[str, Any]] = {"heads": {}, "worn_heads": {}}
    for name, head in settings["heads"].items():
        worn, exceptions = head.pop("threshold"), head.pop("exceptions")
        for key, threshold in (("heads", exceptions.get("lone", worn)), ("worn_heads", worn)):
            views[key][name] = head | {
                "thresholds": {one: threshold for one in head["values"] if one != NONE}
            }
    return arrays | {_TENSOR_PREFIXES["worn"] + name: array for name, array in arrays.items()}, views
