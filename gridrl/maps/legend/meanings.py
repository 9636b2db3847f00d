"""What a cell's text and fill mean together, and what to suggest for those that mean nothing yet."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gridrl.maps.legend.colours import families_of, rgb_of, roles_of
from gridrl.maps.legend.entries import FREE, START, UNKNOWN, WALL, Legend, cost_of, meaning_of, plain
from gridrl.maps.legend.refusal import Doubt, entry_for, series_of, sounds_like_floor
from gridrl.maps.source import quoted
from gridrl.maps.table import Content

_TINT_ROUNDING = 2  # programs differ by this much on a theme colour's code


class Meaning(NamedTuple):
    code: int
    cost: float = math.nan
    is_label: bool = False  # the text names the cell, and is no symbol


class Meanings(dict[Content, Meaning]):
    """The meaning of each content in a plan. `counts` says how many cells hold it, in the order that they appear."""

    def __init__(self, counts: dict[Content, int], legend: Legend) -> None:
        self.counts, self.legend = counts, legend
        fills = {content.fill for content in counts} - {""}
        self.fills = {fill: roles_of([rgb_of(fill) or ()], legend, _TINT_ROUNDING)[0] for fill in fills}
        # Gymnasium's lakes use F for ice, so F stands for "finish" only where G doesn't.
        self._has_g = "f" not in legend.given and any(plain(content.text) == "g" for content in counts)
        # A fill under every floor symbol is the floor's own colour.
        under_floor = {each.fill for each in counts if each.text and legend[each.text] == FREE}
        self._floor_fill = under_floor.pop() if len(under_floor) == 1 and Content() not in counts else None
        super().__init__({content: self._meaning(content) for content in counts})

    def _meaning(self, content: Content) -> Meaning:
        written, text_role = self._written(content.text)
        fill_role = self.fills.get(content.fill)
        if not content.fill:
            if "white" not in self.legend.given or (content.text and written.code != UNKNOWN):
                return written
            fill_role = self.legend.given["white"]
        elif fill_role is None and _family(content.fill) == "black" and written.code in (UNKNOWN, FREE):
            fill_role = None if text_role else "wall"
        if fill_role == "wall":  # whatever is written on a rack is its name, even G or V
            return Meaning(WALL, is_label=written.is_label or (written.code != WALL and content.text.isalpha()))
        if written.code == WALL and content.text:
            return written
        if fill_role is None:
            # A mark, an arrow or a name that the legend gives says what the cell is. A dot on a colour doesn't.
            is_named = text_role is not None and len(content.text) > 1
            is_clear = content.text and (written.code != FREE or is_named or content.fill == self._floor_fill)
            return written if is_clear else written._replace(code=UNKNOWN)
        if written.code == UNKNOWN or not content.text:
            return Meaning(meaning_of(fill_role), cost_of(fill_role), written.is_label)
        cost = float(np.fmax(cost_of(fill_role), written.cost))
        return Meaning(meaning_of(fill_role) | written.code, cost, written.is_label)

    def _written(self, text: str) -> tuple[Meaning, str | None]:
        """What the text alone means, and the role that the user's legend gives it."""
        code, role = self.legend[text], self.legend.given.get(plain(text))
        is_label = code == UNKNOWN or (self._has_g and plain(text) == "f")
        if is_label:
            pattern = self.legend.pattern_for(text)
            role = None if pattern is None else self.legend.given[pattern]
            code = UNKNOWN if role is None else meaning_of(role)
        return Meaning(code, cost_of(role), is_label), role if text else None

    def is_name(self, content: Content) -> bool:
        """Whether the text could name a place: a label, or a word that the legend spells out."""
        text = content.text
        is_word = len(text) > 1 and plain(text) in self.legend.given and any(map(str.isalpha, text))
        return not content.is_copy and (is_word or (self[content].is_label and any(map(str.isalnum, text))))

    def doubts(self, where: Callable[[Content], str], key: dict[str, str]) -> list[Doubt]:
        """The unknown contents, grouped by fill or by series of labels. `key` holds what the plan's key calls them."""
        groups: defaultdict[tuple[bool, str], list[Content]] = defaultdict(list)
        for content in (content for content, meaning in self.items() if meaning.code == UNKNOWN):
            groups[bool(content.fill), content.fill or series_of(content.text) or plain(content.text)].append(content)
        doubts = []
        for (is_fill, name), contents in groups.items():
            labels = list(dict.fromkeys(content.text for content in contents if self[content].is_label))
            called = key.get(name if is_fill else plain(labels[0]))
            entry, what = (name, f"the {_family(name)} fill {name}") if is_fill else _text(name, labels)
            doubt = Doubt(entry, what, where(contents[0]), sum(self.counts[content] for content in contents))
            doubt.details += [f"labelled {_span(labels)}"] if is_fill and labels else []
            doubt.details += [f"{quoted(called)} in the key"] if called else []
            if sounds_like_floor([called] if called else labels) or (is_fill and not called and self._is_marked(name)):
                doubt.role = "free"
            doubts.append(doubt)
        self._guess_conventions(doubts)
        return doubts

    def _is_marked(self, fill: str) -> bool:
        """Whether the fill lies under a start, a goal or an arrow, and under no label or wall."""
        meanings = [meaning for content, meaning in self.items() if content.fill == fill and content.text]
        return any(FREE < each.code < WALL for each in meanings) and not any(
            each.is_label or each.code == WALL for each in meanings
        )

    def _guess_conventions(self, doubts: list[Doubt]) -> None:
        by_entry = {doubt.entry: doubt for doubt in doubts}
        if by_entry.keys() == {"2", "3"} and by_entry["2"].count == by_entry["3"].count == 1:
            by_entry["2"].role, by_entry["3"].role = "start", "goal"
        has_floor = any(meaning.code < START for meaning in self.values())  # arrows too
        if doubts and not has_floor and all(doubt.role == "wall" for doubt in doubts):
            max(doubts, key=lambda doubt: (doubt.entry.lower() == "f", doubt.count)).role = "free"

    def assumed(self) -> dict[str, str]:
        return {fill: "wall" for fill, role in self.fills.items() if role is None and _family(fill) == "black"}


@functools.lru_cache(maxsize=1024)
def _family(fill: str) -> str:
    return str(families_of([rgb_of(fill) or ()])[0])


def _text(group: str, labels: list[str]) -> tuple[str, str]:
    if len(set(map(plain, labels))) > 1:
        return group, f"the unknown labels {_span(labels)}"
    label = plain(labels[0]) if labels[0][0].isdigit() else labels[0]
    return entry_for(label), f"the unknown symbol {quoted(labels[0])}"


def _span(labels: list[str]) -> str:
    return quoted(labels[0]) if len(labels) == 1 else f"{quoted(min(labels))} to {quoted(max(labels))}"
