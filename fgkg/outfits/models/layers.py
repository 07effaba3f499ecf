"""The operators that the two published models share."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.models.geometric import scatter
from fgkg.outfits.models.tensors import Outfits

SCORE_TO_LOGIT = (5.0, -3.6)
"""A slope and an intercept to train with. The papers sum over an outfit's nodes, and these take the mean."""
_STYLE_SIZE = 0.1
_GATE_GAIN = 2.0
_SCORE_GAIN = 8.0


class CategoryLinear(nn.Module):
    """`W[c] x + b[c]`, a mapping per category.

    Each is a shared mapping plus its own difference, so a rare or unknown category still has a good one.
    """

    def __init__(self, categories: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shared = nn.Linear(inputs, outputs)
        self.own_weight = nn.Parameter(torch.zeros(categories, inputs, outputs))
        self.own_bias = nn.Parameter(torch.zeros(categories, outputs))

    def forward(self, x: Tensor, category: Tensor) -> Tensor:
        order = category.argsort()
        groups = x.index_select(0, order).split(category.bincount(minlength=len(self.own_bias)).tolist())
        weights = (self.own_weight + self.shared.weight.T).unbind()
        mapped = torch.cat(
            [group @ weight for group, weight in zip(groups, weights, strict=True) if len(group)]
        )
        bias: Tensor = self.shared.bias + self.own_bias.index_select(0, category)
        return bias.index_add(0, order, mapped)


class AttentionScore(nn.Module):
    """Each node's attention `sigmoid(a.h)` and its term of the score, `sigmoid(a.h) * leaky_relu(b.h)`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = nn.Linear(width, 2)
        # On the flat side of the leaky ReLU, learning barely starts.
        nn.init.constant_(self.heads.bias, 1.0)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        attention, fit = self.heads(state).unbind(1)
        return attention.sigmoid(), attention.sigmoid() * functional.leaky_relu(fit)


@torch.no_grad()
def compare_styles(start: Tensor, update: nn.GRUCell, score: AttentionScore, spread: float = 0.0) -> None:
    """Sets the first numbers of a state to hold the style, and to score its product with the messages.

    From random weights, a few thousand outfits do not teach a GRU to compare two styles. Here the reset gate
    multiplies a state by its message, and the score sums that. `start` is [state, style]. `spread` is how
    much of its messages a node passes on.
    """
    width, style = start.shape
    if not style:
        return
    # Small numbers of even size keep tanh linear. They sum to zero, so that only products reach the score.
    axes = torch.linalg.qr(torch.cat([torch.ones(style, 1), torch.randn(style, style - 1)], 1)).Q
    start[:style] = _STYLE_SIZE * functional.pad(axes[:, 1:], (0, 1))
    start[style:] = 0
    same = torch.eye(style, width)
    from_message, from_state = (one.view(3, width, width) for one in (update.weight_ih, update.weight_hh))
    for weights in (from_message, from_state):
        weights[:, :style] = weights[:, :, :style] = 0
    update.bias_ih.zero_()
    update.bias_hh.zero_()
    from_message[0, :style], from_message[2, :style] = _GATE_GAIN * same, spread * same
    from_state[2, :style] = 2 * same
    score.heads.weight[:, :style] = 0
    score.heads.weight[1, :style] = _SCORE_GAIN / (style * _GATE_GAIN * _STYLE_SIZE**2)


def keep_style_weights(layers: Iterable[nn.Module], width: int, style: int) -> None:
    """Keeps the weights to and from the first `style` numbers of a state, which training would blur.

    The rest of the state learns which categories make an outfit, and how much each item's style counts.
    """
    beside = (torch.arange(width) >= style).float()
    for parameter in (one for layer in layers for one in layer.parameters()):
        mask = torch.ones_like(parameter)
        for axis, size in enumerate(parameter.shape):
            if size in (width, 3 * width):
                mask = (mask.movedim(axis, -1) * beside.repeat(size // width).to(mask)).movedim(-1, axis)
        parameter.register_hook(mask.mul)


def state_inputs(features: Tensor, style: Tensor) -> Tensor:
    """Whitened features and the style, side by side, each with numbers of about unit size."""
    scaled_style = functional.normalize(style, dim=1) * style.shape[1] ** 0.5
    return torch.cat([scaled_style, features], 1)


def style_weights(style: int, width: int) -> list[float]:
    """The weights that give two states' cosine in style."""
    return [1 / (style * _STYLE_SIZE**2) if place < style else 0.0 for place in range(width)]


def mean_by_outfit(values: Tensor, outfits: Outfits) -> Tensor:
    means: Tensor = scatter(values, outfits.outfit, dim_size=outfits.members.shape[0], reduce="mean")
    return means
