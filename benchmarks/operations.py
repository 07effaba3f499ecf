"""Counts the operations of all the models on each photo.

python benchmarks/operations.py photos/
"""

from pathlib import Path

import click
import numpy as np
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fgkg.readers.photos import find_photos, load_photo
from fgkg.vision.options import VisionOptions
from fgkg.vision.reader import SceneReader


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "count", default=8, show_default=True)
def main(folder: Path, count: int) -> None:
    reader, counts = SceneReader(VisionOptions("cpu", "eager")), []
    for path in find_photos([folder])[:count]:
        # The counter does not see inside the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            reader.read([load_photo(path)])
        counts.append(counter.get_total_flops() / 1e9)
    click.echo(f"GFLOPs a photo: median {np.median(counts):.0f}, at most {max(counts):.0f}")


if __name__ == "__main__":
    main()
