"""What an ingest is asked to do, and what it did."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

_COUNTING = threading.Lock()


@dataclass(frozen=True)
class IngestOptions:
    annotations: bool = False
    """The JSON files among the paths are COCO labels, and the other paths say where their photos are."""
    profile: str | None = None
    sync: bool = False
    """Remove what has left each folder or file since it was last ingested."""
    confirm: Callable[[str], bool] = lambda warning: False
    """Is asked whether a sync that looks like an accident may go ahead."""
    dry_run: bool = False
    download: bool = True
    allow_hosts: Sequence[str] = ()
    """Hosts that a catalogue's photos may come from although their addresses are private."""
    encoding: str = "utf-8-sig"
    """Of CSV and TSV catalogues."""
    split: str | None = None
    """Of outfits that name none. By default the file's name says it, or else it is `train`."""
    landmarks: bool = False
    landmark_weights: str | None = None
    workers: int | None = None
    """Processes that run the models. By default a few for each GPU, and none on a CPU."""
    ray: str | None = None
    """The address of a Ray cluster, or `auto`."""


@dataclass(frozen=True)
class Skipped:
    where: str
    cause: str

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}"


@dataclass
class IngestSummary:
    counts: dict[str, int] = field(default_factory=dict)
    """By outcome, such as `photos added` or `photos unchanged`."""
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def count(self, outcome: str, number: int = 1) -> None:
        if number:
            with _COUNTING:
                self.counts[outcome] = self.counts.get(outcome, 0) + number

    def skip(self, where: object, cause: object) -> None:
        self.skipped.append(Skipped(str(where), str(cause).removeprefix(f"{where}: ")))
