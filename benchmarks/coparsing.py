"""Time and peak memory of `fgkg coparse`, as the number of photos grows.

    python benchmarks/coparsing.py path/to/ccp --photos 250 1000

The photos are CCP's with their true tags; mirrored copies make up any shortfall.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fgkg.datasets.ccp import Ccp


def make_collection(ccp: Ccp, count: int, folder: Path) -> None:
    listed = ccp.names("test") + ccp.names("validation") + ccp.names("train")
    names = [name for name in listed if ccp.label_map(name).any()]  # one has no labels, so no tags
    (folder / "photos").mkdir()
    with (folder / "tags.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "tags"])
        for index in range(count):
            name = names[index % len(names)]
            picture = Image.open(ccp.photo(name))
            (picture if index < len(names) else ImageOps.mirror(picture)).save(
                folder / f"photos/{index}.jpg", quality=92
            )
            present = np.flatnonzero(np.bincount(ccp.label_map(name).ravel()))
            writer.writerow([f"{index}.jpg", "|".join(ccp.labels[label] for label in present if label)])


def measure(ccp: Ccp, count: int, features: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        make_collection(ccp, count, Path(folder))
        arguments = ["coparse", "photos", "--tags", "tags.csv", "--out", "out", "--features", features]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-c", "from fgkg.cli import main; main()", *arguments],
            cwd=folder,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit("fgkg coparse failed")
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    core_seconds = usage.ru_utime + usage.ru_stime
    return f"| {count} | {seconds / 60:.1f} | {core_seconds / count:.2f} | {gigabytes:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ccp", type=Path)
    parser.add_argument("--photos", type=int, nargs="+", default=[250, 1000])
    parser.add_argument("--features", choices=["deep", "hog"], default="deep")
    options = parser.parse_args()
    print("| photos | minutes | core-seconds a photo | peak GB |\n| --- | --- | --- | --- |")
    for photos in options.photos:
        print(measure(Ccp(options.ccp), photos, options.features), flush=True)
