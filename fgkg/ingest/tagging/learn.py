"""`fgkg train attributes` on a collection: learns what people stated, from stored vectors."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from fgkg.domain.batching import batches
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import label_of
from fgkg.domain.scene import Garment
from fgkg.graph.corrections import CORRECTIONS_OF, as_edits
from fgkg.graph.database import Database
from fgkg.graph.identity import uid_prefix
from fgkg.graph.scenes import iter_scenes, read_scenes
from fgkg.ingest.uploads import upload_folder
from fgkg.vision.detector.detections import Floats
from fgkg.vision.encoder.model import EMBEDDING_SIZE
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.tagger.labels import garment_labels
from fgkg.vision.tagger.model import OWN_TAG, Head, Tagger, View, with_photo
from fgkg.vision.tagger.own_tags import MIN_TAGGED, MIN_UNTAGGED, family_of, learn_tag
from fgkg.vision.tagger.questions import Example
from fgkg.vision.tagger.tags import photo_context
from fgkg.vision.tagger.train import fit_tagger

notes = logging.getLogger(__name__)
_SAMPLED_PHOTOS = 3000
_STATED = f"""
CALL () {{
  MATCH (c:Fgkg) WHERE c.uid STARTS WITH $corrections
  MATCH (c)-[:CORRECTS]->(item:Fgkg)
  RETURN coalesce([(owner)-[:HAS_PART]->(item) | owner][0], item) AS n
  UNION
  MATCH (i:Fgkg) WHERE i.uid STARTS WITH $images AND i.annotation IS NOT NULL
  MATCH (i)-[:SHOWS]->(n) RETURN n
}}
WITH n, coalesce([(n)-[:APPEARS_AS]->(garment) | garment][0], n) AS shown WHERE shown.embedding IS NOT NULL
RETURN n {{
  .id, category: coalesce(n.category, shown.category), box: [0, 0, 0, 0], embedding: shown.embedding,
  source: coalesce([(n)-[e:IS_A]->() WHERE e.source IN ['edited', 'annotated'] | e.source][0], 'predicted'),
  attributes: [(n)-[:HAS_PART*0..1]->()-[e:HAS_ATTRIBUTE]->(a) WHERE e.source IN ['edited', 'annotated'] |
    {{name: a.name, group: '', source: e.source}}],
  colors: COLLECT {{ MATCH (n)-[e:HAS_COLOR]->(c) WHERE e.source IN ['edited', 'annotated']
    RETURN {{name: c.name, source: e.source}} ORDER BY e.share DESC }},
  edits: {CORRECTIONS_OF.format("n")}
}} AS garment, coalesce([(i)-[:SHOWS]->(shown) | i.embedding = shown.embedding][0], true) AS is_shot,
  [(i)-[:SHOWS]->(shown) | i.id][0] AS image, shown.id AS shown
ORDER BY n.uid
"""


def tagger_file(collection: str) -> Path:
    """Where a collection's own tagger is kept unless another place is named. It goes with the collection."""
    return upload_folder(collection) / "attributes.safetensors"


def learn_from_collection(
    database: Database, collection: str, start: Tagger, fresh: bool, text: TextEncoder
) -> Tagger:
    images = uid_prefix("Image", collection)
    examples = []
    has, lacks = defaultdict[str, list[Example]](list), defaultdict[str, list[Example]](list)
    stated = database.read(_STATED, corrections=uid_prefix("Correction", collection), images=images)
    photos = {
        garment.id: photo_context(garment, scene)
        for ids in batches({row["image"] for row in stated if not row["is_shot"]}, 256)
        for scene in read_scenes(database, collection, ids, masks=False)
        for garment in scene.garments
    }
    for row in stated:
        fields = row["garment"] | {"edits": as_edits(row["garment"]["edits"])}
        vector = np.array(fields["embedding"], np.float32)
        garment = Garment(**fields | {"category": fields["category"] or start.category(vector)})
        view: View = "shot" if row["is_shot"] else "worn"
        examples.append(
            example := Example(garment_labels(garment), vector, view, photo=photos.get(row["shown"]))
        )
        for name, present in garment.edits.attributes.items() if garment.edits else ():
            (has if present else lacks)[name].append(example)
    if not (examples := [one for one in examples if one.labels.attributes or one.labels.answers]):
        raise InputError("there are no labelled or corrected garments to train on")
    tagger = fit_tagger(examples, text.embed, None if fresh else start)

    def is_written(name: str, example: Example) -> bool:
        heads = tagger.heads_for(example.view)
        built_in = (head for key, head in heads.items() if not key.startswith(OWN_TAG))
        return any(name in head.thresholds and head.suits(example.labels.category) for head in built_in)

    own: dict[str, Head] = {}
    if unknown := [
        name for name in sorted(has) if 2 * sum(is_written(name, one) for one in has[name]) < len(has[name])
    ]:
        sample = list(_sample(database, collection, tagger))
        vectors = np.array([vector for _, vector in sample], np.float32).reshape(-1, EMBEDDING_SIZE)
        categories = [category for category, _ in sample]
        for name in unknown:
            if head := _own_head(name, has[name], lacks[name], vectors, categories, text):
                own[OWN_TAG + name] = head
    # They come first, since of two attributes that contradict each other the first is written.
    return replace(tagger, heads=own | tagger.heads | own, worn_heads=own | tagger.worn_heads | own)


def _sample(database: Database, collection: str, tagger: Tagger) -> Iterator[tuple[str, Floats]]:
    """Items' categories and vectors. An image's id is a hash, so the first ones are a fair sample."""
    for scene in islice(iter_scenes(database, collection, masks=False), _SAMPLED_PHOTOS):
        for garment in scene.garments:
            if garment.embedding is not None:
                yield garment.category, with_photo(garment.embedding, photo_context(garment, scene))
        if not scene.garments and scene.embedding is not None:
            yield tagger.category(scene.embedding), scene.embedding


def _own_head(
    name: str,
    has: list[Example],
    lacks: list[Example],
    vectors: Floats,
    categories: list[str],
    text: TextEncoder,
) -> Head | None:
    family = family_of([example.labels.category or "" for example in has])
    tagged, refused = (
        np.array([with_photo(one.vector, one.photo) for one in own]).reshape(-1, EMBEDDING_SIZE)
        for own in (has, lacks)
    )
    untagged = vectors[np.isin(categories, family) & ((vectors @ tagged.T).max(1) < 0.9999)]
    if len(tagged) < MIN_TAGGED or len(untagged) < MIN_UNTAGGED:
        message = "%s: not learnt. It needs %d tagged photos and %d others, and has %d and %d."
        notes.warning(message, name, MIN_TAGGED, MIN_UNTAGGED, len(tagged), len(untagged))
        return None
    learnt = learn_tag(
        name, family, tagged, refused, untagged, text.embed([f"a photo of {label_of(name)}."])[0]
    )
    notes.info(
        "%s: learnt from %d items. It finds %.0f%% of them, each left out in turn, and %.1f%% of the others.",
        *(name, len(tagged), 100 * learnt.recall, 100 * learnt.share),
    )
    return learnt.head
