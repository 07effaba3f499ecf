"""SigLIP 2's image tower (Tschannen et al. 2025) on raw pixels, giving its patch tokens beside its vector."""

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from fgkg.vision.runtime.backbones import SIGLIP, model_folder, pretrained

GRID = 14
WIDTH = 768
HEADS = 12
EARLY_DEPTHS = (4, 8)
"""After these blocks, a token still tells more of its own patch than of the whole photo."""


class AttentionPool(nn.Module):
    """SigLIP's own pooling, in two steps, so that a caller can choose the attention in between.

    Its query is a constant, so the keys' projection is folded into `queries`. It is read straight from
    the checkpoint, because importing `transformers` would add seconds to every ingest.
    """

    def __init__(self) -> None:
        super().__init__()
        with safe_open(model_folder(SIGLIP) / "model.safetensors", "pt") as file:
            prefix = "vision_model.head."
            names = [name for name in list(file.keys()) if name.startswith(prefix)]
            saved = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
        to_query, to_key, to_value = saved["attention.in_proj_weight"].unflatten(0, (3, HEADS, -1))
        query_bias, _, value_bias = saved["attention.in_proj_bias"].unflatten(0, (3, HEADS, -1))
        query = (to_query @ saved["probe"].flatten() + query_bias) / (WIDTH // HEADS) ** 0.5
        self.queries = nn.Buffer((query[:, None] @ to_key)[:, 0])
        self.values, self.value_bias = nn.Buffer(to_value.mT.contiguous()), nn.Buffer(value_bias)
        with torch.device("meta"):
            self.project, self.norm = nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH, eps=1e-6)
            self.mlp = nn.Sequential(
                nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
            )
        layers = {"attention.out_proj": self.project, "layernorm": self.norm}
        for name, layer in (layers | {"mlp.fc1": self.mlp[0], "mlp.fc2": self.mlp[2]}).items():
            layer.load_state_dict({kind: saved[f"{name}.{kind}"] for kind in ("weight", "bias")}, assign=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.vector((tokens @ self.queries.T).mT.softmax(-1) @ tokens)

    def vector(self, pooled: Tensor) -> Tensor:
        """From each head's weighted mean of the tokens, [batch, HEADS, WIDTH], to unit vectors."""
        values = (pooled.transpose(0, 1) @ self.values).transpose(0, 1) + self.value_bias
        x = self.project(values.flatten(1))
        return functional.normalize((x + self.mlp(self.norm(x))).float(), dim=-1)


class SiglipImageNetwork(nn.Module):
    """Pixels [batch, height, width, 3] to unit vectors, the joined early tokens, and the last tokens."""

    def __init__(self) -> None:
        super().__init__()
        model = pretrained("SiglipVisionModel", SIGLIP)
        self.tower = getattr(model, "vision_model", model)
        self.tower.head = AttentionPool()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embeddings = self.tower.embeddings
        patches = embeddings.patch_embedding(pixels.permute(0, 3, 1, 2).float() / 127.5 - 1)
        positions = embeddings.position_embedding.weight.T.reshape(1, -1, GRID, GRID)
        patches = patches + functional.interpolate(positions, patches.shape[2:], mode="bilinear")
        hidden, early = patches.flatten(2).transpose(1, 2), []
        for depth, layer in enumerate(self.tower.encoder.layers, 1):
            hidden = layer(hidden, attention_mask=None)
            if depth in EARLY_DEPTHS:
                early.append(functional.layer_norm(hidden, (WIDTH,)))
        tokens = self.tower.post_layernorm(hidden)
        return self.tower.head(tokens), torch.cat(early, -1), tokens
