"""How many steps a plan must still take, at the least. Without this, a search would drop each object on every cell.

Moves and turns are counted as if only walls and lava were in the way. To those are added the actions on objects that
no plan can do without. A pose is `4 * place + direction`.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from gridrl.worlds.minigrid.cells import (
    ACROSS,
    BALL,
    COLOUR,
    DOWN,
    EMPTY,
    GOAL,
    KEY,
    KEY_BOX,
    KIND,
    LAVA,
    LOCKED_DOOR,
    WALL,
)
from gridrl.worlds.minigrid.exact.puzzle import CARRYING, DIRECTION, Nodes, Puzzle, X

Steps = NDArray[np.float64]


class Bounds:
    def __init__(self, puzzle: Puzzle) -> None:
        self._puzzle, grid = puzzle, puzzle.start[:X].astype(np.int64)
        self._ahead = ACROSS + puzzle.shape.stride * DOWN  # by direction
        self._targets = np.flatnonzero((grid == GOAL) | (grid == puzzle.task.wanted[puzzle.mission]))
        self._cells, self._doors = grid[self._targets], []
        if not len(self._targets):  # these tasks have little to move, and need no bound
            return
        self._picks_up, walkable = GOAL not in self._cells, (grid != WALL) & (grid != LAVA)
        walkable[puzzle.places(puzzle.start)] = True  # an agent can be started on lava
        self._backwards = self._moves_backwards(walkable)
        self._direct = np.min([self._to_face(place, np.ones(4 * len(grid))) for place in self._targets], axis=0)
        locked = grid & KIND == LOCKED_DOOR
        inside = puzzle.region(walkable & ~locked, self._targets)
        if not inside[puzzle.places(puzzle.start)]:  # then one of the doors round it must be opened from outside
            for door in np.flatnonzero(locked).tolist():
                around = door + self._ahead
                if inside[around].any():
                    outside = around[walkable[around] & ~inside[around]]
                    self._doors.append((door, grid[door] & COLOUR, outside, self._to_face(door, 1 + self._direct)))
        self._by_way_of = functools.cache(lambda number, place: self._to_face(place, self._doors[number][3]))

    def of(self, nodes: Nodes) -> Steps:
        """Infinite where there is no plan."""
        if not len(self._targets):
            return np.ones(len(nodes))
        poses, carrying = 4 * self._puzzle.places(nodes) + nodes[:, DIRECTION], nodes[:, CARRYING]
        least = self._direct[poses] + (self._picks_up & (carrying != EMPTY))
        if self._doors:
            shut = np.all([nodes[:, door] >= LOCKED_DOOR for door, *_ in self._doors], axis=0)
            ways = [self._through(number, nodes, poses) for number in range(len(self._doors))]
            least = np.where(shut, np.min(ways, axis=0) + self._picks_up, least)  # the key is dropped for the target
        return np.where((nodes[:, self._targets] == self._cells).any(axis=1), least, np.inf)  # a box can vanish

    def _through(self, number: int, nodes: Nodes, poses: NDArray[np.int64]) -> Steps:
        """If this door is the first to be opened."""
        (_, colour, outside, with_key), carrying = self._doors[number], nodes[:, CARRYING]
        blocked = (nodes[:, outside] & KIND == BALL).all(axis=1)
        holds_it = (carrying == KEY + colour) | (carrying == KEY_BOX + colour)
        least = np.where(holds_it, with_key[poses] + 2 * blocked, np.inf)  # it is put down while the ball is moved
        for cell, actions in ((KEY + colour, 1), (KEY_BOX + colour, 2)):
            rows, places = np.nonzero(nodes[:, :X] == cell)
            distinct, which = np.unique(places, return_inverse=True)
            if len(rows):
                routes = np.array([self._by_way_of(number, place) for place in distinct.tolist()])
                np.minimum.at(least, rows, routes[which, poses[rows]] + actions + (carrying[rows] != EMPTY))
        return least + 2 * blocked

    def _to_face(self, place: Any, afterwards: Steps) -> Steps:
        """By pose, the fewest steps to a pose that faces `place`, plus what follows from that pose."""
        facing = 4 * (place - self._ahead) + np.arange(4)
        there = csgraph.dijkstra(self._backwards, indices=facing, unweighted=True)
        return (there + afterwards[facing, None]).min(axis=0)

    def _moves_backwards(self, walkable: NDArray[np.bool_]) -> csr_array:
        poses = np.flatnonzero(walkable.repeat(4))
        place, direction = np.divmod(poses, 4)
        forward = np.where(walkable[place + self._ahead[direction]], poses + 4 * self._ahead[direction], poses)
        after = np.concatenate([forward, 4 * place + (direction + 1) % 4, 4 * place + (direction - 1) % 4])
        ends = after.astype(np.int32), np.tile(poses, 3).astype(np.int32)
        return csr_array((np.ones(len(after)), ends), shape=(4 * len(walkable),) * 2)
