"""Whom a product is for."""

from collections.abc import Iterable

from fgkg.domain.catalogue import AgeGroup, Audience, Gender
from fgkg.domain.synonyms import words_of

_WOMEN = {"women", "womens", "woman", "womenswear", "ladies", "ladieswear", "damen", "femme", "mujer"}
_MEN = {"men", "mens", "man", "menswear", "gents", "herren", "homme", "hombre"}
_CHILDREN = {
    "kids",
    "kidswear",
    "children",
    "childrens",
    "childrenswear",
    "girls",
    "boys",
    "toddler",
    "newborn",
}
# A column for the gender or the age may also hold words that would mislead in a category: "Boy shorts".
_FEMALE = _WOMEN | {"female", "f", "w", "girl", "girls"}
_MALE = _MEN | {"male", "m", "boy", "boys"}
_AGE_GROUPS: dict[AgeGroup, set[str]] = {
    "adult": {"adult", "adults"},
    "newborn": {"newborn"},
    "toddler": {"toddler", "toddlers"},
    "kids": _CHILDREN | {"kid", "child", "girl", "boy", "junior", "youth"},
    "infant": {"infant", "infants", "baby", "babies"},
}
_AUDIENCES: dict[Gender | None, Audience] = {"female": "women", "male": "men", "unisex": "unisex"}


def _gender(words: set[str], female: set[str], male: set[str]) -> Gender | None:
    if "unisex" in words or (words & female and words & male):
        return "unisex"
    return "female" if words & female else "male" if words & male else None


def parse_gender_and_age(text: str) -> tuple[Gender | None, AgeGroup | None]:
    """In Google's words. Both are read from one text, as a gender of "Girls" also says the age."""
    words = set(words_of(text))
    return _gender(words, _FEMALE, _MALE), next(
        (age for age, own in _AGE_GROUPS.items() if words & own), None
    )


def audience_of(gender: Gender | None, age_group: AgeGroup | None) -> Audience | None:
    return "children" if age_group not in (None, "adult") else _AUDIENCES.get(gender)


def audience_in(labels: Iterable[str]) -> Audience | None:
    """The audience that category labels name, as "Men > Shirts" and "Women's dresses" do."""
    words = set(words_of(" ".join(labels)))
    return "children" if words & _CHILDREN else _AUDIENCES.get(_gender(words, _WOMEN, _MEN))
