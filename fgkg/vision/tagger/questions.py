"""The questions that the tagger answers, and how a labelled garment answers them."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from fgkg.domain.ontology import ATTRIBUTES, COLORS, FACETS, GARMENTS, PARTS
from fgkg.vision.detector.detections import Floats
from fgkg.vision.tagger.model import NONE

MIN_EXAMPLES = 10
"""An attribute outside questions.toml is learned once this many garments have it."""
NOUNS = {
    "shoe": "pair of shoes",
    "sock": "pair of socks",
    "glove": "pair of gloves",
    "pants": "pair of trousers",
}
SETTINGS = tomllib.loads(files(__package__).joinpath("questions.toml").read_text("utf-8"))


@dataclass
class Example:
    vector: Floats
    category: str | None
    attributes: frozenset[str] = frozenset()
    complete: bool = False
    """Its attributes were labelled in full, so it has none but those."""
    description: str = ""
    answers: dict[str, frozenset[str]] = field(default_factory=dict)
    """By facet, or "category" or "color": the values of which one is true."""
    shade: Floats | None = None
    """The garment's main shade, in CIELAB."""
    weight: float = 1.0
    stands_for: dict[str, float] = field(default_factory=dict)
    """By question: how many products it represents, if it was sampled from a larger catalogue."""
    held_out: bool = False


@dataclass
class Question:
    facet: str | None
    categories: list[str]
    sentences: dict[str, str]
    """For each value, the sentence whose embedding it starts from."""
    patterns: dict[str, re.Pattern[str]] = field(default_factory=dict)
    always_stated: bool = False
    threshold: float = 0.8
    exceptions: dict[str, float] = field(default_factory=dict)

    def answer(self, example: Example, name: str) -> frozenset[str]:
        """The values that the example allows; empty if it does not say."""
        values = frozenset(self.sentences)
        if self.facet and example.category not in self.categories:
            return frozenset()
        if stated := values & example.attributes:
            return stated
        described = (value for value, pattern in self.patterns.items() if pattern.search(example.description))
        if value := next(described, None):
            return frozenset({value})
        if given := example.answers.get(self.facet or name):
            return values & given
        if self.always_stated and example.description:
            return values - self.patterns.keys()
        return values & {NONE} if example.complete else frozenset()


def questions_for(examples: Sequence[Example], known_categories: Sequence[str]) -> dict[str, Question]:
    """The questions of questions.toml, with the categories and frequent attributes of the examples added."""
    stated = (name for example in examples for name in example.answers.get("category", ()))
    categories = list(dict.fromkeys([*GARMENTS, *known_categories, *sorted(set(stated))]))
    questions = {
        "category": Question(None, [], {name: f"a {NOUNS.get(name, name)}" for name in categories}),
        "color": Question(None, [], {name: f"a {name} {{}}" for name in COLORS}),
    }
    for name, table in SETTINGS["questions"].items():
        questions[name] = Question(
            table["facet"],
            table.get("categories") or _garments_with(table["facet"]),
            {value: texts[0] for value, texts in table["values"].items()},
            {value: re.compile(texts[1], re.I) for value, texts in table["values"].items() if texts[1:]},
            table.get("always_stated", False),
            table.get("threshold", Question.threshold),
            table.get("exceptions", {}),
        )
    # Only full labels also say which garments lack an attribute.
    counts = Counter((value, one.category) for one in examples if one.complete for value in one.attributes)
    for (value, category), count in sorted(counts.items(), key=str):
        if count >= MIN_EXAMPLES and value in ATTRIBUTES and category:
            add_value(questions, value, category)
    return questions


def add_value(questions: dict[str, Question], value: str, category: str) -> None:
    """Makes `value` an answer for `category`. An exclusive facet keeps one question per category."""
    facet = FACETS[ATTRIBUTES[value].facet]
    if category not in _garments_with(facet.name):
        return
    siblings = [question for question in questions.values() if question.facet == facet.name]
    fitting = (q for q in siblings if (category in q.categories if facet.exclusive else value in q.sentences))
    name = f"{facet.name} of {category}" if facet.exclusive else value
    question = next(fitting, None) or questions.setdefault(name, Question(facet.name, [], {NONE: "a {}"}))
    question.sentences.setdefault(value, f"a {{}}, {ATTRIBUTES[value].fashionpedia_name}")
    if category not in question.categories:
        question.categories.append(category)


def _garments_with(facet: str) -> list[str]:
    """A facet of a part, such as the collar's style, is asked of whatever garment owns one."""
    categories = FACETS[facet].categories
    return [name for name in GARMENTS if name in categories or categories <= set(PARTS)]
