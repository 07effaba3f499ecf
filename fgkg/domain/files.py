"""Where fgkg keeps files, and how it writes one."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from fgkg.domain.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# These are installed inside the package. Python that is started in a clone imports the clone's instead.
CYPHER_FOLDER, PROFILE_FOLDER = (
    (_PACKAGE / "cypher", _PACKAGE / "profiles")
    if (_PACKAGE / "cypher").is_dir()
    else (_PACKAGE.parent / "cypher", _PACKAGE.parent / "ingest")
)


def home_folder() -> Path:
    """The user's data and local server."""
    return Path(os.environ.get("FGKG_HOME") or platformdirs.user_data_dir("fgkg")).expanduser().resolve()


def collection_folder(kind: str, collection: str) -> Path:
    """One of each kind for each collection, so that deleting a collection can take its files too."""
    owner = f"{os.environ.get('NEO4J_URI', '')}\n{collection}"
    return home_folder() / kind / hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]


def cache_folder() -> Path:
    """Downloads and compiled models: all of it can be made again."""
    return Path(os.environ.get("FGKG_CACHE") or platformdirs.user_cache_dir("fgkg")).expanduser().resolve()


@contextmanager
def atomic_write(path: Path, private: bool = False) -> Iterator[Path]:
    """Yields a draft file to write, which replaces `path` only if the block ends without an error.

    Only its owner can read a `private` file.
    """
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a regular file")
    with tempfile.TemporaryDirectory(prefix=".fgkg-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600 if private else 0o666)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
