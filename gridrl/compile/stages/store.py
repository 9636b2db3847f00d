"""Compiled stages and kernels on disk: a file for each, named by a digest of all that it depends on.

There is no index to spoil. A file that is missing or damaged, or a folder that can't be written, costs only time.
"""

import functools
import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

import numba

MOST_BYTES = 2**27

_room: dict[Path, int] = {}  # as far as this process knows, since looking through thousands of files is slow


def read(key: str) -> bytes | None:
    if (folder := _folder()) is None:
        return None
    try:
        contents = (folder / key).read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(folder / key)  # the files that were used last are kept longest
    return contents[32:] if contents[:32] == _checksum(key, contents[32:]) else None


def write(key: str, contents: bytes) -> None:
    if (folder := _folder()) is None:
        return
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / uuid.uuid4().hex
        draft.write_bytes(_checksum(key, contents) + contents)
        draft.replace(folder / key)
        _room[folder] = _room.get(folder, 0) - len(contents)
        if _room[folder] < 0:
            _room[folder] = _prune(folder)


def _prune(folder: Path) -> int:
    """Returns the room that is left."""
    room = MOST_BYTES
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        room -= entry.stat().st_size
        if room < 0:
            os.remove(entry)
    return room


def _checksum(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


@functools.cache
def _folder() -> Path | None:
    """Within Numba's own cache, wherever it finds room for that."""
    if numba.config.DISABLE_JIT:
        return None
    try:
        return Path(numba.njit(lambda: None, cache=True).stats.cache_path, "stages")
    except RuntimeError:
        return None
