"""SigLIP 2's image tower as a network on raw pixels of any size."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional


class SiglipImageNetwork(nn.Module):
    """Pixels [batch, height, width, 3] to one unit vector each, [batch, 768]."""

    def __init__(self, pretrained: Any) -> None:
        super().__init__()
        self.tower = getattr(pretrained, "vision_model", pretrained)

    def tokens(self, pixels: Tensor) -> Tensor:
        """One feature per 16-pixel patch, row by row: [batch, patches, 768]."""
        embeddings = self.tower.embeddings
        patches = embeddings.patch_embedding(pixels.permute(0, 3, 1, 2).float() / 127.5 - 1)
        positions = embeddings.position_embedding.weight.T.reshape(1, -1, 14, 14)
        patches = patches + functional.interpolate(positions, patches.shape[2:], mode="bilinear")
        hidden = self.tower.encoder(patches.flatten(2).transpose(1, 2)).last_hidden_state
        tokens: Tensor = self.tower.post_layernorm(hidden)
        return tokens

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (functional.normalize(self.tower.head(self.tokens(pixels)).float(), dim=-1),)
