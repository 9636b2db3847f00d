"""The League of Robot Runners' problem files of 2023."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of, whole_number
from gridrl.errors import MapError
from gridrl.files import FilePath
from gridrl.maps.layout import Layout
from gridrl.maps.read.load import load_map
from gridrl.maps.source import naming, quoted, read_text, split_lines

_FILES = ("mapFile", "agentFile", "taskFile")
_STRATEGIES = ("roundrobin", "roundrobin_fixed", "greedy")
_NEWER = "it is in a newer format of the League of Robot Runners, with {}; gridrl reads only the format of 2023"


class FleetProblem(NamedTuple):
    """A floor, its robots and their tasks, for `run_fleet`.

    Attributes:
        layout: the floor.
        starts: a `(robots, 2)` array of rows and columns.
        tasks: the same, for the goals in the order that they are dealt.
        strategy: "roundrobin" deals the tasks round the robots for ever, and "roundrobin_fixed" once. With "greedy", a
            robot takes the next task that nobody has had, until there are none.
        files: those that it was read from.
    """

    layout: Layout
    starts: NDArray[np.integer]
    tasks: NDArray[np.integer]
    strategy: str = "roundrobin"
    files: tuple[Path, ...] = ()

    @property
    def order(self) -> tuple[bool, bool]:
        """Whether robots take the tasks in turn, and whether the tasks repeat."""
        return one_of("the strategy", self.strategy, _STRATEGIES) == "greedy", self.strategy == "roundrobin"


def is_problem(path: Path) -> bool:
    """A layout may be saved as JSON too."""
    with naming(path):
        text = read_text(path) if path.suffix.lower() == ".json" else ""
    return any(f'"{key}"' in text for key in _FILES)


def load_fleet_problem(path: FilePath) -> FleetProblem:
    """Read a problem of the League of Robot Runners, in the format of 2023. Its robots are played with no headings.

    Args:
        path: the JSON file. The map, agent and task files that it names are relative to it.

    Examples:
        >>> import json, pathlib
        >>> names = {"mapFile": "floor.map", "agentFile": "robots", "taskFile": "tasks"}
        >>> gridrl.parse_map("...\\n...").save("floor.map")
        >>> for name, text in (("robots", "1\\n0"), ("tasks", "2\\n5\\n1"), ("p.json", json.dumps(names))):
        ...     _ = pathlib.Path(name).write_text(text)
        >>> gridrl.load_fleet_problem("p.json").tasks.tolist()
        [[1, 2], [0, 1]]
    """
    path = Path(path)
    with naming(path):
        try:
            files, team, strategy = _settings(json.loads(read_text(path)))
        except (json.JSONDecodeError, RecursionError) as error:
            raise MapError(f"it is not JSON: {error}") from None
    map_file, agent_file, task_file = (path.parent / name for name in files)
    layout = load_map(map_file)
    starts, tasks = _cells(agent_file, layout), _cells(task_file, layout)
    if team and team > len(starts):
        raise MapError(f"{path}: teamSize is {team:,}, and {agent_file} lists only {len(starts):,} robots")
    return FleetProblem(layout, starts[:team], tasks, strategy, (path, map_file, agent_file, task_file))


def _settings(given: Any) -> tuple[list[str], int | None, str]:
    if not isinstance(given, dict) or not all(isinstance(given.get(key), str) for key in _FILES):
        raise MapError(f"a problem names its {', '.join(_FILES[:2])} and {_FILES[2]}")
    if "version" in given and not str(given["version"]).startswith("2023"):
        raise MapError(_NEWER.format(f"the version {quoted(given['version'])}"))
    for key in given:
        if any(word in key.lower() for word in ("delay", "schedul", "agentcounter", "agentsize")):
            raise MapError(_NEWER.format(f"the setting {quoted(key)}"))
    if given.get("numTasksReveal", 1) != 1:
        raise MapError(
            f"numTasksReveal is {quoted(given['numTasksReveal'])}, and gridrl shows a robot 1 task at a time"
        )
    team = whole_number("teamSize", given["teamSize"]) if "teamSize" in given else None
    strategy = str(given.get("taskAssignmentStrategy", _STRATEGIES[0])).replace("-", "_")
    return [given[key] for key in _FILES], team, one_of("taskAssignmentStrategy", strategy, _STRATEGIES)


def _cells(path: Path, layout: Layout) -> NDArray[np.integer]:
    """A count, and then a cell on each line, as row * columns + column."""
    with naming(path):
        numbers, lines = [], []
        for number, line in enumerate(map(str.strip, split_lines(read_text(path))), 1):
            if not line or line.startswith("#"):
                continue
            if "," in line:
                raise MapError(f"line {number}: " + _NEWER.format("tasks of several stops"))
            if not (line.isdecimal() and len(line) < 18):
                raise MapError(f"line {number}: expected one whole number, not {quoted(line)}")
            numbers.append(int(line))
            lines.append(number)
        if len(numbers) < 2 or not 0 < numbers[0] < len(numbers):
            raise MapError(f"expected a count and that many cells, and it lists {max(0, len(numbers) - 1):,}")
        states = np.array(numbers[1 : 1 + numbers[0]])
        is_closed = np.append(layout.walls, True).take(states, mode="clip")
        for first in np.flatnonzero(is_closed)[:1]:
            where = f"{layout.cell(states[first])}, a wall" if states[first] < layout.walls.size else "off the map"
            raise MapError(f"line {lines[first + 1]}: cell {states[first]} is {where}")
        return np.stack(np.divmod(states, layout.shape[1]), axis=1)
