"""Writing files so that a failure never costs the file that was there."""

import os
import re
import secrets
import shutil
import signal
import socket
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gridrl.errors import GridrlError

FilePath = str | os.PathLike[str]

_DRAFT = re.compile(r"\.gridrl-(?:(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{12}(\.[^.]*)?")
_SECONDS_UNTIL_ABANDONED = 24 * 3600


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
    """Give a draft path to write to, with the same suffix. It takes `path`'s place only once it is whole.

    An `OSError`, such as a full disk's, is raised again under the name of `path`.
    """
    check_writable(path)
    target = Path(path).resolve()
    _remove_abandoned_drafts(target.parent)
    draft = target.with_name(f".gridrl-{_machine()}-{os.getpid()}-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A killed process can't remove its own. Whether one on another machine is alive shows only in the draft's age."""
    import psutil

    for draft in folder.glob(".gridrl-*"):
        if named := _DRAFT.fullmatch(draft.name):
            with suppress(OSError):  # it has just been finished, or it is another user's
                killed = named["machine"] == _machine() and not psutil.pid_exists(int(named["process"]))
                if killed or draft.stat().st_mtime < time.time() - _SECONDS_UNTIL_ABANDONED:
                    draft.unlink()


def _machine() -> str:
    """Containers may share a host's name, and each numbers its processes in a namespace of its own."""
    namespace = Path("/proc/self/ns/pid").resolve().name
    return f"{zlib.crc32(os.fsencode(socket.gethostname() + namespace)):08x}"


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is over."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield  # no KeyboardInterrupt can be raised here
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *press: pressed.append(press))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        usual(*pressed[0])
