"""Weight files: safetensors, with a fine-tuned backbone stored as its change, in int8."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from fgkg.domain.errors import InputError, ModelError

Tensors = Mapping[str, Tensor]


def pack(state: Tensors, pretrained: Tensors) -> dict[str, Tensor]:
    """`pretrained` holds the starting value of those tensors of `state` that have one."""
    packed = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().contiguous()
        if name not in pretrained:
            packed[name] = tensor.half() if tensor.is_floating_point() else tensor
        elif (change := (tensor - pretrained[name].cpu()).reshape(len(tensor), -1)).any():
            step = change.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            packed[f"{name}.change"] = (change / step).round().to(torch.int8)
            packed[f"{name}.step"] = step
    return packed


def unpack_into(network: nn.Module, packed: Tensors, pretrained: Tensors, path: Path) -> None:
    """Load what `pack` made. Weights that do not fit the network are an error."""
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


def write_weights(path: Path, kind: str, tensors: Tensors, settings: Mapping[str, Any]) -> None:
    """Whole or not at all. `kind` names the model; `settings` is anything that JSON holds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    header = {"fgkg": json.dumps({"kind": kind, "format": 1, "settings": settings})}
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial, header)
    partial.replace(path)


def read_weights(path: Path, kind: str, prefix: str = "") -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors whose names start with `prefix`, without it, and the settings."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("fgkg", "{}"))
            names = [name for name in list(file.keys()) if name.startswith(prefix)]
            tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read weights from {path}: {error}") from error
    if header.get("kind") != kind:
        raise ModelError(f"{path} holds {header.get('kind', 'other')} weights, not fgkg's {kind}")
    if header["format"] != 1:
        raise ModelError(f"{path} was written by a newer fgkg; upgrade to read it")
    return tensors, header["settings"]


def new_weights_path(out: Path) -> Path:
    """Checked before training, so that a wrong name does not cost the run."""
    if out.suffix != ".safetensors":
        raise InputError(f"name the weight file NAME.safetensors, not {out}")
    out.parent.mkdir(parents=True, exist_ok=True)
    return out
