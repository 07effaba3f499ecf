"""Compiles a network to ONNX, with its linear layers in int8.

Transformers have a few huge activation channels that swamp a shared int8 range. As in SmoothQuant
(Xiao et al. 2023), each channel is centred and rescaled first, and the weights undo it. Layers
whose outliers are single tokens, which no channel scale can even out, stay in float32.
"""

import logging
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fgkg.domain.files import atomic_write
from fgkg.weights.files import read_weights

CALIBRATION = "int8."
"""The prefix of calibration tensors in a weight file."""

WORST_TOKEN_RATIO = 4.0
"""A layer stays in float32 if its largest token is this many times its median one."""


class SmoothedLinear(nn.Module):
    """Equals `linear`, with its input shifted and scaled per channel before the product."""

    def __init__(self, linear: nn.Linear, shift: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.gain = nn.Buffer(1 / scale)
        self.shift = nn.Buffer(shift)
        self.int8_weight = nn.Buffer((linear.weight.detach() * scale).T.contiguous())
        self.bias = nn.Buffer(linear(shift).detach())

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.shift) * self.gain) @ self.int8_weight + self.bias


@torch.no_grad()
def calibrate(
    network: nn.Module, pictures: Iterable[NDArray[np.uint8]], within: str = ""
) -> dict[str, Tensor]:
    """The shift and scale of each linear layer whose name starts with `within` and that int8 suits."""
    layers = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and name.startswith(within)
    }
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: seen[layer].append(inputs[0].flatten(0, -2)))
        for layer in layers.values()
    ]
    for pixels in pictures:
        network.eval()(torch.tensor(pixels)[None])
    for hook in hooks:
        hook.remove()

    calibration = {}
    for name, layer in layers.items():
        inputs = torch.cat(seen.pop(layer)).float()
        shift = inputs.mean(0)
        spread = (inputs - shift).pow(4).mean(0).pow(0.25)
        scale = (spread / layer.weight.pow(2).mean(0).sqrt()).sqrt()
        scale = (scale / scale.median()).clamp(min=0.05)
        token_peaks = ((inputs - shift) / scale).abs().amax(1)
        if token_peaks.max() < WORST_TOKEN_RATIO * token_peaks.median():
            calibration[CALIBRATION + name] = torch.stack([shift, scale]).cpu()
    return calibration


def compile_network(network: nn.Module, stride: int, calibration: Path | None, out: Path) -> None:
    """Writes `network` to `out` as ONNX; in int8 if a weight file with its `calibration` is given."""
    for key, tensor in (read_weights(calibration, kind=None)[0] if calibration else {}).items():
        if (name := key.removeprefix(CALIBRATION)) != key:
            linear = network.get_submodule(name)
            assert isinstance(linear, nn.Linear)
            network.set_submodule(name, SmoothedLinear(linear, *tensor))
    rows, columns = (torch.export.Dim(name, min=5, max=128) for name in ("rows", "columns"))
    pixels = torch.zeros(1, 12 * stride, 10 * stride, 3, dtype=torch.uint8)
    export_onnx(network, [pixels], [{1: stride * rows, 2: stride * columns}], out, bool(calibration))


def export_onnx(
    network: nn.Module,
    examples: Sequence[Tensor],
    shapes: Sequence[Mapping[int, object]],
    out: Path,
    in_int8: bool = False,
) -> None:
    """`shapes` has, for each input, the `torch.export.Dim` of each axis whose size varies."""
    with _quiet(), atomic_write(out) as path:
        torch.onnx.export(
            network.eval(),
            tuple(examples),
            path,
            dynamic_shapes=tuple(shapes),
            opset_version=23,  # The first with an attention operator, which is a fifth faster than its parts.
            external_data=False,
            verbose=False,
        )
        if in_int8:
            _quantise(path)


def _quantise(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(path)
    del model.graph.value_info[:]
    products = [
        node.name
        for node in model.graph.node
        if node.op_type == "MatMul" and node.input[1].endswith("int8_weight")
    ]
    # Seven-bit weights: CPUs without VNNI overflow on eight.
    quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=products)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's and quantiser's advice is meant for a model's author, not for its users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
