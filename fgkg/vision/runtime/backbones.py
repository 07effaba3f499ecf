"""Pretrained models from Hugging Face."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fgkg.domain.errors import ModelError

SIGLIP = "google/siglip2-base-patch16-224"
DINO = "facebook/dinov2-small"


def model_folder(name: str) -> Path:
    """The folder of a model's files, which are downloaded only if they are not cached."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "preprocessor_config.json", "tokenizer*.json"]
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=files, local_files_only=True))
        if (folder / "model.safetensors").exists():
            return folder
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
