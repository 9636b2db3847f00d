"""One line of the catalogue."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Entry(NamedTuple):
    world: str  # the class's name
    short_name: str | None = None
    limit: int | None = None
    threshold: float | None = None
    ported: bool = True  # Gymnasium has the same id, with the same limit, threshold and arguments
    arguments: Mapping[str, Any] = {}
    by_agent: bool = False  # `gymnasium.make` gives tuples with an entry for each agent, as the package rware does
