"""What each symbol in a floor plan means."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gridrl.errors import MapError
from gridrl.maps.source import quoted

LegendLike = str | Mapping[Any, Any]

# A cell's meaning is one byte. The low four bits are its arrows, in the order of the actions.
FREE, ARROWS, START, GOAL, WALL, BLANK, UNKNOWN = 0, 0b1111, 16, 32, 64, 128, 255
ROLES = {"free": FREE, "wall": WALL, "start": START, "goal": GOAL, "up": 1, "right": 2, "down": 4, "left": 8}

_DEFAULT = {
    **dict.fromkeys(".0", FREE),
    **dict.fromkeys("#x@1", WALL),
    "s": START,
    **dict.fromkeys("gf", GOAL),
    **dict(zip("^>v<↑→↓←↕↔", (1, 2, 4, 8, 1, 2, 4, 8, 5, 10), strict=True)),
    "": BLANK,
}
_WHOLE_DECIMAL = re.compile(r"([-+]?\d+)(?:[.,]0+|(?:[.,]0+)?e[-+]0+)")


def plain(symbol: str) -> str:
    """One spelling for each symbol: no case, no padding, and 1 for 1.0."""
    symbol = symbol.strip().lower()
    whole = _WHOLE_DECIMAL.fullmatch(symbol)
    return whole[1] if whole else symbol


class Legend(dict[str, int]):
    """A cell's text to its meaning: the default legend, with the user's entries laid over it."""

    def __init__(self, entries: LegendLike | None = None) -> None:
        self.given: dict[str, int] = {}
        for role, name in _entries(entries):
            symbol = "" if plain(name) == "blank" else plain(name)
            if self.given.setdefault(symbol, ROLES[role]) != ROLES[role]:
                raise MapError(f"the legend gives {quoted(name)} two meanings")
        self.symbols = _DEFAULT | self.given
        if self.symbols[""] == FREE:
            self.symbols[""] = BLANK
        elif self.symbols[""] != BLANK:
            self.symbols[""] |= BLANK
        # With only wall=0, leaving 1 as a wall too would be a guess, and most likely a wrong one.
        if self.symbols["0"] == self.symbols["1"]:
            for digit in {"0", "1"} - self.given.keys():
                del self.symbols[digit]

    def __missing__(self, text: str) -> int:
        symbol = plain(text)
        self[text] = self.symbols[symbol] if symbol in self.symbols else self._combination(symbol)
        return self[text]

    def meanings(self, cells: Iterable[str]) -> bytes:
        return bytes(map(self.__getitem__, cells))

    def _combination(self, symbol: str) -> int:
        """Arrows and marks may share a cell, as in `>v` or `S>`."""
        combined = 0
        for character in symbol:
            meaning = self.symbols.get(character, UNKNOWN)
            if not FREE < meaning < WALL or meaning & combined:
                return UNKNOWN
            combined |= meaning
        return combined


def how_to_give(legend: str) -> str:
    """The option and the argument that pass this legend."""
    option = legend if re.fullmatch(r"[\w=,.@+-]+", legend, re.ASCII) else repr(legend)
    return f"--legend {option} (in Python, legend={legend!r})"


def _entries(legend: LegendLike | None) -> Iterator[tuple[str, str]]:
    if legend is None:
        return
    if isinstance(legend, str):
        # Only a comma before the next role separates entries, so a comma can be a symbol too.
        pairs: Iterable[Any] = (entry.partition("=")[::2] for entry in re.split(r",(?=\s*\w+\s*=)", legend))
    elif isinstance(legend, Mapping):
        pairs = legend.items()
    else:
        raise MapError(f"the legend must be a string or a mapping, not {quoted(legend)}")
    for role, symbols in pairs:
        if plain(str(role)) not in ROLES:
            role, symbols = (symbols, role) if plain(str(symbols)) in ROLES else (role, symbols)
        if plain(str(role)) not in ROLES:
            raise MapError(
                f"the legend has no role {quoted(role)}: write it like free=1,wall=0,start=2,goal=3, "
                f"with roles from {', '.join(ROLES)}"
            )
        if isinstance(legend, str) and (not symbols.strip() or re.search(r".,|,.|.=", symbols.strip())):
            raise MapError(
                f"each entry in the legend needs one symbol, not {quoted(symbols)}: repeat the role for "
                "several, as in wall=T,wall=O, and write blank for an empty cell"
            )
        for symbol in symbols if isinstance(symbols, list | tuple | set | frozenset) else [symbols]:
            yield plain(str(role)), str(symbol)
