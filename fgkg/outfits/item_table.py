"""A row for each stored item: its facts, what the rules say of it, and one model's encoding of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgpack
import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import COLORS
from fgkg.graph.identity import stable_hash
from fgkg.outfits import rules
from fgkg.outfits.arrays import Floats, Rows
from fgkg.outfits.reads import Facts

COARSE = 64
"""A whole catalogue is compared by this many of a content's first numbers: its style's main axes."""
COLUMNS = np.dtype(
    [
        ("kind", np.int16),  # its place in `kinds`, or 0 if it is no candidate
        ("place", np.int8),
        ("color", np.int8),
        ("identity", np.int64),
        ("category", np.int64),
        ("nightwear", bool),
        ("known", bool),  # whether it exists, with these facts
        ("encoded", bool),  # whether `content` and `category` are of these facts
    ]
)
_COLOR_NUMBERS: dict[str | None, int] = {name: number for number, name in enumerate(COLORS, 1)}
_NIGHTWEAR = ("pyjama", "pajama", "nightgown", "nightdress", "dressing gown", "slippers")


class Kind(NamedTuple):
    """All that decides whether a candidate may join an outfit."""

    label: str
    category: str | None
    place: int
    wearers: int


def color_number(name: str | None) -> int:
    """0 for none."""
    return _COLOR_NUMBERS.get(name, 0)


class ItemTable:
    """The arrays have spare rows at their ends, and may be mapped from a file."""

    def __init__(self, width: int) -> None:
        self.uids: list[str] = []
        self.rows: dict[str, int] = {}
        self.kinds = {Kind("", None, 0, 0): 0}
        self.columns: NDArray[Any] = np.zeros(0, COLUMNS)
        self.content: Floats = np.zeros((0, width), np.float32)
        self.coarse: Floats = np.zeros((0, min(COARSE, width)), np.float32)
        self._facts: dict[int, Facts] = {}
        self._packed, self._ends = np.zeros(0, np.uint8), np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self.uids)

    def facts(self, row: int) -> Facts:
        """Those from a file are unpacked when first asked for, since a call needs few of them."""
        if row not in self._facts:
            self._facts[row] = Facts(*msgpack.unpackb(self._packed_facts(row), use_list=False))
        return self._facts[row]

    def _packed_facts(self, row: int) -> bytes:
        if row in self._facts:
            return bytes(msgpack.packb(self._facts[row]))
        return self._packed[self._ends[row] : self._ends[row + 1]].tobytes()

    def add(self, uids: Iterable[str]) -> Rows:
        """Each one's row, which is new if it had none."""
        rows = []
        for uid in uids:
            rows.append(self.rows.setdefault(uid, len(self.uids)))
            if rows[-1] == len(self.uids):
                self.uids.append(uid)
        if len(self) > len(self.columns):
            arrays = self.columns, self.content, self.coarse
            self.columns, self.content, self.coarse = (_grown(one, len(self) * 9 // 8) for one in arrays)
        return np.array(rows, np.int64)

    def put(self, items: Mapping[str, Facts]) -> Rows:
        """An item stays encoded if its facts are as they were."""
        rows = self.add(items)
        encoded = self.columns["encoded"][rows].tolist()
        changed = {
            row: facts
            for row, facts, is_encoded in zip(rows.tolist(), items.values(), encoded, strict=True)
            if not (is_encoded and self.facts(row) == facts)
        }
        self._facts |= changed
        self.columns[list(changed)] = np.array(list(map(_described, changed.values())), COLUMNS)
        self.columns["known"][rows] = True
        return rows

    def offer(self, rows: Rows) -> None:
        """Makes these known items candidates, but for the second shoe of a pair. Pass whole photos."""
        for row in rules.one_of_each_pair(sorted(rows.tolist(), key=self.uids.__getitem__), self.facts):
            facts, label = self.facts(row), self.uids[row].partition("/")[0]
            kind = Kind(label, facts.category, rules.place_of(facts), rules.wearers_of(facts))
            self.columns["kind"][row] = self.kinds.setdefault(kind, len(self.kinds))

    def forget(self, rows: Rows | slice) -> None:
        self.columns["known"][rows], self.columns["kind"][rows] = False, 0

    def set_content(self, rows: Rows, content: Floats, category: Rows) -> None:
        self.content[rows], self.coarse[rows] = content, content[:, :COARSE]
        self.columns["category"][rows], self.columns["encoded"][rows] = category, True

    def of_kinds(self, numbers: Sequence[int]) -> Rows:
        wanted = np.zeros(len(self.kinds), bool)
        wanted[list(numbers)] = True
        return np.flatnonzero(wanted.take(self.columns["kind"]))

    def arrays(self, rows: Rows) -> dict[str, NDArray[Any]]:
        """These rows, and some spare ones, as `restored` takes them."""
        packed = [self._packed_facts(row) for row in rows.tolist()]
        names = msgpack.packb([[self.uids[row] for row in rows.tolist()], list(self.kinds)])
        with_spare = np.resize(rows, len(rows) + len(rows) // 32)
        columns = _grown(self.columns[rows], len(with_spare))
        return {
            "names": np.frombuffer(names, np.uint8),
            "facts": np.frombuffer(b"".join(packed), np.uint8),
            "ends": np.cumsum([0, *map(len, packed)]),
            **{"columns": columns, "content": self.content[with_spare], "coarse": self.coarse[with_spare]},
        }

    @classmethod
    def restored(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        table = cls(0)
        table.uids, kinds = msgpack.unpackb(arrays["names"])
        table.rows = dict(zip(table.uids, range(len(table)), strict=True))
        table.kinds = {Kind(*kind): number for number, kind in enumerate(kinds)}
        table.columns, table.content, table.coarse = arrays["columns"], arrays["content"], arrays["coarse"]
        table._packed, table._ends = arrays["facts"], arrays["ends"]
        return table


def _described(item: Facts) -> tuple[int, ...]:
    """Its row of `COLUMNS`."""
    text = (item.text or "").lower()
    nightwear = any(word in text for word in _NIGHTWEAR)
    return 0, rules.place_of(item), color_number(item.color), stable_hash(item.identity), 0, nightwear, 0, 0


def _grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    grown = np.zeros((size, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
