"""What every group of verbs shares: a collection, the database and the models."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fgkg.graph.identity import checked_collection
from fgkg.vision.options import VisionOptions

if TYPE_CHECKING:
    from fgkg.graph.database import Database
    from fgkg.vision.encoder import TextEncoder
    from fgkg.vision.reader import SceneReader

T = TypeVar("T")


class Base:
    def __init__(self, collection: str = "default", options: VisionOptions | None = None) -> None:
        self.collection = checked_collection(collection)
        self.options = options or VisionOptions()
        self._resources: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    def shared(self, name: str, make: Callable[[], T]) -> T:
        """Makes a costly thing once, for all threads and for all clients from `in_collection`."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._resources:
                self._resources[name] = make()
            resource: T = self._resources[name]
            return resource

    def in_collection(self, collection: str) -> Self:
        """A client for another collection, on the same connection and loaded models."""
        other = type(self)(collection, self.options)
        other._resources, other._locks = self._resources, self._locks
        return other

    @property
    def database(self) -> "Database":
        from fgkg.graph.connection import open_database

        return self.shared("database", open_database)

    @property
    def vision(self) -> "SceneReader":
        from fgkg.vision.reader import SceneReader

        return self.shared("vision", lambda: SceneReader(self.options))

    @property
    def text_encoder(self) -> "TextEncoder":
        from fgkg.vision.encoder import TextEncoder

        return self.shared("text encoder", lambda: TextEncoder(self.options.device))

    def close(self) -> None:
        """Closes the connection. The local server keeps running."""
        if database := self._resources.pop("database", None):
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
