"""Fits the Gaussian mixtures that score where two related boxes lie."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.readers.annotations.scenes import annotated_scene
from fgkg.readers.annotations.sources import read_labelled_images
from fgkg.search.evidence import photo_evidence
from fgkg.search.relation_mixtures import ANY, Layout, Mixture, RelationMixtures, layout_of
from fgkg.vision.layering import relate

MIN_EXAMPLES = 30
"""With fewer, a triple backs off to its relation's mixture."""
_MAX_EXAMPLES = 3000
VALIDATION_STEP = 8
Triple = tuple[str, str, str]
Example = tuple[Triple, Layout, bool]


@dataclass(frozen=True)
class RelationFit:
    relation: str
    examples: int
    mixtures: int
    auc: float | None
    """Related against unrelated pairs of boxes, in the photos that were held out."""
    auc_one_mixture: float | None
    """The baseline: one mixture for the relation, whatever the classes."""


def labelled_scenes(coco_file: Path) -> Iterator[SceneGraph]:
    """True scene graphs, without opening the photos. Where no relation is labelled, the boxes imply them."""
    for image in read_labelled_images(coco_file, use="train"):
        scene = annotated_scene(image, Photo("", str(image.path), image.width, image.height, Image.Image()))
        for outfit in () if scene.relations else scene.outfits:
            scene.relations += relate([garment for garment in scene.garments if garment.id in outfit])
        yield scene


def train_relations(source: Path | Iterable[SceneGraph], out: Path, seed: int) -> list[RelationFit]:
    """Fits the mixtures to a COCO file or to scene graphs, and saves them. Every eighth photo is held out."""
    training: list[Example] = []
    held_out: list[Example] = []
    for number, scene in enumerate(labelled_scenes(source) if isinstance(source, Path) else source):
        (training if number % VALIDATION_STEP else held_out).extend(_examples(scene))
    related: defaultdict[Triple, list[Layout]] = defaultdict(list)
    unrelated: defaultdict[str, list[Layout]] = defaultdict(list)
    for triple, layout, holds in training:
        for layouts in [related[triple], related[ANY, triple[1], ANY]] if holds else [unrelated[triple[1]]]:
            layouts.append(layout)
    fitted = {
        triple: _fit(layouts, unrelated[triple[1]], seed)
        for triple, layouts in sorted(related.items())
        if min(len(layouts), len(unrelated[triple[1]])) >= MIN_EXAMPLES
    }
    if not fitted:
        raise InputError(
            f"too few examples: a relation needs {MIN_EXAMPLES} related and unrelated pairs of boxes"
        )
    mixtures = RelationMixtures(fitted)
    mixtures.save(out)
    general = RelationMixtures({triple: mixture for triple, mixture in fitted.items() if triple[0] == ANY})
    fits = []
    for triple in general.mixtures:
        examples = [example for example in held_out if example[0][1] == triple[1]]
        count = sum(other[1] == triple[1] for other in fitted)
        aucs = _auc(mixtures, examples), _auc(general, examples)
        fits.append(RelationFit(triple[1], len(related[triple]), count, *aucs))
    return fits


def _examples(scene: SceneGraph) -> Iterator[Example]:
    evidence = photo_evidence(scene)
    for first, subject in enumerate(evidence.objects):
        for second, target in enumerate(evidence.objects):
            if subject.box and target.box and first != second and not subject.is_part:
                layout = layout_of(subject.box, target.box)
                for predicate in ["has_part"] if target.is_part else ["over", "above"]:
                    holds = evidence.edges.get((first, predicate, second), 0.0) >= 0.5
                    yield (str(subject.category), predicate, str(target.category)), layout, holds


def _fit(related: list[Layout], unrelated: list[Layout], seed: int) -> Mixture:
    random = np.random.default_rng(seed)
    related, unrelated = (
        [layouts[at] for at in random.permutation(len(layouts))[:_MAX_EXAMPLES]]
        for layouts in (related, unrelated)
    )
    count = min(6, 1 + len(related) // MIN_EXAMPLES, len(set(related)))
    # The added variance is about a detector's error, which labelled boxes do not show.
    model = GaussianMixture(count, covariance_type="diag", reg_covar=0.005, random_state=seed).fit(related)
    weights = np.log(model.weights_) - 0.5 * np.log(2 * np.pi * model.covariances_).sum(1)
    mixture = Mixture(np.column_stack([weights, model.means_, 0.5 / model.covariances_]).tolist())
    densities = [[mixture.log_density(layout)] for layout in (*related, *unrelated)]
    truths = [1] * len(related) + [0] * len(unrelated)
    platt = LogisticRegression(class_weight="balanced").fit(densities, truths)
    return replace(mixture, slope=float(platt.coef_[0, 0]), offset=float(platt.intercept_[0]))


def _auc(mixtures: RelationMixtures, examples: list[Example]) -> float | None:
    truths = [holds for _, _, holds in examples]
    if len(set(truths)) < 2:
        return None
    probabilities = [mixtures.probability(*triple, layout) for triple, layout, _ in examples]
    return float(roc_auc_score(truths, probabilities))
