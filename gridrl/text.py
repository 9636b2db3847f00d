"""Users' text, made safe to show, and help with its spelling."""

import difflib
from collections.abc import Iterable


def printable(text: object, keep: str = "") -> str:
    """With control characters written out, but for those in `keep`: they could drive a terminal, or spoil an SVG."""
    if (shown := str(text)).isprintable():
        return shown
    return "".join(each if each.isprintable() or each in keep else ascii(each)[1:-1] for each in shown)


def hint(wrong: object, known: Iterable[str]) -> str:
    """For an error message: the known name that is nearest, if any is near."""
    close = difflib.get_close_matches(str(wrong), list(known), 1)
    return f" (did you mean {close[0]!r}?)" if close else ""
