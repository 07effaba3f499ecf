"""Public sets that label the attributes of one garment per photo, in the ontology's terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scipy.io import loadmat

from fgkg.datasets.deepfashion import split_rows
from fgkg.domain.errors import InputError
from fgkg.domain.scene import Box
from fgkg.readers.annotations.sources import holds_labels
from fgkg.readers.tables import find_table, read_table


def _any_of(names: str) -> frozenset[str]:
    return frozenset(names.split("|"))


GRAPHIC = _any_of(
    "abstract|cartoon|letters, numbers|geometric|paisley|camouflage|"
    "leopard|zebra|snakeskin (pattern)|fair isle|chevron|star|tie-dye"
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
    "square|sweetheart|boat|turtle|high|halter (neck)|off-the-shoulder|one shoulder|straight across|cowl|none"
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

_DRESS_PATTERNS = {
    "plain": "plain", "floral": "floral", "stripes": "stripe", "polka dot": "dot",
    "animal": "leopard|zebra|snakeskin (pattern)", "geometry": "geometric", "tribal": "geometric",
    "ikat": "geometric|abstract", "scales": "geometric|snakeskin (pattern)", "chevron": "chevron",
    "cartoon": "cartoon", "skull": "cartoon", "letters": "letters, numbers", "houndstooth": "houndstooth",
    "stars": "star", "squares": "check|geometric",
}  # fmt: skip
_SNAPSHOT_LABELS = {
    "T-Shirt": {"category": "top", "top style": "classic"},
    "Polo": {"category": "top|shirt", "top style": "polo (shirt)"},
    "Hoodie": {"category": "top|sweater|jacket", "top style": "hoodie"},
    "Body": {"category": "top|jumpsuit", "top style": "bodysuit"},
    "Undershirt": {"category": "top", "top style": "tank|camisole"},
    "Blazer": {"category": "jacket", "jacket style": "blazer"},
    "Outwear": {
        "category": "jacket|coat|cardigan|vest",
        "jacket style": "none|biker|bomber|trucker|overshirt|puffer (jacket)|windbreaker",
    },
    "Longsleeve": {"category": "top|sweater|shirt|cardigan", "top style": "none|sweatshirt|henley|blouse"},
    "Shoes": {"category": "shoe"},
    **{name: {"category": name.lower()} for name in ("Pants", "Dress", "Skirt", "Shorts", "Hat", "Shirt")},
}


@dataclass(frozen=True)
class TaggedPhoto:
    path: Path
    answers: dict[str, frozenset[str]]
    """By facet: the attributes that agree with the set's coarser label."""
    box: Box | None = None
    """The box of the labelled garment. None means the most visible one on the upper body."""


def layout_of(source: Path) -> str:
    """The public set that a file or folder is laid out as; else `labels` (COCO or YOLO) or `catalogue`."""
    if holds_labels(source):
        return "labels"
    if source.is_dir():
        return "ccp" if (source / "label_list.mat").is_file() else "stanford"
    columns = set(find_table(source, bool).columns) if source.suffix == ".csv" else set()
    if columns == {"image", "pattern"}:
        return "patterns"
    return (
        "pairs"
        if {"shot", "worn"} <= columns
        else "snapshots"
        if {"label", "kids"} <= columns
        else "catalogue"
    )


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


def read_dress_patterns(file: Path) -> Iterator[TaggedPhoto]:
    """CrowdFlower's close-ups of worn dresses, as a table of `image` and `pattern`."""
    for cells in (row.cells for row in read_table(file, ("image", "pattern")).rows):
        if names := _DRESS_PATTERNS.get(cells.get("pattern", "")):
            yield TaggedPhoto(file.parent / cells["image"], {"pattern": _any_of(names)})


def read_snapshots(file: Path) -> Iterator[TaggedPhoto]:
    """Grigorev's photos of single items at home, as a table of `image`, `label` and `kids`."""
    for cells in (row.cells for row in read_table(file, ("image", "label", "kids")).rows):
        labels = _SNAPSHOT_LABELS.get(cells.get("label", ""), {})
        labels = labels | {"audience": "children" if cells.get("kids") == "True" else "women|men"}
        yield TaggedPhoto(
            file.parent / cells["image"], {key: _any_of(names) for key, names in labels.items()}
        )
