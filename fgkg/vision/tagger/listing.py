"""What a tagger writes, and how often each value was right on validation data."""

from pydantic import BaseModel

from fgkg.domain.ontology import label_of
from fgkg.vision.tagger.model import Tagger


class PredictedAttribute(BaseModel):
    name: str
    label: str
    facet: str
    precision: float | None = None
    """On product shots. None for a tag that was learnt from a few examples."""
    count: int | None = None
    worn_precision: float | None = None
    """None if it is written on product shots alone."""
    worn_count: int | None = None


def predicted_attributes(tagger: Tagger) -> list[PredictedAttribute]:
    """A value that several questions write has the precision of them all together."""
    found: dict[str, PredictedAttribute] = {}
    for prefix, heads in (("", tagger.heads), ("worn_", tagger.worn_heads)):
        written = {name: head.facet for head in heads.values() if head.facet for name in head.thresholds}
        for name, facet in written.items():
            row = found.setdefault(name, PredictedAttribute(name=name, label=label_of(name), facet=facet))
            if checks := [head.checks[name] for head in heads.values() if head.facet and name in head.checks]:
                count = sum(cases for _, cases in checks)
                setattr(
                    row, f"{prefix}precision", round(sum(share * cases for share, cases in checks) / count, 2)
                )
                setattr(row, f"{prefix}count", count)
    return sorted(found.values(), key=lambda row: (row.facet, row.name))
