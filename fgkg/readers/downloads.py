"""Product photos from their URLs, kept in the cache and fetched again when they change."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write, cache_folder, home_folder
from fgkg.readers.fetching import CONNECTIONS, Fetcher, Headers, Response
from fgkg.readers.photos import decode_photo, open_image

_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic"} | {
    name: f".{name.lower()}" for name in ("PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
}
_CONDITIONS = ".json"
"""The suffix of the file beside each photo that holds the headers of its conditional request."""


def download_folder(collection: str) -> Path:
    """One for each collection, so that deleting a collection can take its photos too."""
    owner = f"{home_folder()}\n{os.environ.get('NEO4J_URI', '')}\n{collection}"
    return cache_folder() / "photos" / hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]


def forget_download(path: Path) -> None:
    """Removes a downloaded photo from the cache. Does nothing to any other file."""
    if path.parent.resolve().is_relative_to((cache_folder() / "photos").resolve()):
        path.with_suffix(_CONDITIONS).unlink(missing_ok=True)
        path.unlink(missing_ok=True)


class Downloader:
    def __init__(self, folder: Path, allowed_hosts: Collection[str] = (), timeout: float = 20.0) -> None:
        self.folder = folder
        self.written: set[str] = set()
        """The URLs whose photo was new or had changed."""
        self._fetcher = Fetcher(allowed_hosts, timeout)

    def cached(self, url: str) -> Path | None:
        stem = self._stem(url)
        paths = (stem.with_suffix(suffix) for suffix in _SUFFIXES.values())
        return next((path for path in paths if path.exists()), None)

    def fetch_all(self, urls: Iterable[str]) -> Iterator[tuple[str, Path | InputError]]:
        def attempt(url: str) -> Path | InputError:
            try:
                return self.fetch(url)
            except InputError as error:
                return error

        distinct = list(dict.fromkeys(urls))
        threads = ThreadPoolExecutor(CONNECTIONS)
        try:
            yield from zip(distinct, threads.map(attempt, distinct), strict=True)
        finally:
            threads.shutdown(cancel_futures=True)

    def fetch(self, url: str) -> Path:
        """The photo as it is now. If that fails, a copy in the cache stays as it was."""
        path, stem = self.cached(url), self._stem(url)
        known = _read_conditions(stem.with_suffix(_CONDITIONS)) if path else {}
        try:
            response = self._fetcher.get(url, lambda address: known.get(_digest(address), {}))
        except (InputError, ValueError) as error:
            raise InputError(f"{url}: {error}") from error
        if response.content is None:
            assert path  # only the request for a cached photo is conditional
            return path
        # An unchanged file is left alone, because ingest goes by its modification time.
        if not path or path.read_bytes() != response.content:
            if path:
                decode_photo(response.content, url)  # only a whole photo may replace one
            path = path or stem.with_suffix(_SUFFIXES[str(open_image(response.content, url).format)])
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as draft:
                draft.write_bytes(response.content)
            self.written.add(url)
        if (conditions := _conditions(response)) != known:
            stem.with_suffix(_CONDITIONS).write_text(json.dumps(conditions), "utf-8")
        return path

    def _stem(self, url: str) -> Path:
        digest = _digest(url)
        return self.folder / digest[:2] / digest[2:34]


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def _conditions(response: Response) -> dict[str, Headers]:
    """The headers that ask whether this photo has changed, by the address that they hold for."""
    modified = response.headers.get("Last-Modified")
    # A date has whole seconds, so it says nothing about a file that changed in the second of the answer.
    if modified == response.headers.get("Date"):
        modified = None
    values = {"If-None-Match": response.headers.get("ETag"), "If-Modified-Since": modified}
    headers = {name: value for name, value in values.items() if value}
    return {_digest(response.url): headers} if headers else {}


def _read_conditions(path: Path) -> dict[str, Headers]:
    """Empty if the file is missing or damaged, which only costs one full download."""
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError, ValueError:
        return {}
