"""Writing files so that a failure never costs the file that was there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridrl.errors import GridrlError

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath) -> None:
    """Refuse a destination that can't be written, so that long work isn't done for nothing."""
    target = Path(path).resolve()
    if target.is_dir():
        raise GridrlError(f"can't write {path}: it is a folder")
    if not target.parent.is_dir():
        raise GridrlError(f"can't write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise GridrlError(f"can't write {path}: it is not a regular file")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise GridrlError(f"can't write {path}: permission denied")


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a draft path to write to, with the same suffix. It takes `path`'s place only once it is whole."""
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".gridrl-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
