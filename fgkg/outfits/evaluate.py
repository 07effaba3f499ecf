"""`fgkg eval compat`: FITB and ROC AUC of outfit models, beside three baselines."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from fgkg.datasets.outfit_questions import QuestionFile, read_questions
from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.graph.identity import uid
from fgkg.outfits import stored
from fgkg.outfits.graphs import History, Rows, batches, flattened
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.models.registry import NETWORKS, load_network, weights_path
from fgkg.outfits.questions import Blanks, Outfits, Scorer, Verdicts, make_questions
from fgkg.outfits.reads import StoredItem, read_items, read_outfit_members
from fgkg.outfits.recipe import CompatFigure, Modality, Negatives
from fgkg.outfits.scorer import OutfitScorer
from fgkg.outfits.titles import TitleEncoder

notes = logging.getLogger(__name__)
Questions = list[tuple[str, Blanks | Verdicts]]


@dataclass(frozen=True)
class Exam:
    """Named sets of questions over `items`."""

    items: list[StoredItem]
    questions: Questions
    negatives: str
    history: History


def exam_from_files(database: Database, collection: str, files: Sequence[QuestionFile]) -> Exam:
    """Leaves out the questions that name an item which the collection lacks, and says how many."""
    ids = {id for file in files for outfit, choices in file.blanks for id in (*outfit, *choices)}
    ids |= {id for file in files for outfit, _ in file.labelled for id in outfit}
    items = read_items(database, [uid("Product", collection, id) for id in sorted(ids)])
    positions = {item.piece.id: position for position, item in enumerate(items)}

    def found(ids: Sequence[str]) -> list[int]:
        return [positions[id] for id in ids] if all(id in positions for id in ids) else []

    questions: Questions = []
    for file in files:
        blanks = [
            both for both in ((found(rest), found(choices)) for rest, choices in file.blanks) if all(both)
        ]
        labelled = [(found(outfit), real) for outfit, real in file.labelled if found(outfit)]
        if blanks:
            questions.append((file.name, Blanks(*zip(*blanks, strict=True))))
        if len({real for _, real in labelled}) == 2:
            questions.append((file.name, Verdicts(*zip(*labelled, strict=True))))
        total = len(file.blanks) + len(file.labelled)
        if lost := total - len(blanks) - len(labelled):
            notes.info(
                "%s: left out %d of %d questions, whose items are not all stored", file.name, lost, total
            )
    if not questions:
        raise InputError(
            f"nothing to measure: the collection {collection!r} must hold every item of a question, "
            "and AUC needs both real and made-up outfits"
        )
    return Exam(items, questions, "as in the file", _history(database, collection, items))


def made_exam(
    database: Database,
    collection: str,
    files: Sequence[QuestionFile],
    negatives: Negatives,
    match: Sequence[str],
    seed: int,
) -> Exam:
    """Draws new negatives for the files' real outfits, or without files for the collection's `test` ones."""
    if files:
        exam = exam_from_files(database, collection, files)
        items, outfits = exam.items, _real_outfits(exam.questions)
    else:
        found = stored.read_stored_outfits(database, collection, ["test"])
        items, outfits = found.items, found.outfits["test"]
    if not outfits:
        raise InputError(
            f"the collection {collection!r} has no test outfits; name a file of questions, "
            "or load outfits with `fgkg ingest --split test`"
        )
    stored.check_properties(database, items, match)
    history, same_type = _history(database, collection, items), negatives == "same-type"
    pool = stored.read_pools(database, items, match if same_type else [])
    known = history.wears[: len(items)] > 0 if same_type else None
    questions = make_questions(outfits, pool, np.random.default_rng(seed), known)
    return Exam(items, list(questions.items()), negatives, history)


def _real_outfits(questions: Questions) -> list[list[int]]:
    outfits: list[Sequence[int]] = []
    for _, part in questions:
        if isinstance(part, Blanks):
            outfits += [[*rest, choices[0]] for rest, choices in zip(part.outfits, part.choices, strict=True)]
        else:
            outfits += [outfit for outfit, real in zip(part.outfits, part.real, strict=True) if real]
    return [list(outfit) for outfit in sorted({tuple(sorted(outfit)) for outfit in outfits})]


def _history(database: Database, collection: str, items: Sequence[StoredItem]) -> History:
    positions = {item.uid: position for position, item in enumerate(items)}
    outfits = [
        [positions.setdefault(member, len(positions)) for member in outfit]
        for outfit in read_outfit_members(database, collection, ["train"])
    ]
    return History(outfits, len(positions))


def measure(
    exam: Exam, database: Database, wardrobes: Mapping[str, ItemCache], modality: Modality
) -> list[CompatFigure]:
    scorers = chain(
        ((name, _model_scorer(wardrobe, exam.items)) for name, wardrobe in wardrobes.items()),
        _baselines(exam, database, modality),
    )
    return [
        CompatFigure(
            model=model,
            questions=name,
            negatives=exam.negatives,
            metric=questions.metric,
            value=questions.measure(scorer),
            count=len(questions),
        )
        for model, scorer in scorers
        for name, questions in exam.questions
    ]


def _model_scorer(wardrobe: ItemCache, items: Sequence[StoredItem]) -> Scorer:
    """The very scores of `compat`, with its rule for what cannot be worn together."""

    def score(outfits: Outfits) -> NDArray[np.float64]:
        with wardrobe.opened():
            found = wardrobe.find(item.uid for item in items)
            positions, sizes = flattened(outfits)
            rows = np.array([found[item.uid] for item in items])[positions]
            return OutfitScorer(wardrobe, {}).score_flattened(rows, sizes)[0]

    return score


def _baselines(exam: Exam, database: Database, modality: Modality) -> Iterator[tuple[str, Scorer]]:
    image, text = (part.numpy() for part in stored.read_features(database, exam.items, TitleEncoder()))
    vectors = text if modality == "text" or not image.any() else image
    # Without what all items share, the cosine is some three points better.
    known = vectors.any(1, keepdims=True)
    vectors = normalize((vectors - vectors.sum(0) / max(known.sum(), 1)) * known)

    def cosine(first: Rows, second: Rows) -> NDArray[np.float32]:
        products: NDArray[np.float32] = (vectors[first] * vectors[second]).sum(1)
        return products

    yield "cosine", _mean_over_pairs(cosine)
    yield "popularity", _mean_over_pairs(lambda a, b: exam.history.wears[a] + exam.history.wears[b])
    yield "co-occurrence", _mean_over_pairs(lambda a, b: exam.history.together[a, b])


def _mean_over_pairs(value: Callable[[Rows, Rows], NDArray[np.float32]]) -> Scorer:
    def score(outfits: Outfits) -> NDArray[np.float64]:
        scores = np.empty(len(outfits))
        for positions, members in batches(*flattened(outfits)):
            first, second = np.triu_indices(members.shape[1], 1)
            values = value(members[:, first].ravel(), members[:, second].ravel())
            scores[positions] = values.reshape(len(members), -1).mean(1, np.float64)
        return scores

    return score


def evaluate_compat(
    database: Database,
    collection: str,
    files: Sequence[AnyPath],
    models: Sequence[AnyPath],
    modality: Modality,
    negatives: Negatives | None,
    match: Sequence[str],
    seed: int,
    device: str,
) -> list[CompatFigure]:
    questions = [read_questions(Path(file)) for file in files]
    wardrobes = {}
    for model in models or NETWORKS:
        network = load_network(weights_path(model), device)
        network.hide_all_but(modality)
        wardrobes[str(model)] = ItemCache(database, collection, network, TitleEncoder())
    if files and not negatives:
        exam = exam_from_files(database, collection, questions)
    else:
        exam = made_exam(database, collection, questions, negatives or "same-type", match, seed)
    return measure(exam, database, wardrobes, modality)
