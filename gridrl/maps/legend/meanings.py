"""What a cell's text and fill mean together, and what to suggest for those that mean nothing yet."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gridrl.maps.legend.colours import families_of, rgb_of, roles_of
from gridrl.maps.legend.entries import FREE, START, UNKNOWN, WALL, Legend, cost_of, meaning_of, plain
from gridrl.maps.legend.idle import refuse_idle
from gridrl.maps.legend.refusal import Doubt, entry_for, series_of, sounds_like_floor
from gridrl.maps.source import quoted
from gridrl.maps.table import Content

_TINT_ROUNDING = 2  # programs differ by this much on a theme colour's code
_FACE = re.compile(r"([^<>]*[^\W_]) ?((?<= )v|[\^><↑→↓←])")  # such as "A01 v" or "A01>"


class Meaning(NamedTuple):
    code: int
    cost: float = math.nan
    is_label: bool = False  # the text names the cell, and is no symbol
    face: int | None = None  # on a rack, the side that an arrow after its name points at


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
        # A fill under every cell that holds one of the user's symbols only colours that symbol.
        self._fills_of: defaultdict[str, set[str]] = defaultdict(set)
        for content in counts:
            self._fills_of[plain(content.text)].add(content.fill)
        super().__init__({content: self._with_face(content) for content in counts})

    def _with_face(self, content: Content) -> Meaning:
        if (marked := _FACE.fullmatch(content.text)) and self.legend[content.text] == UNKNOWN:
            meaning = self._meaning(content._replace(text=marked[1]))
            if meaning.code in (WALL, UNKNOWN):
                return meaning._replace(is_label=True, face="^>v<↑→↓←".index(marked[2]) % 4)
        return self._meaning(content)

    def name_of(self, content: Content) -> str:
        """The text, without an arrow that marks a rack's face."""
        return content.text if self[content].face is None else content.text[:-1].rstrip()

    def role_of(self, content: Content) -> str | None:
        """The role that the user's legend gives the text."""
        return self._written(self.name_of(content))[1]

    def rack_fills(self) -> list[str]:
        return [fill for fill in self.fills if _family(fill) != "black"]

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
            is_named = text_role is not None and (
                len(content.text) > 1 or text_role != "free" or len(self._fills_of[plain(content.text)]) == 1
            )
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
        if content.is_copy:
            return False
        text = self.name_of(content)
        if self[content].is_label:
            return any(map(str.isalnum, text))
        return len(text) > 1 and plain(text) in self.legend.given and any(map(str.isalpha, text))

    def doubts(self, where: Callable[[Content], str], key: dict[str, str]) -> list[Doubt]:
        """The unknown contents, grouped by fill or by series of labels. `key` holds what the plan's key calls them."""
        if all(meaning.code != UNKNOWN for meaning in self.values()):
            return []
        groups: defaultdict[tuple[bool, str], list[Content]] = defaultdict(list)
        # A guess never overrides the user's legend: not by a pattern that fits its labels too, nor by their fill.
        opened = self._opened()
        opened_fills = {each.fill for each in opened}
        taken = {series_of(each.text) for each in opened if plain(each.text) not in self.legend.given}
        for content in (content for content, meaning in self.items() if meaning.code == UNKNOWN):
            name = self.name_of(content)
            series = None if series_of(name) in taken else series_of(name)
            fill = "" if content.fill in opened_fills and self._written(name)[0].code == UNKNOWN else content.fill
            groups[bool(fill), fill or series or plain(name)].append(content)
        doubts = []
        for (is_fill, name), contents in groups.items():
            labels = list(dict.fromkeys(self.name_of(content) for content in contents if self[content].is_label))
            called = key.get(name if is_fill else plain(labels[0]))
            entry, what = (name, f"the {_family(name)} fill {name}") if is_fill else _text(name, labels)
            doubt = Doubt(entry, what, where(contents[0]), sum(self.counts[content] for content in contents))
            doubt.details += [f"labelled {_span(labels)}"] if is_fill and labels else []
            doubt.details += [f"{quoted(called)} in the key"] if called else []
            if sounds_like_floor([called] if called else labels) or (is_fill and not called and self._is_marked(name)):
                doubt.role = "free"
            if is_fill and name in opened_fills:
                doubt.role = "free"
            doubts.append(doubt)
        self._guess_conventions(doubts)
        return doubts

    def _opened(self) -> list[Content]:
        """Those whose text the user's legend says is no wall."""
        return [content for content in self if self.role_of(content) not in (None, "wall")]

    def refuse_idle_entries(self, contents: Iterable[Content], is_sheet: bool) -> None:
        """`contents` are the whole file's, since an entry may be for a part that a range leaves out."""
        texts = {each.text for each in contents} | {self.name_of(each) for each in self}
        fills = [rgb_of(fill) or () for fill in sorted({each.fill for each in contents} - {""})]
        unnamed = [fill for fill, role in self.fills.items() if role is None and _family(fill) != "black"]
        refuse_idle(self.legend, texts, fills if is_sheet else None, _TINT_ROUNDING, has_unnamed_colour=bool(unnamed))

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
        blacks = [fill for fill, role in self.fills.items() if role is None and _family(fill) == "black"]
        return {fill: "wall" for fill in blacks if not any(each.fill == fill for each in self._opened())}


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
