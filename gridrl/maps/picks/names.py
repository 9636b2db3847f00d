"""Telling a map's places from the other text in a pick list."""

import difflib
import functools
import re

from gridrl.maps.places.names import Places, unpadded

_BETWEEN_PLACES = (r"[,;|]", r"[/+&>]|\band\b", r"\s")  # tried in turn, since a name may hold the later ones
_WRAPPING = " []()'\""


class PlaceNames:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._unpadded = {unpadded(name) for name in places} - {""}
        self._shapes = {_shape(name) for name in places}
        self._words = [name.casefold() for name in places if not has_digit(name)]
        self.holds = functools.cache(self._holds)

    def split(self, field: str, level: int = 0) -> list[str]:
        """The places in a cell. Text that is no place stays whole, for the error to quote."""
        if field in self._places or level == len(_BETWEEN_PLACES):
            return [field]
        if (whole := without_point(field)) in self._places:
            return [whole]
        pieces = [piece.strip() for piece in re.split(_BETWEEN_PLACES[level], field)]
        pieces = [piece if piece in self._places else piece.strip(_WRAPPING) for piece in pieces]
        parts = [part for piece in pieces if piece for part in self.split(piece, level + 1)]
        return parts if any(map(self._is_meant, parts)) else [field]

    def _holds(self, field: str) -> bool:
        """Whether at least half of the cell is places. A sentence that mentions one is not."""
        parts = self.split(field[:10_000])
        return 2 * sum(map(self._is_meant, parts)) >= len(parts)

    def _is_meant(self, text: str) -> bool:
        """A2 counts where the map has A02, so that it gets an error and its column isn't passed over."""
        return text in self._places or unpadded(text) in self._unpadded

    def is_shaped_like_one(self, text: str) -> bool:
        return _shape(text) in self._shapes

    def may_be_misspelt(self, text: str) -> bool:
        """Whether it is more likely a wrong name than a heading."""
        text = text[:100]
        if has_digit(text):
            names = (name.casefold() for name in self._places)
            shaped = self.is_shaped_like_one(text) or self.is_shaped_like_one(text.upper())
            return shaped or bool(difflib.get_close_matches(text.casefold(), names, 1, cutoff=0.6))
        return bool(difflib.get_close_matches(text.casefold(), self._words, 1, cutoff=0.8))


def without_point(text: str) -> str:
    """pandas writes 501 as 501.0 in a column that has an empty cell."""
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _shape(name: str) -> str:
    """A01 and BC7 have the shape A0, and Dock the shape Aa."""
    kinds = "".join("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in name)
    return re.sub(r"(.)\1+", r"\1", kinds)
