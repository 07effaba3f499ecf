"""Query graphs from JSON."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fgkg.domain.errors import InputError
from fgkg.domain.query_graph import QueryGraph
from fgkg.sources.text import first_complaint, read_json


def as_query_graph(given: QueryGraph | Mapping[str, Any] | str | os.PathLike[str]) -> QueryGraph:
    """From the record itself, decoded JSON, or a file's path."""
    place, content = (
        ("query graph", given) if isinstance(given, QueryGraph | Mapping) else (given, read_json(Path(given)))
    )
    try:
        return QueryGraph.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{place}: {first_complaint(error)}") from error
