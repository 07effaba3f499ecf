"""The trained weights that ship with fgkg, each with a card of the same name."""

from pathlib import Path


def shipped(name: str) -> Path:
    """The path of a shipped weight file, such as `shipped("detector")`."""
    return Path(__file__).parent / f"{name}.safetensors"
