"""Cuts a sentence into phrases, and gives each its role: a garment, a modifier, a joining word."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby

from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS, PARTS, kinds_of
from fgkg.domain.synonyms import (
    ATTRIBUTE_WORDS,
    CATEGORY_WORDS,
    COLOR_WORDS,
    DETAIL_PHRASES,
    DETAIL_WORDS,
    GROUP_WORDS,
    HAVING_WORDS,
    MAX_PHRASE_WORDS,
    is_exact_word,
    is_thing_for,
    phrase_key,
    styled_category,
    words_of,
)

RELATIONS = frozenset({"over", "under", "above", "below"})
JOINERS = RELATIONS | {"and", "or", "with", "in", "not", "for"}
DESCRIBING = frozenset({"noun", "modifier", "other"})
_TABLES = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))
COUNTS: dict[str, int] = _TABLES["counts"]
AUDIENCE_OF = {words: name for name, phrases in _TABLES["audiences"].items() for words in phrases}
_ROLE_OF = {
    **{words: role for role, phrases in _TABLES["roles"].items() for words in phrases},
    **dict.fromkeys(_TABLES["fixed"], "other"),
    **dict.fromkeys(AUDIENCE_OF, "audience"),
    **dict.fromkeys(COUNTS, "count"),
    ",": "and",
}
# Alone, these rarely mean the attribute: a short dress need not have short sleeves.
_NEED_THEIR_NOUN = frozenset(
    {"short", "high", "round", "square", "oval", "boat", "crew", "floor", "hip", "knee", "fly", "classic"}
    | {"regular", "turtle", "illusion", "plant", "bone", "tent", "circle", "bell", "curved", "dress", "seam"}
)
_SPELLED_OUT = {
    r"\b(?:(?:is|are|was|were|do|does|did|has|have|should|would|must|ca|wo|ai)n'?t|cannot)\b": "not",
    r"'(?:m|d|ll|ve|re)\b": "",
    r"\bw/o\b|\bw/out\b|(?<=\s)-(?=[a-z])": "without ",
    r"\bw/": "with ",
    r"\b(?:3[/\u2044]4|three[- ]quarters?)(?:[- ]length)?": "three quarter ",
}
_PUNCTUATION = re.compile(r"[,;:&+!?()|]|\.(?:\s|$)|\s[-\u2013\u2014]\s")


@dataclass
class Phrase:
    text: str
    role: str = "other"
    categories: Sequence[str] = ()
    """Of a noun, what it may be. Of a modifier such as "hooded", the part that it asks for."""
    color: str | None = None
    attributes: Sequence[str] = ()
    """The attributes that it can mean, one of which is chosen once the garment is known."""
    exact: bool = True
    """Whether the ontology's name loses nothing of it."""
    denied: bool = False
    alternative: bool = False
    """Whether it follows "or"."""

    @property
    def is_garment(self) -> bool:
        return self.role == "noun" and self.categories[0] not in PARTS

    @property
    def is_pattern(self) -> bool:
        return any(ATTRIBUTES[name].facet == "pattern" for name in self.attributes)

    def make_word(self) -> None:
        """Leaves it to be matched with products' text and the embedding."""
        self.role, self.categories, self.color, self.attributes = "other", (), None, ()


def normalized(sentence: str) -> str:
    """The sentence in lower case with single spaces, and with contractions such as "isn't" spelled out."""
    text = re.sub("[\u2018\u2019`\u00b4]", "'", sentence)
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, replacement in _SPELLED_OUT.items():
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def phrases_of(sentence: str, own_categories: Mapping[str, str]) -> list[Phrase]:
    """`sentence` is normalised, and `own_categories` holds a user's categories by their keys."""
    words = [word for clause in _PUNCTUATION.split(sentence) for word in (",", *words_of(clause))][1:]
    phrases = list(_longest_phrases(words, own_categories))
    _resolve_compounds(phrases)
    _resolve_by_neighbours(phrases)
    return phrases


def _longest_phrases(words: list[str], own: Mapping[str, str]) -> Iterator[Phrase]:
    start, after_garment = 0, False
    while start < len(words):
        # "A jacket over shirt" holds no overshirt.
        relates = after_garment and "".join(words[start : start + 2]) in CATEGORY_WORDS
        longest = 1 if relates and words[start] in RELATIONS else MAX_PHRASE_WORDS
        for end in range(min(len(words), start + longest), start, -1):
            if phrase := _known(words[start:end], own):
                break
        else:
            spelled = _misspellings().get(words[start], words[start])
            phrase = _known([spelled], own) or Phrase(spelled)
        yield phrase
        start, after_garment = end, after_garment or phrase.is_garment


def _known(words: Sequence[str], own: Mapping[str, str]) -> Phrase | None:
    """Roles are looked up with their spaces, or "a t-shirt" would begin with "at"."""
    text, key = " ".join(words), "".join(words)
    if key in own:
        return Phrase(text, "noun", [own[key]])
    if text in _ROLE_OF:
        return Phrase(text, _ROLE_OF[text])
    if key in GROUP_WORDS:
        return Phrase(text, "noun", kinds_of(GROUP_WORDS[key]))
    exact = is_exact_word(key)
    attributes = () if key in _NEED_THEIR_NOUN or key in CATEGORIES else ATTRIBUTE_WORDS.get(key, ())
    if category := CATEGORY_WORDS.get(key) or styled_category(key, words):
        return Phrase(text, "noun", [category], attributes=attributes, exact=exact)
    if color := COLOR_WORDS.get(key.removeprefix("baby")):
        return Phrase(text, "modifier", color=color, exact=exact)
    if key in HAVING_WORDS:
        return Phrase(text, "modifier", [HAVING_WORDS[key]])
    if attributes:
        return Phrase(text, "modifier", attributes=attributes, exact=exact)
    if key.endswith("less") and (lacking := CATEGORY_WORDS.get(key[:-4])):
        return Phrase(text, "modifier", [lacking], denied=True)
    if len(words) > 1 and words[-1] in _TABLES["forms"]:
        return _known([*words[:-1], _TABLES["forms"][words[-1]]], own)
    return None


@cache
def _misspellings() -> dict[str, str]:
    """Common words with a letter left out, doubled or swapped, or, if they are long, with a wrong vowel."""
    found: dict[str, str] = {}
    for word in (*_TABLES["spellings"], *COLORS, *CATEGORIES, *(f"{name}s" for name in CATEGORIES)):
        for at in (
            range(1, len(word)) if len(word.removesuffix("s")) > 4 or word in _TABLES["spellings"] else ()
        ):
            head, letter, tail = word[:at], word[at], word[at + 1 :]
            vowels = "aeiou" if letter in "aeiou" and len(word) > 6 else ""
            for wrong in (tail, letter * 2 + tail, tail[:1] + letter + tail[1:], *(v + tail for v in vowels)):
                found.setdefault(head + wrong, word)
    return {
        wrong: word for wrong, word in found.items() if wrong not in {*_TABLES["words"], *_NEED_THEIR_NOUN}
    }


def _resolve_compounds(phrases: list[Phrase]) -> None:
    """Turns the nouns that only describe into modifiers: a sequin dress, a top handle bag, a tie waist."""
    after_garment = False
    for _, adjacent in groupby(phrases, lambda one: one.role not in {*JOINERS, "article"}):
        run = [Phrase(""), *adjacent, Phrase("")]
        last_garment = max((at for at, phrase in enumerate(run) if phrase.is_garment), default=0)
        for at, (before, phrase, after) in enumerate(zip(run, run[1:], run[2:], strict=False), 1):
            if phrase.role != "noun":
                continue
            if not phrase.is_garment:
                describes_part = after.role == "noun" and not after.is_garment
                if (at < last_garment and not (after_garment and after.color)) or describes_part:
                    phrase.role = "modifier"
                continue
            is_compound = phrase_key(before.text + phrase.text) in DETAIL_PHRASES
            is_detail = after.text in DETAIL_WORDS and after.text not in PARTS
            # A colour or pattern begins the next garment: "white shirt blue jeans".
            if (at < last_garment and not (after.color or after.is_pattern)) or (
                after_garment and (is_detail or (is_compound and not before.color))
            ):
                phrase.role, phrase.categories = "modifier", ()
                if is_compound:
                    before.make_word()
            elif is_thing_for(phrase.text.split()[-1], after.text):
                phrase.make_word()
                after.make_word()
            else:
                after_garment = True


def _resolve_by_neighbours(phrases: list[Phrase]) -> None:
    """Settles the words whose role depends on those around them."""
    garments = [at for at, phrase in enumerate(phrases) if phrase.is_garment]
    padded = [Phrase("", "and"), *phrases, Phrase("", "and")]
    for at, (before, phrase, after) in enumerate(zip(padded, phrases, padded[2:], strict=False)):
        is_counted = after.role in {"noun", "modifier", "filler"} and before.role != "other"
        is_between_garments = garments and garments[0] < at < garments[-1]
        if (phrase.role in RELATIONS and not is_between_garments) or (
            phrase.role == "count" and not is_counted
        ):
            phrase.role = "other"
        elif phrase.role in {"non", "free"}:
            denied = after if phrase.role == "non" else before
            phrase.role = "filler" if denied.role in DESCRIBING else "other"
            phrase.denied = denied.denied = denied.role in DESCRIBING
        elif phrase.role == "pattern" and before.role in DESCRIBING:
            phrase.role = "filler"
        elif phrase.role == "pattern":
            phrase.role, phrase.attributes, phrase.denied = "modifier", ["plain"], True
    # The commas of "red, green or blue" stand for "or".
    for at in reversed(range(len(phrases) - 3)):
        color, comma, other, joiner = phrases[at : at + 4]
        if color.color and comma.text == "," and other.color and joiner.role == "or":
            comma.role = "or"
