"""Fits the Gaussian mixtures that score where two related boxes lie."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.readers.coco import read_labelled_images
from fgkg.search.evidence import photo_evidence
from fgkg.search.labelled import true_scene
from fgkg.search.relation_mixtures import ANY, Layout, Mixture, RelationMixtures, layout_of

FEWEST_EXAMPLES = 30
"""With fewer, a triple backs off to its relation's mixture."""
_MAX_EXAMPLES = 3000
_VALIDATION_STEP = 8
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


def fit_mixtures(scenes: Iterable[SceneGraph], seed: int = 0) -> tuple[RelationMixtures, list[RelationFit]]:
    """Every eighth scene is held out."""
    training: list[Example] = []
    held_out: list[Example] = []
    for number, scene in enumerate(scenes):
        (training if number % _VALIDATION_STEP else held_out).extend(_examples(scene))
    related: defaultdict[Triple, list[Layout]] = defaultdict(list)
    unrelated: defaultdict[str, list[Layout]] = defaultdict(list)
    for triple, layout, holds in training:
        for layouts in [related[triple], related[ANY, triple[1], ANY]] if holds else [unrelated[triple[1]]]:
            layouts.append(layout)
    fitted = {
        triple: _fit(layouts, unrelated[triple[1]], seed)
        for triple, layouts in sorted(related.items())
        if min(len(layouts), len(unrelated[triple[1]])) >= FEWEST_EXAMPLES
    }
    if not fitted:
        raise InputError(
            f"too few examples: a relation needs {FEWEST_EXAMPLES} related and unrelated pairs of boxes"
        )
    mixtures = RelationMixtures(fitted)
    general = RelationMixtures({triple: mixture for triple, mixture in fitted.items() if triple[0] == ANY})
    fits = []
    for triple in general.mixtures:
        examples = [example for example in held_out if example[0][1] == triple[1]]
        count = sum(other[1] == triple[1] for other in fitted)
        fits.append(
            RelationFit(
                triple[1], len(related[triple]), count, _auc(mixtures, examples), _auc(general, examples)
            )
        )
    return mixtures, fits


def _examples(scene: SceneGraph) -> Iterator[Example]:
    evidence = photo_evidence(scene)
    for first, subject in enumerate(evidence.items):
        for second, target in enumerate(evidence.items):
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
    count = min(6, 1 + len(related) // FEWEST_EXAMPLES, len(set(related)))
    # The added variance is about a detector's error, which labelled boxes do not show.
    model = GaussianMixture(count, covariance_type="diag", reg_covar=0.005, random_state=seed).fit(related)
    weights = np.log(model.weights_) - 0.5 * np.log(2 * np.pi * model.covariances_).sum(1)
    mixture = Mixture(np.column_stack([weights, model.means_, 0.5 / model.covariances_]).tolist())
    densities = [[mixture.log_density(layout)] for layout in (*related, *unrelated)]
    platt = LogisticRegression(class_weight="balanced").fit(
        densities, [1] * len(related) + [0] * len(unrelated)
    )
    return replace(mixture, slope=float(platt.coef_[0, 0]), offset=float(platt.intercept_[0]))


def _auc(mixtures: RelationMixtures, examples: list[Example]) -> float | None:
    truths = [holds for _, _, holds in examples]
    if len(set(truths)) < 2:
        return None
    return float(
        roc_auc_score(truths, [mixtures.probability(*triple, layout) for triple, layout, _ in examples])
    )


def train_relations(source: Path | Iterable[SceneGraph], out: Path, seed: int) -> list[RelationFit]:
    """Fits the mixtures to a COCO file or to scene graphs, and saves them."""
    mixtures, fits = fit_mixtures(
        map(true_scene, read_labelled_images(source)) if isinstance(source, Path) else source, seed
    )
    mixtures.save(out)
    return fits
