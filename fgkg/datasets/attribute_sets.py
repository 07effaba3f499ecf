"""Public sets that label the attributes of one garment per photo, in the ontology's terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scipy.io import loadmat

from fgkg.datasets.deepfashion import split_rows
from fgkg.domain.errors import InputError
from fgkg.domain.scene import Box


def _any_of(names: str) -> frozenset[str]:
    return frozenset(names.split("|"))


GRAPHIC = _any_of(
    "abstract|cartoon|letters, numbers|geometric|paisley|camouflage|"
    "leopard|zebra|snakeskin (pattern)|fair isle|none"
)
SLEEVES = (
    _any_of("sleeveless"),
    _any_of("short (length)|elbow-length"),
    _any_of("wrist-length|three quarter"),
)
V_NECK, ROUND_NECK = _any_of("v-neck|plunging|surplice"), _any_of("round|crew|scoop|u-neck|oval")
CHECK = _any_of("check|houndstooth")
STANFORD_PATTERNS = {
    "solid": _any_of("plain"), "floral": _any_of("floral"), "spot": _any_of("dot"), "graphics": GRAPHIC,
    "plaid": CHECK, "stripe": _any_of("stripe"),
}  # fmt: skip
OTHER_NECK = _any_of(
    "square|sweetheart|boat|turtle|high|halter (neck)|off-the-shoulder|one shoulder|straight across|none"
)
STANFORD_CLASSES = {
    "pattern": list(STANFORD_PATTERNS.values()),
    "sleeve length": list(SLEEVES),
    "neckline": [V_NECK, ROUND_NECK, OTHER_NECK],
}
# By label number. None is no value of that facet: embroidered, pleated, no dress, no neckline.
_DEEPFASHION_COLUMNS: dict[str, list[frozenset[str] | None]] = {
    "pattern": [_any_of("floral"), GRAPHIC, _any_of("stripe"), None, None, _any_of("plain"), CHECK],
    "sleeve length": list(SLEEVES[::-1]),
    "length": [_any_of("maxi|floor|midi"), _any_of("mini|micro|above-the-knee"), None],
    "neckline": [ROUND_NECK, V_NECK, _any_of("square"), None],
}
DEEPFASHION_CLASSES = {
    facet: [names for names in column if names] for facet, column in _DEEPFASHION_COLUMNS.items()
}


@dataclass(frozen=True)
class TaggedPhoto:
    path: Path
    answers: dict[str, frozenset[str]]
    """By facet: the attributes that agree with the set's coarser label."""
    box: Box | None = None
    """The box of the labelled garment. None means the most visible one on the upper body."""


def read_stanford(folder: Path, test: bool) -> Iterator[TaggedPhoto]:
    """Clothing Attributes (Chen, Gallagher and Girod 2012). Every fifth photo is the test part."""
    if not (folder / "labels" / "neckline_GT.mat").is_file():
        raise InputError(f"{folder} is not the Clothing Attributes set: it has no labels/neckline_GT.mat")

    def column(name: str) -> list[float]:
        return list(loadmat(folder / "labels" / f"{name}_GT.mat")["GT"].ravel())

    patterns = {name: column(f"pattern_{name}") for name in STANFORD_PATTERNS}
    numbered = {"sleeve length": column("sleevelength"), "neckline": column("neckline")}
    for index in range(len(numbered["neckline"])):
        answers = {
            facet: STANFORD_CLASSES[facet][int(labels[index]) - 1]
            for facet, labels in numbered.items()
            if labels[index] > 0
        }
        if shown := [STANFORD_PATTERNS[name] for name, labels in patterns.items() if labels[index] == 2]:
            answers["pattern"] = frozenset().union(*shown)
        if ((index + 1) % 5 == 0) == test:
            yield TaggedPhoto(folder / "images" / f"{index + 1:06}.jpg", answers)


def read_deepfashion(folder: Path, test: bool) -> Iterator[TaggedPhoto]:
    """DeepFashion's fine attribute subset (Liu et al. 2016), whose test part is named `val`."""
    for name, labels, box in split_rows(folder, "val" if test else "train", "attr", "bbox"):
        chosen = zip(_DEEPFASHION_COLUMNS.items(), map(int, labels), strict=False)
        answers = {facet: names for (facet, column), number in chosen if (names := column[number])}
        x1, y1, x2, y2 = map(float, box)
        yield TaggedPhoto(folder / name, answers, (x1, y1, x2, y2))
