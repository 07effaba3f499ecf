"""The image encoder in each CPU runtime and precision, side by side.

pip install openvino nncf torchao; python benchmarks/runtimes.py photos/

The encoder is over half of a photo's work. bfloat16 is left out on a CPU that would have to emulate it.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch

from fgkg.cli.output import note, print_rows
from fgkg.readers.photos import find_photos, load_photo
from fgkg.vision.encoder.model import ImageEncoder, build_image_network, square_pixels
from fgkg.vision.runtime.runner import Pixels

# Without this package, OpenVINO and NNCF report nothing to their makers.
sys.modules["openvino_telemetry"] = None
os.environ["NNCF_CI"] = "1"
Embed = Callable[[Pixels], np.ndarray]


def own(runtime: str) -> Embed:
    run = ImageEncoder("cpu", runtime).runner
    return lambda pixels: run(pixels)[0]


def in_openvino(precision: str, examples: Pixels) -> Embed:
    import nncf
    import openvino

    core = openvino.Core()
    model = core.read_model(ImageEncoder("cpu", "fp32").runner.compiled_file())
    model.reshape([1, *examples.shape[1:]])
    if precision == "int8":
        dataset = nncf.Dataset(list(examples[:, None]))
        model = nncf.quantize(
            model, dataset, subset_size=len(examples), model_type=nncf.ModelType.TRANSFORMER
        )
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,
    }
    compiled = core.compile_model(model, "CPU", settings)
    return lambda pixels: compiled(pixels)[0]


def in_torch_compile(precision: str) -> Embed:
    network = build_image_network().eval()
    if precision == "int8":
        from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

        quantize_(network.tower.encoder, Int8DynamicActivationInt8WeightConfig())
    compiled = torch.compile(network, options={"freezing": True})

    def embed(pixels: Pixels) -> np.ndarray:
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            return compiled(torch.from_numpy(pixels))[0].numpy()

    return embed


def candidates(examples: Pixels) -> Iterator[tuple[str, str, Callable[[], Embed]]]:
    yield "eager PyTorch", "fp32", partial(own, "eager")
    for precision in ("fp32", "int8"):
        yield "ONNX Runtime", precision, partial(own, precision)
    for precision in ("fp32", *["bf16"] * torch.ops.mkldnn._is_mkldnn_bf16_supported(), "int8"):
        yield "OpenVINO", precision, partial(in_openvino, precision, examples)
        yield "torch.compile", precision, partial(in_torch_compile, precision)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    pixels = np.stack([square_pixels(load_photo(path).picture) for path in find_photos([folder])[:16]])
    examples, timed = pixels[::2], pixels[1::2]
    measured = []
    for runtime, precision, prepare in candidates(examples):
        note(f"{runtime} in {precision}")
        embed = prepare()
        for one in examples[:2]:
            embed(one[None])
        started = time.perf_counter()
        vectors = np.concatenate([embed(one[None]) for one in timed])
        measured.append((runtime, precision, len(timed) / (time.perf_counter() - started), vectors))
    *_, eager_rate, exact = measured[0]
    print_rows(
        {
            "runtime": runtime,
            "precision": precision,
            "passes a second": round(rate, 2),
            "times eager": round(rate / eager_rate, 2),
            "cosine with eager": round(float((vectors * exact).sum(1).mean()), 3),
        }
        for runtime, precision, rate, vectors in measured
    )


if __name__ == "__main__":
    main()
