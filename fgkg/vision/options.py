"""The choices that a user makes about the vision models."""

from dataclasses import dataclass
from typing import Literal

Runtime = Literal["int8", "fp32", "eager"]


@dataclass(frozen=True)
class VisionOptions:
    device: str = "auto"
    runtime: Runtime = "int8"
    """How a CPU runs the networks: ONNX Runtime in int8 or float32, or plain PyTorch."""
    detector: str | None = None
    """A file from `fgkg train detector`, or a Hugging Face object-detection checkpoint."""
    label_map: str | None = None
    """A JSON file from that checkpoint's labels to categories."""
    attributes: str | None = None
    """A file from `fgkg train attributes`."""
    embed_only: bool = False
    """Embed each whole photo and look for no garments."""
