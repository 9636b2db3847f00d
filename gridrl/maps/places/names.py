"""Finding a place by its name, however that is spelled."""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from gridrl.errors import MapError
from gridrl.maps.grids import Cell
from gridrl.maps.source import quoted

_PADDING = re.compile(r"[\W_]|(?<!\d)0+(?=\d)")  # "A1" and "a-01" most likely mean "A01"


class UnknownPlaceError(MapError, KeyError):
    __str__ = MapError.__str__  # a KeyError would quote its message


class Places(Mapping[str, Cell]):
    """Names to cells, read-only. A name is found in either case, and an unknown one gets the nearest names."""

    def __init__(self, cells: Mapping[str, Cell]) -> None:
        self._cells = dict(cells)
        self._folded = {_folded(name): name for name in cells}

    def spelling(self, name: Any, role: str = "name") -> str:
        """`name` as the map spells it."""
        if name in self._cells:
            return str(name)
        if (folded := _folded(str(name))) in self._folded:
            return self._folded[folded]
        if not self._cells:
            raise UnknownPlaceError(f"the {role} {quoted(name)} is not a cell, and this map names no places")
        nearest = difflib.get_close_matches(folded[:100], self._folded, cutoff=0.4)
        alike = [each for each in self._folded if unpadded(each) == unpadded(folded)]
        nearest = list(dict.fromkeys(alike + nearest))[:3]
        names = ", ".join(quoted(self._folded[each]) for each in nearest or list(self._folded)[:5])
        offer = "the nearest names are" if nearest else "its places include"
        raise UnknownPlaceError(f"the {role} {quoted(name)} is not a place on this map; {offer} {names}")

    def __getitem__(self, name: str) -> Cell:
        return self._cells[self.spelling(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _folded(name) in self._folded

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return repr(self._cells)


NO_PLACES = Places({})


def unpadded(name: str) -> str:
    return _PADDING.sub("", _folded(name))


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())  # macOS saves é as e and an accent
