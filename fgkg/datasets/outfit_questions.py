"""Files of outfit questions: JSON Lines, and those of both Polyvore data sets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgkg.domain.errors import InputError
from fgkg.readers.polyvore import question_items
from fgkg.readers.text import JSON_LINES_SUFFIXES, numbered_lines, parse_json, read_json, read_text


@dataclass
class QuestionFile:
    """One file's questions, whose items are product ids."""

    name: str
    blanks: list[tuple[list[str], list[str]]] = field(default_factory=list)
    """Fill in the blank: the rest of an outfit, and the choices with the right one first."""
    labelled: list[tuple[list[str], bool]] = field(default_factory=list)
    """An outfit, and whether it is real."""


def read_questions(path: Path) -> QuestionFile:
    """`fill_in_blank_test.json`, `fashion_compatibility_prediction.txt`, or JSON Lines of either kind."""
    questions = QuestionFile(path.name)
    if path.suffix.lower() == ".txt":
        for number, line in numbered_lines(read_text(path)):
            label, *items = line.split()
            if label not in ("0", "1"):
                raise InputError(f"{path}:{number}: expected 0 or 1, and then the outfit's ids")
            questions.labelled.append((_ids(items, 2, f"{path}:{number}"), label == "1"))
    elif path.suffix.lower() in JSON_LINES_SUFFIXES:
        for number, line in numbered_lines(read_text(path)):
            _add(questions, parse_json(line, path, number), f"{path}:{number}")
    elif isinstance(values := read_json(path), list):
        for number, value in enumerate(values, 1):
            _add(questions, value, f"{path}: question {number}")
    if not questions.blanks and not questions.labelled:
        raise InputError(f"{path}: found no list of questions")
    if products := question_items(path):
        _name_products(questions, products)
    return questions


def _name_products(questions: QuestionFile, products: dict[str, str]) -> None:
    """Polyvore Outfits asks by `<set_id>_<index>`, and its right choice is the one from the same set."""
    for outfit, choices in questions.blanks:
        same_set = outfit[0].rpartition("_")[0] + "_"
        right = next((choice for choice in choices if choice.startswith(same_set)), choices[0])
        choices.insert(0, choices.pop(choices.index(right)))
    lists = [ids for blank in questions.blanks for ids in blank] + [ids for ids, _ in questions.labelled]
    for ids in lists:
        ids[:] = [products.get(id, id) for id in ids]


def _add(questions: QuestionFile, value: Any, place: str) -> None:
    match value:
        case {"question": outfit, "answers": choices}:
            questions.blanks.append((_ids(outfit, 1, place), _ids(choices, 2, place)))
        case {"outfit": outfit, "choices": choices, "answer": answer}:
            candidates = _ids(choices, 2, place)
            if str(answer) not in candidates:
                raise InputError(f"{place}: the answer {answer!r} is not among the choices")
            candidates.remove(str(answer))
            questions.blanks.append((_ids(outfit, 1, place), [str(answer), *candidates]))
        case {"outfit": outfit, "compatible": real} if real in (True, False):
            questions.labelled.append((_ids(outfit, 2, place), bool(real)))
        case _:
            raise InputError(f'{place}: expected "outfit" with "choices" and "answer", or with "compatible"')


def _ids(value: Any, minimum: int, place: str) -> list[str]:
    if not isinstance(value, list) or len(value) < minimum or any(type(id) not in (str, int) for id in value):
        raise InputError(
            f"{place}: expected a list of {minimum} or more product ids, not {str(value)[:60]!r}"
        )
    return [str(id) for id in value]
