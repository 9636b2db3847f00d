"""Finding a place by its name, however that is spelled."""

import difflib
import re
import unicodedata
from collections.abc import ItemsView, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from gridrl.errors import MapError
from gridrl.maps.grids import Cell
from gridrl.maps.source import quoted

_PADDING = re.compile(r"[\W_]|(?<!\d)0+(?=\d)")  # "A1" and "a-01" most likely mean "A01"
_LOOKALIKES = str.maketrans("oil", "011")


class UnknownPlaceError(MapError, KeyError):
    __str__ = MapError.__str__  # a KeyError would quote its message


class Places(Mapping[str, Cell]):
    """Names to cells, read-only. A name is found in either case, and an unknown one gets the nearest names.

    The `faceless` names are those of racks that touch no floor. They are no keys, and their error says why.
    """

    def __init__(self, cells: Mapping[str, Cell], faceless: Iterable[str] = ()) -> None:
        self._cells, self.faceless = dict(cells.items()), tuple(faceless)

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {_folded(name): name for name in self._cells}

    def spelling(self, name: Any, role: str = "name") -> str:
        """`name` as the map spells it."""
        if name in self._cells:
            return str(name)
        if (folded := _folded(str(name))) in self._folded:
            return self._folded[folded]
        for rack in (rack for rack in self.faceless if _folded(rack) == folded):
            raise UnknownPlaceError(
                f"the {role} {quoted(rack)} is a rack with no side open to the floor, so it is unclear where it is "
                f"picked from. {how_to_mark_face(rack)}. With gridrl.Layout, give the floor cell in places"
            )
        if not self._cells:
            raise UnknownPlaceError(f"the {role} {quoted(name)} is not a cell, and this map names no places")
        nearest = nearest_names(folded, self._cells)
        names = ", ".join(map(quoted, nearest or list(self._cells)[:5]))
        offer = "the nearest names are" if nearest else "its places include"
        raise UnknownPlaceError(f"the {role} {quoted(name)} is not a place on this map; {offer} {names}")

    def __getitem__(self, name: str) -> Cell:
        return self._cells[self.spelling(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._cells or _folded(name) in self._folded)

    def items(self) -> ItemsView[str, Cell]:
        return self._cells.items()  # which spares looking each name up

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return repr(self._cells)


NO_PLACES = Places({})


def nearest_names(wrong: str, names: Iterable[str]) -> list[str]:
    """Up to three, the likeliest first."""
    spellings, wrong = {_folded(name): name for name in names}, _folded(wrong[:100])
    meant = unpadded(wrong.translate(_LOOKALIKES))
    alike = [each for each in spellings if unpadded(each.translate(_LOOKALIKES)) == meant]
    nearest = dict.fromkeys(alike + difflib.get_close_matches(wrong, spellings, cutoff=0.4))
    return [spellings[each] for each in nearest][:3]


def how_to_mark_face(rack: str) -> str:
    examples = ", ".join(quoted(f"{rack} {arrow}") for arrow in "^>v<")
    return (
        f"To mark a rack's face in the plan, follow its name with an arrow that points at its aisle: one of {examples}"
    )


def unpadded(name: str) -> str:
    return _PADDING.sub("", _folded(name))


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())  # macOS saves é as e and an accent
