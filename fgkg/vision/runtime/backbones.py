"""Pretrained models from Hugging Face."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fgkg.domain.errors import ModelError

SIGLIP = "google/siglip2-base-patch16-224"
DINO = "facebook/dinov2-small"
REVISIONS = {
    SIGLIP: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    DINO: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
"""Stored vectors and trained heads only fit these commits. A user's own checkpoint is taken at its newest."""


def model_folder(name: str) -> Path:
    """The folder of a model's files, which are downloaded only if they are not cached."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's documented layout. Importing the client to ask it takes a fifth of a command's time.
    cache = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    with suppress(OSError, ValueError):
        folder = cache / "snapshots" / (REVISIONS.get(name) or (cache / "refs" / "main").read_text())
        if (folder / "model.safetensors").exists():
            return folder
    return _downloaded(name)


def _downloaded(name: str) -> Path:
    from huggingface_hub import logging, snapshot_download

    files = ["config.json", "model.safetensors", "preprocessor_config.json", "tokenizer*.json"]
    logging.set_verbosity(logging.ERROR)  # type: ignore[attr-defined]  # It logs each retry.
    try:
        return Path(snapshot_download(name, revision=REVISIONS.get(name), allow_patterns=files))
    except Exception as error:  # The HTTP client's own errors pass through, and vary by release.
        cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"cannot download {name} from Hugging Face: {cause}") from error


def pretrained(class_name: str, name: str) -> Any:
    """A `transformers` model or processor, loaded quietly."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, class_name).from_pretrained(model_folder(name))
