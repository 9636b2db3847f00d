"""The ids of the package rware."""

import itertools
from collections.abc import Iterator

from gridrl.worlds.entry import Entry

_BLOCKS = {"tiny": (1, 3), "small": (2, 3), "medium": (2, 5), "large": (3, 5)}
_REQUESTS = {"-easy": 2, "": 1, "-hard": 0.5}  # for each robot


def entries() -> Iterator[tuple[str, Entry]]:
    for size, difficulty, robots in itertools.product(_BLOCKS, _REQUESTS, range(1, 20)):
        rows, columns = _BLOCKS[size]
        shelves = 16 * (rows * columns - 1)  # rware asks for more in three ids, which it then can't reset
        requests = min(int(robots * _REQUESTS[difficulty]), shelves)
        arguments = {"shelf_rows": rows, "shelf_columns": columns, "n_agents": robots, "request_queue_size": requests}
        entry = Entry("Rware", ported=False, arguments=arguments, by_agent=True)
        yield f"rware-{size}-{robots}ag{difficulty}-v2", entry
