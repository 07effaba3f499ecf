"""The questions that the tagger answers, and how a labelled garment answers them."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from fgkg.domain.ontology import ATTRIBUTES, COLORS, FACETS, GARMENTS
from fgkg.vision.detector.detections import Floats
from fgkg.vision.tagger.model import NONE, OWN_TAG, Head, View

MIN_EXAMPLES = 10
"""An attribute outside questions.toml is learned once this many fully labelled garments have it."""
NOUNS = {
    "shoe": "pair of shoes",
    "sock": "pair of socks",
    "glove": "pair of gloves",
    "pants": "pair of trousers",
}
SETTINGS = tomllib.loads(files(__package__).joinpath("questions.toml").read_text("utf-8"))
_HEAD_WORDS = r"^(?:(?! with )[^.|])*"
_NOT_ATTRIBUTES = {
    "color": {name: f"a {name} {{}}" for name in COLORS},
    "metal": {"gold": "shiny gold metal", "silver": "shiny silver metal", NONE: "a {}"},
    "audience": {"women": "a {} for women", "men": "a {} for men", "children": "a {} for small children"},
}


@dataclass
class Labels:
    """What is known of one garment."""

    category: str | None = None
    attributes: frozenset[str] = frozenset()
    complete: bool = False
    """Its attributes were labelled in full, so it has none but those."""
    is_correction: bool = False
    """People correct what the tagger got wrong, so these say nothing of how often it is right."""
    text: str = ""
    """Its description, or else its title; then a bar and the shop's category."""
    is_described: bool = False
    answers: dict[str, frozenset[str]] = field(default_factory=dict)
    """By facet, or by a question that has none: the values of which one is true."""
    ruled_out: frozenset[str] = frozenset()
    group: str = ""
    """Shared by the colourways of a design, which must not validate each other."""


@dataclass
class Example:
    labels: Labels
    vector: Floats
    view: View = "shot"
    source: str = ""
    shot: Floats | None = None
    """A worn garment's product shot, whose predicted tags stand in for the labels that it lacks."""
    photo: Floats | None = None
    """A worn garment's `photo_context`."""
    shade: Floats | None = None
    """The garment's main shade, in CIELAB."""
    stands_for: dict[str, float] = field(default_factory=dict)
    """By question: how many garments it represents, if it was sampled from a larger set."""


@dataclass
class Question:
    facet: str | None
    categories: list[str]
    sentences: dict[str, str]
    """For each value, the sentence whose embedding it starts from."""
    patterns: dict[str, re.Pattern[str]] = field(default_factory=dict)
    always_stated: bool = False
    always_named: Sequence[str] = ()

    def answer(self, labels: Labels, name: str) -> frozenset[str]:
        """The values that the labels allow; empty if they do not say."""
        values = frozenset(self.sentences)
        if self.facet and labels.category and labels.category not in self.categories:
            return frozenset()
        if given := labels.answers.get(self.facet or name):
            if len(given) > 1 and (described := self._described(labels)) & given:
                return described
            return values & given
        # Only full labels outrank a description: a shop's "T-shirt" may be cropped, too.
        if stated := self._described(labels) or values & labels.attributes:
            return stated
        if self.always_stated and labels.is_described:
            return values - (self.patterns.keys() - {NONE})
        if values & labels.ruled_out:
            return values - labels.ruled_out
        if self.always_named and labels.text:
            return values - set(self.always_named)
        return values & {NONE} if labels.complete else frozenset()

    def _described(self, labels: Labels) -> frozenset[str]:
        matches = (value for value, pattern in self.patterns.items() if pattern.search(labels.text))
        return frozenset([value] if labels.text and (value := next(matches, None)) else [])


def built_in_questions() -> dict[str, Question]:
    questions = {"category": Question(None, [], {name: f"a {NOUNS.get(name, name)}" for name in GARMENTS})}
    questions |= {name: Question(None, [], dict(sentences)) for name, sentences in _NOT_ATTRIBUTES.items()}
    for name, table in SETTINGS["questions"].items():
        patterns = {value: texts[1] for value, texts in table["values"].items() if texts[1:]}
        questions[name] = Question(
            table["facet"],
            list(table.get("categories") or _garments_with(table["facet"])),
            {value: texts[0] for value, texts in table["values"].items()},
            {
                value: re.compile(text.replace("<head>", _HEAD_WORDS), re.I)
                for value, text in patterns.items()
            },
            table.get("always_stated", False),
            table.get("always_named", ()),
        )
    return questions


def questions_for(examples: Sequence[Example], known: Mapping[str, Head]) -> dict[str, Question]:
    """The built-in questions, with all that the `known` heads and the examples add to them."""
    questions = built_in_questions()
    stated = {name for example in examples for name in example.labels.answers.get("category", ())}
    for name in [*(known["category"].values if known else ()), *sorted(stated)]:
        questions["category"].sentences.setdefault(name, f"a {name}")
    for name, head in known.items():
        if question := questions.get(name):
            question.sentences |= {value: "a {}" for value in head.values if value not in question.sentences}
            question.categories += [one for one in head.categories if one not in question.categories]
        elif not name.startswith(OWN_TAG):
            questions[name] = Question(head.facet, list(head.categories), dict.fromkeys(head.values, "a {}"))
    # Only full labels also say which garments lack an attribute.
    labelled = (example.labels for example in examples if example.labels.complete)
    counts = Counter((value, one.category) for one in labelled for value in one.attributes)
    for (value, category), count in sorted(counts.items(), key=str):
        if count >= MIN_EXAMPLES and value in ATTRIBUTES and category:
            _add_value(questions, value, category)
    return questions


def _add_value(questions: dict[str, Question], value: str, category: str) -> None:
    """Makes `value` an answer for `category`. An exclusive facet keeps one question per category."""
    facet = FACETS[ATTRIBUTES[value].facet]
    if category not in facet.suits:
        return
    siblings = [question for question in questions.values() if question.facet == facet.name]
    fitting = (q for q in siblings if (category in q.categories if facet.exclusive else value in q.sentences))
    name = f"{facet.name} of {category}" if facet.exclusive else value
    question = next(fitting, None) or questions.setdefault(name, Question(facet.name, [], {NONE: "a {}"}))
    question.sentences.setdefault(value, f"a {{}}, {ATTRIBUTES[value].label}")
    if category not in question.categories:
        question.categories.append(category)


def _garments_with(facet: str) -> list[str]:
    return [name for name in GARMENTS if name in FACETS[facet].suits]
