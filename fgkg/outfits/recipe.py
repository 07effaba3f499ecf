"""The choices and results of `train compat` and `eval compat`."""

from typing import Literal

from pydantic import BaseModel, Field

Modality = Literal["visual", "text", "multimodal"]
Negatives = Literal["same-type", "any-category"]
TagKind = Literal["color", "attribute", "part"]


class CompatRecipe(BaseModel, frozen=True, extra="forbid"):
    model: Literal["pairnet", "ngnn", "hypergraph"] = "pairnet"
    start: str | None = None
    """A trained model to go on from, which then settles the kind of model and its modality."""
    modality: Modality = "multimodal"
    negatives: Negatives = "same-type"
    match: tuple[str, ...] = ("category",)
    """The properties that a same-type negative shares with the item that it replaces."""
    other_photos: tuple[str, ...] = ()
    """Collections without outfits, whose kind of photo the model should score as it does the others."""
    validation: float = Field(0.1, gt=0, le=0.5)
    """The share of outfits held out, in a collection that has no `valid` ones."""
    epochs: int = Field(40, ge=1)
    """At most: training stops when the held-out outfits stop improving."""
    seed: int = Field(0, ge=0)


class CompatFigure(BaseModel):
    model: str
    questions: str
    negatives: str
    metric: str
    """`fitb` is accuracy at filling in a blank; `auc` is ROC AUC of real outfits against made-up ones."""
    value: float
    count: int
