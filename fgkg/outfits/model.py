"""A trained outfit model, on NumPy arrays.

On a CPU it runs as an ONNX export of the PyTorch network, because importing PyTorch and PyG takes several
times as long as a whole command.
"""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from fgkg.domain.errors import InputError, ModelError
from fgkg.outfits.arrays import Floats, Rows, batches_by_size
from fgkg.outfits.features import Settings, item_features
from fgkg.outfits.graphs import MemberGraph
from fgkg.outfits.reads import Facts
from fgkg.vision.runtime.sessions import ArrayRunner, compiled_file, session_runner
from fgkg.vision.runtime.versions import fingerprint, short_hash
from fgkg.weights import shipped
from fgkg.weights.files import read_weights

if TYPE_CHECKING:
    from fgkg.outfits.models.steps import Step

MODELS = ("pairnet", "ngnn", "hypergraph")
WEIGHTS_KIND = "compat"


class NetworkOutput[A](NamedTuple):
    score: A
    """[outfits], before calibration."""
    attention: A
    """[nodes]"""
    edge_weight: A
    """[edges]: negative for those that the model leaves out."""
    keys: A
    """[nodes]: which are key nodes. Only a hypergraph has any."""


def weights_path(model: str | os.PathLike[str]) -> Path:
    """`model` is a shipped model's name, or a file from `fgkg train compat`."""
    path = shipped(str(model)) if model in MODELS else Path(model).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"no model {str(model)!r}; give {', '.join(MODELS)} or a file from `train compat`")
    return path


def checked_settings(header: dict[str, Any], path: Path) -> Settings:
    unknown = ModelError(f"{path} holds an outfit model that this fgkg does not know")
    if header.get("model") not in MODELS:
        raise unknown
    try:
        return Settings.model_validate(header)
    except ValidationError as error:
        raise unknown from error


def run_network(run: ArrayRunner, graph: MemberGraph, members: Rows) -> NetworkOutput[NDArray[Any]]:
    arrays = graph.content, graph.category, graph.wears, graph.neighbours, *graph.batch(members)
    return NetworkOutput(*run(*arrays))


def raw_scores(run: ArrayRunner, graph: MemberGraph, items: Rows, sizes: Rows) -> NDArray[np.float64]:
    """For outfits as `flattened` gives them."""
    scores = np.empty(len(sizes))
    for positions, members in batches_by_size(items, sizes):
        scores[positions] = run_network(run, graph, members).score
    return scores


class OutfitModel:
    def __init__(self, path: Path, device: str = "auto", eager: bool = False, hidden: Collection[str] = ()):
        """`auto` is the CPU, since the networks are small. `hidden` is as for `item_features`."""
        tensors, header = read_weights(path, WEIGHTS_KIND, "calibration", "np")
        self.path, self.settings, self.hidden = path, checked_settings(header, path), hidden
        self.device = "cpu" if device == "auto" else device
        # NGNN has a matrix for each category, which an export could only apply by copying it for each node.
        self._is_eager = eager or self.device != "cpu" or self.settings.model == "ngnn"
        self._calibration = tensors.get("")

    @cached_property
    def version(self) -> str:
        """Changes with the weights and with the networks' code."""
        return short_hash(fingerprint(self.path), fingerprint(Path(__file__).with_name("models")))

    def _step(self, name: str) -> Step:
        from fgkg.outfits.models.registry import load_network
        from fgkg.outfits.models.steps import STEPS

        return STEPS[name](load_network(self.path, self.device))

    def _runner(self, step: str) -> ArrayRunner:
        if self._is_eager:
            return self._step(step).run
        name = f"{self.settings.model}.{step}-{self.version}"
        return session_runner(compiled_file(name, lambda out: self._step(step).export(out)))

    @cached_property
    def _encode(self) -> ArrayRunner:
        return self._runner("encode")

    @cached_property
    def _score(self) -> ArrayRunner:
        return self._runner("score")

    @cached_property
    def shortlist_weights(self) -> Floats:
        """A weight for each number of a content: two items' weighted product says roughly how well they suit.

        All are zero if the network has no such shortcut, and every candidate must be scored.
        """
        nothing = Facts("", "", None, None, None)
        image = np.zeros((1, self.settings.image_size), np.float32)
        return self._encode(*item_features(self.settings, image, [nothing]))[1]

    @property
    def width(self) -> int:
        return len(self.shortlist_weights)

    def load(self) -> None:
        """Compiles it now, if this is its first use on the machine."""
        self._encode, self._score  # noqa: B018

    def encode(self, images: Floats, items: Sequence[Facts]) -> tuple[Floats, Rows]:
        """Each item's content, which is all that scoring needs of its features, and its category's number."""
        features = item_features(self.settings, images, items, self.hidden)
        return self._encode(*features)[0], features[2]

    def output(self, graph: MemberGraph, members: Rows) -> NetworkOutput[NDArray[Any]]:
        return run_network(self._score, graph, members)

    def probabilities(self, graph: MemberGraph, items: Rows, sizes: Rows) -> NDArray[np.float64]:
        scores = raw_scores(self._score, graph, items, sizes)
        slope, intercept = np.asarray(self._calibration, np.float64)
        return np.asarray(np.exp(-np.logaddexp(0, -slope * scores - intercept)))
