"""What every outfit network has."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.geometric import HeteroData
from fgkg.outfits.models.style import STYLE, StyleEncoder
from fgkg.outfits.reads import Facts
from fgkg.outfits.recipe import Modality
from fgkg.outfits.tensors import Features, OutfitBatch, Rows, batches
from fgkg.outfits.titles import embed_titles

_MIN_GROUP = 8
_DAMPING = 10.0


class Settings(BaseModel):
    model: str
    categories: list[str]
    """Numbered from 1."""
    modality: Modality = "multimodal"
    embedding_model: str
    image_size: int
    text_size: int
    tags: list[str] = []
    """The colours, shades, attributes and parts that it reads, as `Facts.tags` names them."""
    widths: dict[str, int] = {}
    """Where they differ from the network's `released_widths`."""


class NetworkOutput(NamedTuple):
    score: Tensor
    """[outfits], before calibration."""
    attention: Tensor
    """[nodes]"""
    edge_index: Tensor
    edge_weight: Tensor
    keys: Tensor | None = None
    """[nodes]: which are key nodes, if the model has any."""


def _damping(centred: Tensor, category: Tensor, source: Tensor) -> Tensor:
    """A matrix that shrinks the directions in which a source's items of one category lie off centre."""
    _, group, sizes = torch.stack([source, category]).unique(dim=1, return_inverse=True, return_counts=True)
    offsets = (centred.new_zeros(len(sizes), centred.shape[1]).index_add(0, group, centred) / sizes[:, None])[
        group
    ]
    weights = (sizes[group] >= _MIN_GROUP) / source.bincount()[source] * (len(source.unique()) > 1)
    scatter = (offsets * weights[:, None]).T @ offsets / (centred.square().mean() + 1e-12)
    variances, axes = torch.linalg.eigh(_DAMPING * scatter)
    damping: Tensor = (axes * (1 + variances.clamp(min=0)) ** -0.5) @ axes.T
    return damping


class Whitening(nn.Module):
    """Takes away what a category's items share, and evens out the principal axes of the rest.

    Output is at unit length, and zeros stay zeros.
    """

    def __init__(self, categories: int, size: int, width: int) -> None:
        super().__init__()
        self.means = nn.Buffer(torch.zeros(categories, size))
        self.axes = nn.Buffer(torch.eye(size, width))

    def fit(self, vectors: Tensor, category: Tensor, source: Tensor) -> None:
        """It also damps the directions in which the `source`s differ, such as a studio from a bedroom.

        Left in, they would make any two items of an unfamiliar source look alike, and so well matched.
        """
        known = vectors.any(1)
        if not known.any():
            return
        vectors, category, source = vectors[known], category[known], source[known]
        # A rare category leans on the mean of all, as does the unknown one.
        prior = 10
        members = functional.one_hot(category, len(self.means)).to(vectors)
        members[:, 0] = 0
        self.means[:] = (members.T @ vectors + prior * vectors.mean(0)) / (members.sum(0)[:, None] + prior)
        centred = vectors - self.means[category]
        damping = _damping(centred, category, source)
        variances, axes = torch.linalg.eigh(damping @ centred.T @ centred @ damping)
        variances = variances.clamp(min=0) + 0.01 * variances.mean() + 1e-9
        self.axes[:] = (damping @ axes * (variances / variances.max()) ** -0.25).flip(1)[
            :, : self.axes.shape[1]
        ]

    def forward(self, vectors: Tensor, category: Tensor) -> Tensor:
        whitened = functional.normalize((vectors - self.means[category]) @ self.axes, dim=1)
        return whitened * vectors.any(1, keepdim=True)


class OutfitNetwork(nn.Module):
    """Encodes each item once, then scores any number of outfits over those items."""

    reads_history: ClassVar[bool] = False
    released_widths: ClassVar[dict[str, int]]
    """Those of format 1's files, which do not state them. `image` and `text` are after whitening."""
    new_widths: ClassVar[dict[str, int]]
    width: int
    """Of what `encode` gives."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.widths = widths = (
            {"encoders": 0, "hidden": 512, "style": 0} | self.released_widths | settings.widths
        )
        self.hidden_tags: tuple[str, ...] = ()
        """Kinds of tag to leave out, to measure what they add."""
        self._tag_numbers = {name: number for number, name in enumerate(settings.tags)}
        self.modalities = {settings.modality}
        """With `visual` among them titles are hidden, and with `text` photos."""
        self._numbers = {name: number for number, name in enumerate(settings.categories, 1)}
        self.category_count = count = len(settings.categories) + 1
        self.image_whitening = Whitening(count, settings.image_size, widths["image"])
        self.text_whitening = Whitening(count, settings.text_size, widths["text"])
        sizes = count, widths["image"], widths["text"], len(settings.tags), widths["hidden"]
        self.members = nn.ModuleList(StyleEncoder(*sizes) for _ in range(widths["encoders"]))
        """The style encoders. The weight files fix this name."""
        self.merge = nn.Buffer(torch.eye(widths["encoders"] * STYLE, widths["style"]))
        """Projects their styles on the principal axes, which about keeps their dot products."""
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
        tags = np.zeros((len(items), len(self._tag_numbers)), np.float32)
        for row, item in zip(tags, items, strict=True):
            read = (name for name in item.tags if name in self._tag_numbers)
            row[[self._tag_numbers[name] for name in read if not name.startswith(self.hidden_tags)]] = 1
        image, edges = (torch.as_tensor(array, device=self.device) for array in (images, tags))
        return Features(image, text, category, edges)

    def whitened(self, items: Features) -> Features:
        image = self.image_whitening(items.image, items.category) * ("text" not in self.modalities)
        text = self.text_whitening(items.text, items.category) * ("visual" not in self.modalities)
        return Features(image, text, items.category, items.tags * ("text" not in self.modalities))

    def styles(self, items: Features) -> Tensor:
        """The styles of all encoders, side by side."""
        return torch.cat([items.image[:, :0], *(encoder(items) for encoder in self.members)], 1)

    def style(self, items: Features) -> Tensor:
        return self.styles(items) @ self.merge

    def encode(self, items: Features) -> Tensor:
        """Each item's content: all that `forward` needs of its features."""
        return self.encode_whitened(self.whitened(items))

    def encode_whitened(self, items: Features) -> Tensor:
        return self.content(self.inputs(items, self.style), items.category)

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        """What the graph network reads of whitened items. It does not change while that is trained."""
        raise NotImplementedError

    def content(self, inputs: Tensor, category: Tensor) -> Tensor:
        return inputs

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
