"""How nodes are keyed. A uid is `Label/collection/id`, so one index also lists a collection's nodes."""

import hashlib
from collections.abc import Iterable

from fgkg.domain.errors import InputError

MAX_COLLECTION_LENGTH = 200


def checked_collection(name: str) -> str:
    """The name, if it is usable. A slash would let one collection's uids begin like another's."""
    if not name.strip() or "/" in name or not name.isprintable() or len(name) > MAX_COLLECTION_LENGTH:
        raise InputError(
            f"a collection's name is 1 to {MAX_COLLECTION_LENGTH} printable characters without a slash; "
            f"got {name[:MAX_COLLECTION_LENGTH]!r}"
        )
    return name


def uid(label: str, collection: str, id: str = "") -> str:
    return f"{label}/{collection}/{id}"


def uids(label: str, collection: str, ids: Iterable[str]) -> list[str]:
    return [uid(label, collection, id) for id in ids]


def uid_prefix(label: str, collection: str) -> str:
    """For `WHERE n.uid STARTS WITH $prefix`, which is an index seek."""
    return uid(label, collection, "")


def uid_end(label: str, collection: str) -> str:
    """The first text past every uid with that prefix, for `WHERE n.uid > $after AND n.uid < $end`."""
    return uid_prefix(label, collection)[:-1] + chr(ord("/") + 1)


def stable_hash(text: str) -> int:
    """The same in every process, unlike `hash`."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def term_uid(label: str, name: str) -> str:
    """Categories, attributes and colours belong to no collection."""
    return uid(label, "", name)
