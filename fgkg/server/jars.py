"""Neo4j Community's jars, downloaded from its makers' Maven releases and checked against neo4j.lock."""

import hashlib
import logging
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import cache_folder

NEO4J_VERSION = "5.26.30"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Jar:
    sha256: str
    group: str
    artifact: str
    version: str
    classifier: str = ""

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.group, self.artifact, self.version, self.classifier])) + ".jar"

    def is_at(self, path: Path) -> bool:
        return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


def pinned_jars() -> list[Jar]:
    lines = files(__package__).joinpath("neo4j.lock").read_text("ascii").splitlines()
    pins = [line.split() for line in lines if not line.startswith("#")]
    return [Jar(sha256, *coordinates.split(":")) for sha256, coordinates in pins]


def library_folder() -> Path:
    """Where the jars are, or will be. `FGKG_NEO4J` names an unpacked Neo4j to use instead."""
    own = os.environ.get("FGKG_NEO4J")
    return Path(own).expanduser().resolve() / "lib" if own else cache_folder() / f"neo4j-{NEO4J_VERSION}"


def ready_library() -> Path:
    """The folder of jars, once they are all there."""
    folder = library_folder()
    if not os.environ.get("FGKG_NEO4J"):
        fetch_jars(pinned_jars(), folder)
    elif not any(folder.glob("*.jar")):
        raise DatabaseError(f"FGKG_NEO4J must name an unpacked Neo4j, but {folder} holds no jars")
    return folder


def fetch_jars(jars: list[Jar], folder: Path) -> None:
    """Downloads the jars that are absent or damaged. Only whole, checked files ever reach `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "download.lock"):
        if missing := [jar for jar in jars if not jar.is_at(folder / jar.name)]:
            log.info("Downloading Neo4j Community %s (%d files), once.", NEO4J_VERSION, len(missing))
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda jar: _fetch(jar, folder), missing))


def _fetch(jar: Jar, folder: Path) -> None:
    """Downloads one jar, with retries: of some 200 downloads, one often fails for a moment."""
    for pause in (0.3, 2):
        with suppress(DatabaseError):
            return _download(jar, folder)
        time.sleep(pause)
    return _download(jar, folder)


def _download(jar: Jar, folder: Path) -> None:
    from jgo.maven import MavenContext

    mirror = os.environ.get("FGKG_MAVEN_URL")
    repositories = {"mirror": mirror.rstrip("/")} if mirror else None
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(repo_cache=Path(scratch), remote_repos=repositories, timeout=60)
        artifact = maven.project(jar.group, jar.artifact).at_version(jar.version).artifact(jar.classifier)
        try:
            path: Path = artifact.resolve()
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise DatabaseError(
                f"cannot download Neo4j's {jar.name} ({cause}); "
                "run the command again, or set FGKG_MAVEN_URL, FGKG_NEO4J or NEO4J_URI"
            ) from error
        if not jar.is_at(path):
            raise DatabaseError(f"the download of {jar.name} lacks its pinned SHA-256; run the command again")
        path.replace(folder / jar.name)
