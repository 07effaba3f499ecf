"""What every outfit network has."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.arrays import Floats
from fgkg.outfits.features import Settings, item_features
from fgkg.outfits.model import NetworkOutput
from fgkg.outfits.models.geometric import HeteroData
from fgkg.outfits.models.style import STYLE, StyleEncoder
from fgkg.outfits.models.tensors import Features, Outfits
from fgkg.outfits.reads import Facts

_MIN_GROUP = 8
_DAMPING = 10.0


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

    def features(self, images: Floats, items: Sequence[Facts]) -> Features:
        return Features.of(item_features(self.settings, images, items), self.device)

    def whitened(self, items: Features) -> Features:
        image = self.image_whitening(items.image, items.category)
        return Features(image, self.text_whitening(items.text, items.category), items.category, items.tags)

    def styles(self, items: Features) -> Tensor:
        """The styles of all encoders, side by side."""
        return torch.cat([items.image[:, :0], *(encoder(items) for encoder in self.members)], 1)

    def style(self, items: Features) -> Tensor:
        return self.styles(items) @ self.merge

    def encode(self, items: Features) -> Tensor:
        """Each item's content: all that `forward` needs of its features."""
        return self.content(self.inputs(self.whitened(items), self.style), items.category)

    def prepare_training(self) -> None:
        """Fixes the weights that the graph network's training should leave as they are."""

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        """What the graph network reads of whitened items. It does not change while that is trained."""
        raise NotImplementedError

    def content(self, inputs: Tensor, category: Tensor) -> Tensor:
        return inputs

    def forward(self, graph: HeteroData, outfits: Outfits) -> NetworkOutput[Tensor]:
        """Scores outfits over the members of a graph from `member_data`."""
        raise NotImplementedError

    def shortlist_weights(self) -> list[float]:
        """As `OutfitModel` describes them."""
        raise NotImplementedError
