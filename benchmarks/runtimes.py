"""Times the image encoder in each CPU runtime, or counts a photo's operations."""

import argparse
import time
from pathlib import Path

import numpy as np
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fgkg.sources.photos import find_photos, load_photo
from fgkg.vision.encoder import ImageEncoder, square_pixels
from fgkg.vision.options import VisionOptions
from fgkg.vision.reader import SceneReader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, nargs="*", default=[Path(__file__).parents[1] / "examples/photos"]
    )
    parser.add_argument("--count", action="store_true", help="count the operations instead")
    arguments = parser.parse_args()
    photos = [load_photo(path) for path in find_photos(arguments.photos)[:8]]
    if arguments.count:
        reader, counts = SceneReader(VisionOptions("cpu", "eager")), []
        reader.encoder.cache = None
        for photo in photos:
            # The counter does not see inside the CPU's fused attention.
            with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                reader.read([photo])
            counts.append(counter.get_total_flops() / 1e9)
        print(f"GFLOPs a photo: median {np.median(counts):.0f}, most {max(counts):.0f}")
        return
    pixels = np.stack([square_pixels(photo.picture) for photo in photos])
    exact = None
    for runtime in ("eager", "fp32", "int8"):
        run = ImageEncoder("cpu", runtime).runner
        run(pixels[:1])
        started = time.perf_counter()
        (vectors,) = run(pixels)
        rate = len(pixels) / (time.perf_counter() - started)
        exact = vectors if exact is None else exact
        print(f"{runtime:6} {rate:.1f} a second, cosine with eager {(vectors * exact).sum(1).mean():.3f}")


if __name__ == "__main__":
    main()
