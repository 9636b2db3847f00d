"""Tables of the cost to a goal from every cell. They belong to goals, not robots, and are made when first needed."""

from collections.abc import Callable

import numpy as np

from gridrl.checks import fits_in_memory
from gridrl.compile.jit import i64, index, inlined, kernel
from gridrl.compile.threads import ThreadPool
from gridrl.fleets.floor import WAIT, Costs, Floor, Ints
from gridrl.fleets.workers import is_worker, on_threads
from gridrl.machine import available_memory
from gridrl.maps.reach_kernels import spread
from gridrl.planning.distance_kernels import Queue, sweep

_MOST_BYTES = 2**30  # the most that all the tables take, unless the goals under way need more
_CELLS_AT_ONCE = 2**17  # between two looks at Ctrl-C


class Tables:
    """Room for the tables of `needed` goals at once, and if memory allows for up to `wanted`.

    Attributes:
        values: a table in each row. Row 0 is all zeros, for a robot with no goal, whose "goal" is the number of cells.
        count_moves: whether every move costs 1.
        row_of: by goal, the row that holds its table, or -1.
    """

    def __init__(self, floor: Floor, costs: Costs, pool: ThreadPool, needed: int, wanted: int = 0) -> None:
        self.floor, self.costs, self.pool = floor, costs, pool
        each = 4 * floor.size
        what = f"the tables of {needed:,} goals on {floor.size:,} cells"
        fits_in_memory(what, needed * each, "use fewer robots, fewer goals or a coarser map")
        if wanted > needed and wanted * each > 2**26:
            wanted = min(wanted, min(_MOST_BYTES, available_memory() // 2) // each)
        self.room = max(needed, wanted)
        self.values = np.empty((1 + self.room, floor.size), np.float32)
        self.row_of = np.full(floor.size + 1, -1, np.int32)
        self.values[0] = self.row_of[-1] = 0
        self._goal_in = np.full(1 + self.room, -1, np.int32)
        self._last_needed, self._clock = np.zeros(1 + self.room, np.int64), 0
        self.count_moves = bool((costs[floor.sources, floor.actions] == 1).all())

    def provide(self, goals: Ints, tick: Callable[[], object] = bool) -> None:
        """Make the tables that are missing, in the place of those that have gone unused for longest.

        It calls `tick` now and then. On a thread that is not one of the pool's, it shares the work among those.
        """
        rows = self.row_of[goals]
        if not len(missing := np.unique(goals[rows < 0])):
            return
        self._clock += 1
        self._last_needed[rows[rows >= 0]] = self._last_needed[0] = self._clock
        rows = self._last_needed.argpartition(len(missing) - 1)[: len(missing)].astype(np.int32)
        dropped = self._goal_in[rows]
        self.row_of[dropped[dropped >= 0]] = -1
        self.row_of[missing], self._goal_in[rows], self._last_needed[rows] = rows, missing, self._clock
        work = len(missing) * self.floor.size
        batches = np.array_split(missing, min(len(missing), -(-work // _CELLS_AT_ONCE)))
        if len(batches) > 1 and not is_worker():
            self._fill(missing[:0])  # compiles on this thread, which hears Ctrl-C
            on_threads(self.pool, self._fill, batches, tick)
            return
        for batch in batches:
            self._fill(batch)
            tick()

    def _fill(self, goals: Ints) -> None:
        floor = self.floor
        if self.count_moves:
            _by_moves(floor.before, np.empty(floor.size + 1, np.int32), self.values, self.row_of, goals)
        else:
            queue = Queue.empty(len(floor.sources) + 32, self.costs[:, :WAIT].min())
            _by_costs(*floor.arrivals, self.costs, queue, self.values, self.row_of, goals)


@kernel
def _by_moves(before: Ints, queue: Ints, values: Costs, row_of: Ints, goals: Ints) -> None:
    for goal in goals:
        queue[0] = goal
        spread(_cleared(values[row_of[goal]], goal), before, queue, i64(1))


@kernel
def _by_costs(
    firsts: Ints, arrivals: Ints, costs: Costs, queue: Queue, values: Costs, row_of: Ints, goals: Ints
) -> None:
    for goal in goals:
        queue.keys[0], queue.states[0] = 0, goal
        sweep(_cleared(values[row_of[goal]], goal), firsts, arrivals, costs, queue, i64(1), i64(2**62))


@inlined
def _cleared(table: Costs, goal: int) -> Costs:
    for cell in range(len(table)):
        table[index(cell)] = np.inf
    table[goal] = 0
    return table
