"""Text art, and tables separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections.abc import Sequence

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.legend.entries import FREE, GOAL, START, UNKNOWN, WALL, Legend, plain
from gridrl.maps.read.margins import UNDERLINE, are_series, has_word
from gridrl.maps.read.plan import read_table
from gridrl.maps.source import split_lines
from gridrl.maps.table import Box, Table, check_area

_SEPARATORS = "\t;,|"  # the comma follows the two that are used where it is the decimal mark
_SPACES = (
    "the spaces could be floor or could separate the cells. If they are floor, use {}; "
    "otherwise remove them or put commas between the cells"
)


def parse_text(text: str, legend: Legend, box: Box | None) -> Layout:
    lines = split_lines(text)
    chosen = lines if box is None else lines[box.top : box.bottom]
    if separator := _separator(chosen, legend):
        check_area(len(lines), max(line.count(separator) for line in lines) + 1)
        table = Table.of(_split(lines, separator))
        table.is_delimited = True
    else:
        check_area(len(lines), max(line.count(" ") + 1 if " " in line else len(line) for line in map(str.strip, lines)))
        table = Table.of(_unseparated(lines, legend, box))
    if box is None:
        _refuse_double_spacing(lines)
    return read_table(table, legend, box, [])


def _unseparated(lines: list[str], legend: Legend, box: Box | None) -> list[Sequence[str]]:
    """Each line's characters, or its words if spaces part the cells. A title or a line of a key is one cell."""
    grid = _between_prose(lines, legend) if box is None else range(box.top, box.bottom)
    drawn = lines[grid.start : grid.stop]
    has_spaces = [" " in line.strip() for line in drawn]
    # Spaces in only a few lines belong to a header, or to a key at the side.
    is_spaced = not 0 < 2 * sum(has_spaces) < sum(map(bool, drawn)) and _is_words(drawn, legend)
    if is_spaced:
        runs = {word for line in drawn for word in line.split() if not word.isdigit()}
        if any(not legend.claims(run) and UNKNOWN not in legend.meanings(run) for run in runs):
            if box is None:
                raise MapError(_SPACES.format(_spaces_as_floor(legend)))
            is_spaced = False
    return [(line.split() if is_spaced else line) if index in grid else [line] for index, line in enumerate(lines)]


def _spaces_as_floor(legend: Legend) -> str:
    return legend.how_to_add({"blank": "free"})


def _is_prose(line: str, legend: Legend) -> bool:
    """Whether a line of text is words, and not a row of the grid with labels or a stray symbol in it."""
    letters = re.sub(r'[\s,;|"]|\d+ ?x ?\d+', "", line[:400])  # a size such as 10x10 is no sign of cells
    words = re.split(r"[\s,;|]+", line[:400].strip())
    return (
        2 * legend.meanings(letters).count(UNKNOWN) > len(letters)
        and any(has_word(word, legend) and not legend.claims(word) for word in words)
        and not are_series([word for word in words if re.search(r"\d", word)])
    )


def _between_prose(lines: list[str], legend: Legend) -> range:
    """The lines below any title, and above any words that follow a blank line."""
    first = 0
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        is_racks = line.isupper() and " " not in line and len(line) == len(below) and not UNDERLINE.fullmatch(below)
        is_underline = first > 0 and legend[line[:1]] == UNKNOWN and UNDERLINE.fullmatch(line.strip())
        if line.strip() and not is_underline and (is_racks or not _is_prose(line, legend)):
            break
        first += 1
    end = len(lines)
    for index in range(len(lines) - 1, first, -1):
        if not lines[index].strip():
            end = index
        elif not (
            _is_prose(lines[index], legend) or re.fullmatch(r"\s*\S\s*[=:]?\s[^\W\d_]{3}[\w ]*", lines[index][:400])
        ):
            break
    return range(first % len(lines), end)


def _separator(lines: list[str], legend: Legend) -> str | None:
    # The sniffer wants every line alike, which titles and ragged rows are not, so it gets one full row.
    filled = [line for line in map(str.strip, lines) if line] or [""]
    sampled = filled[:: 1 + len(filled) // 200]
    plausible = [line for line in sampled if not _is_prose(line, legend)] or sampled
    sample = max(plausible[len(plausible) // 2 :], key=len)[:1000]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(sample, "".join(set(_SEPARATORS) - legend.given.keys())).delimiter
    except csv.Error:
        return None


def _split(lines: list[str], separator: str) -> list[list[str]]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return list(reader)
    except csv.Error as error:
        raise MapError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def _is_words(lines: list[str], legend: Legend) -> bool:
    """Whether the cells are words with spaces between, and not single characters."""
    if "" in legend.given:
        return False
    words: set[str] = set()
    counts = set()
    for line in filter(None, map(str.split, lines)):
        words.update(line)
        counts.add(len(line))
    if counts == {1}:  # a column of 0.0 and 1.0, or of the legend's own words
        return any(len(word) > 1 for word in words) and {*map(plain, words)} <= legend.symbols.keys()
    meanings = {legend[word] for word in words}
    if FREE in meanings or any(FREE in legend.meanings(word) for word in words):
        return True  # the floor has a symbol, so spaces are not it
    if len(counts) > 1 or any(
        legend[word] == UNKNOWN and not re.fullmatch(r".|[\d.]+|[^\W\d]+-?\d[-\w]*", word) for word in words
    ):
        return False
    if meanings <= {WALL, START, GOAL}:
        raise MapError(_SPACES.format(_spaces_as_floor(legend)))
    return True


def _refuse_double_spacing(lines: list[str]) -> None:
    first = next(index for index, line in enumerate(lines) if line)
    if len(lines) - first > 3 and not any(lines[first + 1 :: 2]):
        raise MapError(
            f"every second line is empty, from line {first + 2}, which could be double spacing or rows "
            "of floor. Remove the empty lines, or write out their cells"
        )
