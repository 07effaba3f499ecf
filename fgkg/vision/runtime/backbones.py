"""Pretrained models from Hugging Face."""

import os
from pathlib import Path
from typing import Any

from fgkg.domain.errors import ModelError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

SIGLIP = "google/siglip2-base-patch16-224"
DINO = "facebook/dinov2-small"


def model_folder(name: str) -> Path:
    """A model's files. The network is only used when they are not all cached."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "preprocessor_config.json", "tokenizer*.json"]
    try:
        folder = Path(snapshot_download(name, allow_patterns=files, local_files_only=True))
        if (folder / "model.safetensors").exists():
            return folder
    except (OSError, ValueError):
        pass
    try:
        return Path(snapshot_download(name, allow_patterns=files))
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot download {name}: {str(error).splitlines()[0]}") from error


def pretrained(class_name: str, name: str) -> Any:
    """A `transformers` model or processor, loaded quietly."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, class_name).from_pretrained(model_folder(name))
