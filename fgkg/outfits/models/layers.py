"""The operators that the two published models share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SCORE_TO_LOGIT = (5.0, -3.6)
"""A slope and an intercept to train with. The papers sum over an outfit's nodes, and these take the mean."""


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
def initialise_as_a_product(update: nn.GRUCell, score: AttentionScore) -> None:
    """The reset gate multiplies a state by its message, and the score sums that.

    From random weights, a few thousand outfits do not teach a GRU to compare two items.
    """
    width = update.hidden_size
    for parameter in update.parameters():
        parameter.mul_(0.1)
    update.weight_ih[:width] += 2 * torch.eye(width)
    update.weight_hh[-width:] += 2 * torch.eye(width)
    score.heads.weight[1] = 4 / width


def state_inputs(features: Tensor, style: Tensor) -> Tensor:
    """Whitened features and the style, side by side, each with numbers of about unit size."""
    scaled_style = functional.normalize(style, dim=1) * style.shape[1] ** 0.5
    return torch.cat([scaled_style, features], 1)
