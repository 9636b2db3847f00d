"""What each symbol, label and colour in a floor plan means."""

import functools
import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from gridrl.errors import MapError
from gridrl.maps.source import quoted

LegendLike = str | Mapping[Any, Any]

# A cell's meaning is one byte. The low four bits are its arrows, in the order of the actions.
FREE, ARROWS, START, GOAL, WALL, UNKNOWN = 0, 0b1111, 16, 32, 64, 255
ROLES = {"free": FREE, "wall": WALL, "start": START, "goal": GOAL, "up": 1, "right": 2, "down": 4, "left": 8}
ROLE_NAMES = f"{', '.join(ROLES)}, and costs such as cost3"
FEATURES = ("", "thin-border", "thick-border", "diagonal-border", "shape", "conditional", "ruling")  # beside text

_DEFAULT = {
    **dict.fromkeys(["", ".", "0"], FREE),
    **dict.fromkeys("#x@1", WALL),
    "s": START,
    **dict.fromkeys("gf", GOAL),
    **dict(zip("^>v<↑→↓←↕↔", (1, 2, 4, 8, 1, 2, 4, 8, 5, 10), strict=True)),
}
_WHOLE_DECIMAL = re.compile(r"([-+]?\d+)(?:[.,]0+|(?:[.,]0+)?e[-+]0+)")
_COST = re.compile(r"cost[ :]*([-+]?(?:\d*\.?\d+(?:e[-+]?\d+)?|nan|inf))")
WORD = re.compile(r"[^\W\d_]{2,}")


@functools.lru_cache(maxsize=2**16)  # a plan asks about each of its labels several times
def plain(symbol: str) -> str:
    """One spelling for each symbol: no case, no padding, no full-width forms, and 1 for 1.0."""
    symbol = " ".join(unicodedata.normalize("NFKC", symbol).split()).lower()
    whole = _WHOLE_DECIMAL.fullmatch(symbol)
    return whole[1] if whole else symbol


def meaning_of(role: str) -> int:
    return ROLES.get(role, FREE)  # any other role is a cost


def cost_of(role: str | None) -> float:
    """NaN for a role that is no cost."""
    return float(role[4:]) if role and role.startswith("cost") else math.nan


class Legend(dict[str, int]):
    """A symbol's text to its meaning: the default legend, with the user's entries laid over it.

    Attributes:
        given: the user's entries, from a plain symbol, pattern or colour to its role.
        typed: the same, to how the user spelled it.
    """

    def __init__(self, entries: LegendLike | None = None) -> None:
        self.given: dict[str, str] = {}
        self.typed: dict[str, str] = {}
        for role, name in _entries(entries):
            symbol = "" if plain(name) == "blank" else plain(name)
            if self.given.setdefault(symbol, role) != role:
                raise MapError(f"the legend gives {quoted(name)} two meanings")
            self.typed[symbol] = name.strip() or "blank"
        self.symbols = _DEFAULT | {symbol: meaning_of(role) for symbol, role in self.given.items()}
        # With only wall=0, leaving 1 as a wall too would be a guess, and most likely a wrong one.
        if self.symbols["0"] == self.symbols["1"] and not self.given.get("1", "").startswith("cost"):
            for digit in {"0", "1"} - self.given.keys():
                del self.symbols[digit]
        patterns = [symbol for symbol in self.given if len(symbol) > 1 and re.search(r"[*?]", symbol)]
        self.patterns = sorted(patterns, key=lambda pattern: -len(re.sub(r"[*?]|\[.*?\]", "", pattern)))

    def __missing__(self, text: str) -> int:
        symbol = plain(text)
        self[text] = self.symbols[symbol] if symbol in self.symbols else self._combination(symbol)
        return self[text]

    def meanings(self, cells: Iterable[str]) -> bytes:
        return bytes(map(self.__getitem__, cells))

    def pattern_for(self, text: str) -> str | None:
        """The pattern that matches a label, or of several the one that spells out the most."""
        label = plain(text)
        return next((pattern for pattern in self.patterns if fnmatchcase(label, pattern)), None)

    def claims(self, text: str) -> bool:
        """Whether the legend is about this text. `H*` is about H01, and not about the title "Hall 2"."""
        if self[text] != UNKNOWN:
            return True
        pattern = self.pattern_for(text)
        return pattern is not None and not WORD.search(plain(text)[len(re.split(r"[*?[]", pattern)[0]) :])

    def how_to_add(self, entries: Mapping[str, str]) -> str:
        """The option and the argument that pass this legend, with these symbols given these roles."""
        replaced = {"" if symbol == "blank" else plain(symbol) for symbol in entries}
        kept = {self.typed[symbol]: role for symbol, role in self.given.items() if symbol not in replaced}
        legend = ",".join(f"{role}={symbol}" for symbol, role in (kept | dict(entries)).items())
        return f"--legend {shlex.quote(legend)} (in Python, legend={legend!r})"

    def _combination(self, symbol: str) -> int:
        """Arrows and a mark may share a cell, as in `>v` or `S>`."""
        combined = 0
        for character in symbol:
            meaning = self.symbols.get(character, UNKNOWN)
            if not FREE < meaning < WALL or meaning & combined:
                return UNKNOWN
            combined |= meaning
        return combined


def _entries(legend: LegendLike | None) -> Iterator[tuple[str, str]]:
    if legend is None:
        return
    if isinstance(legend, str):
        legend = re.sub(r"^'(.*=.*)'$", r"\1", legend)  # Windows' command prompt passes the quotes on
        # Only a comma before the next role separates entries, so a comma can be a symbol too.
        pairs: Iterable[Any] = (entry.partition("=")[::2] for entry in re.split(r",(?=[^,=]+=)", legend))
    elif isinstance(legend, Mapping):
        pairs = legend.items()
    else:
        raise MapError(f"the legend must be a string or a mapping, not {quoted(legend)}")
    for name, symbols in pairs:
        role = _role(name)
        if role is None and (role := _role(symbols)):
            symbols = name
        if role is None:
            raise MapError(
                f"the legend has no role {quoted(name)}: write it like free=1,wall=0,cost3=yellow. "
                f"The roles are {ROLE_NAMES}"
            )
        if isinstance(legend, str) and (not symbols.strip() or re.search(r".,|,.|.=", symbols.strip())):
            raise MapError(
                f"each entry in the legend needs one symbol, not {quoted(symbols)}: repeat the role for "
                "several, as in wall=T,wall=O, and write blank for an empty cell"
            )
        for symbol in symbols if isinstance(symbols, list | tuple | set | frozenset) else [symbols]:
            yield role, str(symbol)


def _role(name: object) -> str | None:
    role = plain(str(name))
    if cost := _COST.fullmatch(role):
        if not 0 < float(cost[1]) < math.inf:
            raise MapError(f"each cost must be a finite number above 0, and the legend has {quoted(name)}")
        return f"cost{cost[1]}"
    return role if role in ROLES else None
