"""Where fgkg keeps things."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """The user's data and local server."""
    return Path(os.environ.get("FGKG_HOME") or platformdirs.user_data_dir("fgkg")).expanduser().resolve()


def cache_folder() -> Path:
    """Downloads and compiled models: all of it can be made again."""
    return Path(os.environ.get("FGKG_CACHE") or platformdirs.user_cache_dir("fgkg")).expanduser().resolve()
