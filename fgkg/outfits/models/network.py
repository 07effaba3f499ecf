"""What every outfit network has."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.geometric import HeteroData
from fgkg.outfits.reads import Facts
from fgkg.outfits.recipe import Modality
from fgkg.outfits.tensors import Features, OutfitBatch, Rows, batches
from fgkg.outfits.titles import embed_titles


class Settings(BaseModel):
    model: str
    categories: list[str]
    """Numbered from 1."""
    modality: Modality = "multimodal"
    embedding_model: str
    image_size: int
    text_size: int


class NetworkOutput(NamedTuple):
    score: Tensor
    """[outfits], before calibration."""
    attention: Tensor
    """[nodes]"""
    edge_index: Tensor
    edge_weight: Tensor
    keys: Tensor | None = None
    """[nodes]: which are key nodes, if the model has any."""


class Whitening(nn.Module):
    """Takes away what a category's items share, and evens out the principal axes of the rest.

    Output is at unit length, and zeros stay zeros.
    """

    def __init__(self, categories: int, size: int, width: int) -> None:
        super().__init__()
        self.means = nn.Buffer(torch.zeros(categories, size))
        self.axes = nn.Buffer(torch.eye(size, width))

    def fit(self, vectors: Tensor, category: Tensor) -> None:
        known = vectors.any(1)
        if not known.any():
            return
        vectors, category = vectors[known], category[known]
        # A rare category leans on the mean of all, as does the unknown one.
        prior = 10
        members = functional.one_hot(category, len(self.means)).to(vectors)
        members[:, 0] = 0
        self.means[:] = (members.T @ vectors + prior * vectors.mean(0)) / (members.sum(0)[:, None] + prior)
        centred = vectors - self.means[category]
        variances, axes = torch.linalg.eigh(centred.T @ centred)
        variances = variances.clamp(min=0) + 0.01 * variances.mean() + 1e-9
        self.axes[:] = (axes * (variances / variances.max()) ** -0.25).flip(1)[:, : self.axes.shape[1]]

    def forward(self, vectors: Tensor, category: Tensor) -> Tensor:
        whitened = functional.normalize((vectors - self.means[category]) @ self.axes, dim=1)
        return whitened * vectors.any(1, keepdim=True)


class OutfitNetwork(nn.Module):
    """Encodes each item once, then scores any number of outfits over those items."""

    reads_history: ClassVar[bool] = False
    width: int
    """Of what `encode` gives."""

    def __init__(self, settings: Settings, image_width: int, text_width: int) -> None:
        super().__init__()
        self.settings = settings
        self.modalities = {settings.modality}
        """With `visual` among them titles are hidden, and with `text` photos."""
        self._numbers = {name: number for number, name in enumerate(settings.categories, 1)}
        self.category_count = count = len(settings.categories) + 1
        self.image_whitening = Whitening(count, settings.image_size, image_width)
        self.text_whitening = Whitening(count, settings.text_size, text_width)
        self.worn_with = nn.Buffer(torch.ones(count, count))
        """The fashion graph: the weight of a message to the row's category from the column's."""
        self.calibration = nn.Buffer(torch.tensor([1.0, 0.0]))

    @property
    def device(self) -> torch.device:
        return self.calibration.device

    def category_number(self, name: str | None) -> int:
        return self._numbers.get(name or "", 0)

    def features(self, images: NDArray[np.float32], items: Sequence[Facts]) -> Features:
        """From the items' photo embeddings, with zeros for an item that has none."""
        text = embed_titles([item.text for item in items]).to(self.device)
        category = torch.tensor([self.category_number(item.category) for item in items], device=self.device)
        return Features(torch.as_tensor(images, device=self.device), text, category)

    def whitened(self, items: Features) -> Features:
        image = self.image_whitening(items.image, items.category) * ("text" not in self.modalities)
        text = self.text_whitening(items.text, items.category) * ("visual" not in self.modalities)
        return Features(image, text, items.category)

    def encode(self, items: Features) -> Tensor:
        """Each item's content: all that `forward` needs of its features."""
        return self.encode_whitened(self.whitened(items))

    def encode_whitened(self, items: Features) -> Tensor:
        raise NotImplementedError

    def forward(self, graph: HeteroData, outfits: OutfitBatch) -> NetworkOutput:
        """Scores outfits over the members of a graph as `fgkg.outfits.graphs` describes it."""
        raise NotImplementedError

    def shortlist_vectors(self, content: Tensor) -> Tensor | None:
        """A vector per item whose product with another's content says roughly how well the two go together.

        None if the network has no such shortcut, and every candidate must be scored.
        """
        return None

    @torch.no_grad()
    def raw_scores(self, graph: HeteroData, items: Rows, sizes: Rows) -> NDArray[np.float64]:
        """For outfits as `flattened` gives them."""
        scores = np.empty(len(sizes))
        for positions, members in batches(items, sizes):
            scores[positions] = self(graph, OutfitBatch(members, self.device)).score.cpu().numpy()
        return scores

    def probabilities(self, graph: HeteroData, items: Rows, sizes: Rows) -> NDArray[np.float64]:
        slope, intercept = self.calibration.tolist()
        return np.asarray(expit(slope * self.raw_scores(graph, items, sizes) + intercept))
