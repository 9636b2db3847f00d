"""One error for everything in a plan that the legend doesn't explain, with a legend that is ready to paste.

The roles in that legend are guesses for the user to check. Nothing here is ever applied unasked.
"""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gridrl.maps.legend.entries import ROLE_NAMES, Legend
from gridrl.maps.source import counted

_FLOOR_WORDS = re.compile(
    r"(?<![a-z])(?:dock|door|gate|aisle|floor|road|lane|walkway|path|corridor|free|open|empty|false|"
    r"start|goal|entry|entrance|exit)s?(?![a-z])",
    re.IGNORECASE,
)
_WALL_WORDS = re.compile(r"wall|rack|shel[fv]|block|closed|\bno\b", re.IGNORECASE)
_MOST_LISTED = 40


@dataclass
class Doubt:
    """Something drawn that has no meaning yet."""

    entry: str  # how a legend names it
    what: str
    where: str
    count: int
    role: str = "wall"
    details: list[str] = field(default_factory=list)
    unit: str = "cell"

    def __str__(self) -> str:
        extent = f"{counted(self.count, self.unit)} from {self.where}" if self.count > 1 else f"at {self.where}"
        return f"{self.what} ({', '.join([extent, *self.details])})"


def sounds_like_floor(texts: Iterable[str]) -> bool:
    votes = [bool(_FLOOR_WORDS.search(text)) and not _WALL_WORDS.search(text) for text in texts]
    return bool(votes) and all(votes)


def entry_for(label: str) -> str:
    """The label itself or, if a legend can't spell it, a pattern that matches it."""
    awkward = [not each.isprintable() or each in ",=" for each in label]
    if label in (",", "=") or not (any(awkward) or len(label) > 40 or label.lower() == "blank"):
        return label
    return "".join("?" if odd else glob.escape(each) for each, odd in zip(label[:30], awkward, strict=False)) + "*"


def series_of(label: str) -> str | None:
    """The pattern for the labels that differ from this one only from its number on: A* for A01."""
    if not (numbered := re.match(r"([^\W\d]{0,20}[- .]?)\d", label)) or len(label) < 2:
        return None
    return f"{numbered[1].upper()}*" if numbered[1].strip("- .") else f"{numbered[1]}[0-9]*"


def refusal(doubts: list[Doubt], legend: Legend, assumed: dict[str, str] | None = None) -> str:
    """`assumed` are entries that hold by default, spelled out to make the legend whole."""
    listed = "; ".join(map(str, doubts[:_MOST_LISTED]))
    entries = {doubt.entry: doubt.role for doubt in sorted(doubts, key=lambda doubt: doubt.role != "wall")}
    if len(doubts) > _MOST_LISTED:
        listed += f"; and {len(doubts) - _MOST_LISTED:,} more"
        rest = {doubt.entry for doubt in doubts[_MOST_LISTED:] if doubt.role == "wall" and "unknown" in doubt.what}
        entries = {entry: role for entry, role in entries.items() if entry not in rest} | (
            {"?*": "wall"} if rest else {}
        )
    return (
        f"the legend doesn't say what {'these mean' if doubts[1:] else 'this means'}: {listed}. "
        f"Check the guessed roles, then use {legend.how_to_add((assumed or {}) | entries)}. The roles are {ROLE_NAMES}"
    )
