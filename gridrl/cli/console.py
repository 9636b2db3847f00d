"""What every command writes: results to standard output, and progress and errors to standard error."""

import codecs
import functools
import json
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from gridrl.errors import GridrlError
from gridrl.files import uninterrupted
from gridrl.text import printable

MISSED, BAD_INPUT, INTERRUPTED = 1, 2, 130  # exit codes

_SECONDS_BETWEEN_LOG_LINES = 5
_EXPECTED = (GridrlError, OSError, MemoryError)
_PLAIN_ARROWS = dict(zip("↑→↓←↗↘↙↖", "^>v</\\/\\", strict=True))


def _plainly(error: Any) -> tuple[str, int]:
    """For a stream whose encoding lacks some characters, such as cp1252: a route can still be followed."""
    return "".join(_PLAIN_ARROWS.get(each, "?") for each in error.object[error.start : error.end]), error.end


codecs.register_error("gridrl.plain", _plainly)


def console(*, errors: bool = False) -> Console:
    """Without markup, so that brackets in users' text stay brackets."""
    return Console(stderr=errors, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: object = "", style: str = "", *, errors: bool = False) -> None:
    console(errors=errors).print(printable(text, keep="\n"), style=style)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "dim", errors=True)


def show_notices() -> None:
    """What the library logs, such as that it is compiling, goes to standard error."""
    log = logging.getLogger("gridrl")
    log.setLevel(logging.INFO)
    log.addHandler(_Notices())


def print_json(document: Any) -> None:
    print(json.dumps(_plain(document), allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, int], None]]:
    """Give a `progress` callback. A terminal gets a bar, and a log gets a line every few seconds."""
    output, logged = console(errors=True), time.monotonic()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=output, transient=True, disable=not output.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(label), total=None)

        def show(share: float, updates: int) -> None:
            nonlocal logged
            description = printable(label) + (f", {updates:,} updates" if updates else "")
            bar.update(task, total=1, completed=share, description=description)
            if not output.is_terminal and time.monotonic() > logged + _SECONDS_BETWEEN_LOG_LINES:
                output.print(f"{description}: {share:.0%}")
                logged = time.monotonic()

        yield show


class Outputs:
    """A command's files. One that can't be written costs no other, and Ctrl-C waits for the one being written.

    Leaving the `with` block names the files that were written, and exits with an error if any was not.
    """

    def __init__(self, as_json: bool = False) -> None:
        self.written: list[Path] = []
        self._as_json, self._failed = as_json, False

    def __enter__(self) -> Self:
        return self

    def write(self, path: Path | None, writer: Callable[[Path], object]) -> None:
        """Call `writer(path)`, unless `path` is None."""
        if path is None:
            return
        with uninterrupted():
            try:
                writer(path)
                self.written.append(path)
            except _EXPECTED as error:
                self.fail(path, error)

    def fail(self, path: Path, error: Exception) -> None:
        cause = _cause_of(error)
        say(f"error: {cause if str(path) in cause else f'{path}: {cause}'}", "red", errors=True)
        self._failed = True

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        for path in self.written:
            say(f"wrote {path}", errors=self._as_json)
        if self._failed and kind is None:
            raise typer.Exit(BAD_INPUT)


def _cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Turn bad input and Ctrl-C into one line and an exit code."""

    @functools.wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="gridrl.plain")
        try:
            command(*arguments, **options)
        except BrokenPipeError:
            raise  # typer ends quietly
        except _EXPECTED as error:
            say(f"error: {_cause_of(error)}", "red", errors=True)
            raise typer.Exit(BAD_INPUT) from None
        except KeyboardInterrupt:
            say("interrupted", errors=True)
            raise typer.Exit(INTERRUPTED) from None

    return guarded
