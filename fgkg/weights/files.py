"""Reads and writes weight files: safetensors, with a header that names the model and its settings.

Importing this module does not import torch, so NumPy models can use it too.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fgkg.domain.errors import InputError, ModelError
from fgkg.domain.files import atomic_write

if TYPE_CHECKING:
    from torch import Tensor, nn

Tensors = Mapping[str, "Tensor"]

FORMAT = 2
"""Format 1 joins DINOv2's query, key and value layers into one, `qkv`."""
DINO_LAYERS = {
    "patches": "embeddings.patch_embeddings.projection",
    "query": "attention.q_proj",
    "key": "attention.k_proj",
    "value": "attention.v_proj",
    "project": "attention.o_proj",
    "gain1": "layer_scale1.lambda1",
    "gain2": "layer_scale2.lambda1",
    "fc1": "mlp.fc1",
    "fc2": "mlp.fc2",
}
"""From the names in our files to those in `transformers`, which change between its releases."""
_IN_DINO = re.compile(r"\b(backbone|dino)\.")


def pack(state: Tensors, pretrained: Tensors) -> dict[str, Tensor]:
    """`state` made small: a tensor that is in `pretrained` as its change in int8, any other in float16."""
    packed = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().contiguous()
        if name not in pretrained:
            packed[name] = tensor.half() if tensor.is_floating_point() else tensor
        elif (change := (tensor - pretrained[name].cpu()).reshape(len(tensor), -1)).any():
            step = change.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            packed[f"{name}.change"] = (change / step).round().char()
            packed[f"{name}.step"] = step
    return packed


def unpack_into(network: nn.Module, packed: Tensors, pretrained: Tensors, path: Path) -> None:
    """Loads what `pack` made. Weights that do not fit the network are an error."""
    state = dict(pretrained)
    try:
        for name in network.state_dict():
            if f"{name}.change" in packed:
                change = packed[f"{name}.change"] * packed[f"{name}.step"]
                state[name] = pretrained[name] + change.view_as(pretrained[name])
            elif name in packed:
                state[name] = packed[name]
        network.load_state_dict(state)
    except (KeyError, RuntimeError) as error:
        cause = str(error).splitlines()[-1].strip()[:200]
        raise ModelError(f"the weights in {path} do not fit the model: {cause}") from error


def write_weights(path: Path, kind: str, tensors: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """Writes NumPy arrays or CPU tensors. `kind` names the model; `settings` is anything that JSON holds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"fgkg": json.dumps({"kind": kind, "format": FORMAT, "settings": settings})}
    stored = {theirs: ours for ours, theirs in DINO_LAYERS.items()}
    arrays = {_renamed(name, stored): np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    with atomic_write(path) as draft:
        save_file(arrays, draft, header)


def read_weights(
    path: Path, kind: str | None, prefix: str = "", framework: Literal["pt", "np"] = "pt"
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tensors whose names start with `prefix`, without it, and the settings. "np" gives NumPy arrays."""
    try:
        with safe_open(path, framework) as file:
            header = json.loads((file.metadata() or {}).get("fgkg", "{}"))
            names = [name for name in list(file.keys()) if name.startswith(prefix)]
            tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read weights from {path}: {error}") from error
    if kind and header.get("kind") != kind:
        raise ModelError(f"{path} holds {header.get('kind', 'other')} weights, not fgkg's {kind}")
    if header.get("format", 1) > FORMAT:
        raise ModelError(f"{path} was written by a newer fgkg; upgrade to read it")
    for name in [name for name in tensors if _IN_DINO.search(name) and ".qkv" in name]:
        joined = tensors.pop(name)
        for index, layer in enumerate(("query", "key", "value")):
            # An int8 calibration and an adapter's first factor concern the input, which the three share.
            shared = name.endswith(("qkv", "down"))
            part = joined if shared else joined.reshape(3, -1, *joined.shape[1:])[index]
            tensors[name.replace("qkv", layer)] = part
    return {_renamed(name, DINO_LAYERS): one for name, one in tensors.items()}, header.get("settings", {})


def _renamed(name: str, layers: dict[str, str]) -> str:
    if not _IN_DINO.search(name):
        return name
    return re.sub(rf"\b({'|'.join(layers)})\b", lambda match: layers[match[0]], name)


def new_weights_path(out: Path) -> Path:
    """`out`, with its folder made. Call it before training, so that a wrong name does not cost the run."""
    if out.suffix != ".safetensors":
        raise InputError(f"name the weight file NAME.safetensors, not {out}")
    out.parent.mkdir(parents=True, exist_ok=True)
    return out
