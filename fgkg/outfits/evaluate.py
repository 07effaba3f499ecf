"""`fgkg eval compat`: FITB and ROC AUC of outfit models, beside three baselines."""

import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from fgkg.datasets.outfit_questions import QuestionFile, read_questions
from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.graph.identity import uid
from fgkg.outfits.arrays import OutfitRows, Rows, Scorer, batches_by_size, flattened
from fgkg.outfits.features import HIDDEN_BY_MODALITY
from fgkg.outfits.graphs import History
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.model import MODELS, OutfitModel, weights_path
from fgkg.outfits.questions import FitbQuestions, LabelledOutfits, NamedQuestions, figures, make_questions
from fgkg.outfits.reads import Facts, read_embeddings, read_facts, read_outfit_members
from fgkg.outfits.recipe import CompatFigure, Modality, Negatives, TagKind
from fgkg.outfits.scorer import OutfitScorer
from fgkg.outfits.stored_outfits import read_pools, read_stored_outfits
from fgkg.outfits.titles import embed_titles
from fgkg.vision.encoder.model import EMBEDDING_SIZE

notes = logging.getLogger(__name__)


def evaluate_compat(
    database: Database,
    collection: str,
    files: Sequence[AnyPath],
    models: Sequence[AnyPath],
    modality: Modality,
    negatives: Negatives | None,
    match: Sequence[str],
    seed: int,
    without: Collection[TagKind],
    device: str,
) -> list[CompatFigure]:
    """Asks the files' questions. With `negatives` or without files, it makes questions from real outfits."""
    if unknown := set(without) - set(get_args(TagKind)):
        raise InputError(f"the kinds of tag are {', '.join(get_args(TagKind))}; got {min(unknown)!r}")
    hidden = [*without, *["shade"] * ("color" in without), *HIDDEN_BY_MODALITY[modality]]
    loaded = {str(one): OutfitModel(weights_path(one), device, True, hidden) for one in models or MODELS}
    items: dict[str, Facts] = {}
    if files:
        items, questions = _stored_questions(database, collection, [read_questions(Path(f)) for f in files])
        outfits = _real_outfits(questions)
    else:
        [outfits] = read_stored_outfits(database, collection, ["test"], items)
        negatives = negatives or "same-type"
    if not outfits:
        raise InputError(
            f"the collection {collection!r} has no test outfits; name a file of questions, "
            "or load outfits with `fgkg ingest --split test`"
        )
    uids = list(items)
    history = _history(database, collection, uids)
    if negatives:
        pool, known = read_pools(database, uids, match), history.wears[: len(uids)] > 0
        random = np.random.default_rng(seed)
        if negatives == "same-type":
            questions = make_questions(outfits, pool, random, known)
        else:
            questions = make_questions(outfits, np.zeros_like(pool), random)
    scorers = {
        name: _model_scorer(ItemCache(lambda: database, collection, model), uids)
        for name, model in loaded.items()
    }
    scorers |= _baselines(database, items, history, modality)
    origin = negatives or "as in the file"
    return [figure for name, scorer in scorers.items() for figure in figures(name, scorer, questions, origin)]


def _stored_questions(
    database: Database, collection: str, files: Sequence[QuestionFile]
) -> tuple[dict[str, Facts], NamedQuestions]:
    """The files' items and questions, without the questions that name an item which is not stored."""
    ids = {id for file in files for outfit, choices in file.blanks for id in (*outfit, *choices)}
    ids |= {id for file in files for outfit, _ in file.labelled for id in outfit}
    items = read_facts(database, [uid("Product", collection, id) for id in sorted(ids)])
    positions = {item.label: position for position, item in enumerate(items.values())}

    def found(ids: Sequence[str]) -> list[int]:
        return [positions[id] for id in ids] if all(id in positions for id in ids) else []

    questions: NamedQuestions = []
    for file in files:
        blanks = list(filter(all, ((found(rest), found(choices)) for rest, choices in file.blanks)))
        labelled = [(found(outfit), real) for outfit, real in file.labelled if found(outfit)]
        if blanks:
            questions.append((file.name, FitbQuestions(*zip(*blanks, strict=True))))
        if len({real for _, real in labelled}) == 2:
            questions.append((file.name, LabelledOutfits(*zip(*labelled, strict=True))))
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
    return items, questions


def _real_outfits(questions: NamedQuestions) -> list[list[int]]:
    outfits: list[Sequence[int]] = []
    for _, part in questions:
        if isinstance(part, FitbQuestions):
            outfits += [[*rest, choices[0]] for rest, choices in zip(part.outfits, part.choices, strict=True)]
        else:
            outfits += [outfit for outfit, real in zip(part.outfits, part.real, strict=True) if real]
    return [list(outfit) for outfit in sorted({tuple(sorted(outfit)) for outfit in outfits})]


def _history(database: Database, collection: str, uids: Sequence[str]) -> History:
    positions = {uid: position for position, uid in enumerate(uids)}
    outfits = [
        [positions.setdefault(member, len(positions)) for member in outfit]
        for outfit in read_outfit_members(database, collection, "train")
    ]
    return History.of(outfits, len(positions))


def _model_scorer(cache: ItemCache, uids: Sequence[str]) -> Scorer:
    """The very scores of `compat`, with its rule for what cannot be worn together."""

    def score(outfits: OutfitRows) -> NDArray[np.float64]:
        with cache.in_use():
            rows = cache.find(uids)
            return OutfitScorer(cache).score([[rows[uids[item]] for item in outfit] for outfit in outfits])

    return score


def _baselines(
    database: Database, items: dict[str, Facts], history: History, modality: Modality
) -> dict[str, Scorer]:
    vectors = read_embeddings(database, list(items), EMBEDDING_SIZE)
    if modality == "text" or not vectors.any():
        vectors = embed_titles([item.text for item in items.values()])
    # Centring, which takes away what all items share, makes the cosine some three points better.
    known = vectors.any(1, keepdims=True)
    vectors = normalize((vectors - vectors.sum(0) / max(int(known.sum()), 1)) * known)
    wears, together = history.wears, history.held_by @ history.contains
    return {
        "cosine": _mean_over_pairs(lambda a, b: (vectors[a] * vectors[b]).sum(1)),
        "popularity": _mean_over_pairs(lambda a, b: wears[a] + wears[b]),
        "co-occurrence": _mean_over_pairs(lambda a, b: together[a, b] * (a != b)),
    }


def _mean_over_pairs(value: Callable[[Rows, Rows], NDArray[Any]]) -> Scorer:
    def score(outfits: OutfitRows) -> NDArray[np.float64]:
        scores = np.empty(len(outfits))
        for positions, members in batches_by_size(*flattened(outfits)):
            first, second = np.triu_indices(members.shape[1], 1)
            values = value(members[:, first].ravel(), members[:, second].ravel())
            scores[positions] = values.reshape(len(members), -1).mean(1, np.float64)
        return scores

    return score
