"""Times the searches in a file, on any release. benchmarks/search.py runs it."""

import json
import sys
import time
from pathlib import Path

import fgkg
from fgkg.domain.scene import SceneGraph


def main(collection: str, file: str) -> None:
    client, encoding = fgkg.connect(collection=collection), [0.0]
    client.search("elegant dress")
    encoder = client.shared("text encoder", None)
    embed = encoder.embed

    def timed_embed(sentences: list[str]) -> object:
        started, vectors = time.perf_counter(), embed(sentences)
        encoding[0] += time.perf_counter() - started
        return vectors

    encoder.embed = timed_embed
    for line in Path(file).read_text().splitlines():
        arguments = json.loads(line)
        if "image" in arguments:
            arguments["image"] = SceneGraph.model_validate(arguments["image"])
        encoding[0], started = 0.0, time.perf_counter()
        hits = client.search(k=10, **arguments)
        print(json.dumps([time.perf_counter() - started - encoding[0], [hit.score for hit in hits]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
