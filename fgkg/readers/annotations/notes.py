"""What reading a data set renamed, changed or left out, for its user."""

from collections import Counter

from fgkg.domain.ontology import CATEGORIES, first_term

MAX_NAMES = 40


class Notes:
    """Gives one line for each kind, with a count and the first example."""

    def __init__(self) -> None:
        self.classes: dict[str, str] = {}
        """The category of each class name that a label uses."""
        self.dropped = 0
        self._counts = Counter[str]()
        self._first: dict[str, str] = {}

    def add(self, kind: str, example: object) -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, str(example)[:300])

    def drop(self, cause: str, example: object) -> None:
        self.dropped += 1
        self.add(f"labels left out, as {cause}", example)

    def lines(self) -> list[str]:
        renamed = [f"{name} -> {own}" for name, own in self.classes.items() if first_term(name) != own]
        unknown = [category for category in self.classes.values() if category not in CATEGORIES]
        kinds = {"classes read as": renamed, "classes kept as your own (rename any that fgkg has)": unknown}
        lines = [f"{kind}: {_listed(sorted(names))}" for kind, names in kinds.items() if names]
        return lines + [
            f"{kind}: {count:,}, first {self._first[kind]}" for kind, count in self._counts.items()
        ]


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more
