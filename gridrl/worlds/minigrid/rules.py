"""MiniGrid's rules, written once for every family."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.addresses import Address, call_at
from gridrl.compile.columns import row_of
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, i64, index, inlined
from gridrl.worlds.minigrid.cells import (
    ACROSS,
    BALL,
    BLUE,
    BOX,
    CELLS,
    CLOSED_DOOR,
    COLOUR,
    DOWN,
    EMPTY,
    GOAL,
    KEY,
    KEY_BOX,
    KIND,
    LAVA,
    LOCKED_DOOR,
    OPAQUE,
    OPEN_DOOR,
    RED,
)
from gridrl.worlds.minigrid.scene import NOWHERE, Scene, Shape, at, free_cell, place_of, put

State = tuple[np.int32]  # which row of the arrays is the environment's

LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)
GOES_ON, SUCCESS, FAILURE = range(3)
# What ends an episode, beside a goal, lava, and picking up what the mission asks for.
REACH, DODGE, FETCH, OPEN, RED_THEN_BLUE, STAND_BY, CHOOSE = range(7)

TIME_COST = 0.9  # of a success on the very last step
_OBSTACLE_TRIES = 101


class Task(NamedTuple):
    kind: int
    wanted: NDArray[np.uint8]  # by mission, the object to pick up


@compiled
class Rules(NamedTuple):
    """The `Dynamics`. Each family's layout is a kernel of its own, so this one serves them all."""

    grids: NDArray[np.uint8]  # (environments, cells)
    envs: NDArray[np.void]
    notes: NDArray[np.int64]  # (environments, numbers)
    shape: Shape
    task: Task
    bare_grid: NDArray[np.uint8]
    lay_out: Address
    max_steps: int

    def blank(self) -> State:
        return (np.int32(0),)

    def reset(self, state: State, random: Random) -> State:
        number = index(state[0])
        grid, env = row_of(self.grids, number), self.envs[number]
        for place in range(len(grid)):
            grid[index(place)] = self.bare_grid[index(place)]
        env["x"], env["carrying"], env["steps"] = NOWHERE, EMPTY, 0
        call_at(self.lay_out, Scene(grid, env, row_of(self.notes, number), self.shape))
        return state

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool, bool]:
        number = index(state[0])
        scene = Scene(row_of(self.grids, number), self.envs[number], row_of(self.notes, number), self.shape)
        steps = i64(scene.env["steps"]) + 1
        scene.env["steps"] = steps
        crashes = self.task.kind == DODGE and _move_obstacles(scene) and action == FORWARD
        outcome, reward = act(scene, self.task, i64(action)), 0.0
        if outcome == SUCCESS:
            reward = 1 - TIME_COST * (steps / self.max_steps)
        return state, -1.0 if crashes else reward, crashes or outcome != GOES_ON, steps >= self.max_steps

    def observe(self, state: State) -> State:
        """An image is too large for a tuple: see `views`."""
        return state


@inlined
def act(scene: Scene, task: Task, action: int) -> int:
    """Do the agent's part of a step, and say how the episode stands."""
    env, grid, goal = scene.env, scene.grid, task.kind
    direction, carrying = i64(env["direction"]), i64(env["carrying"])
    x, y = env["x"] + ACROSS[index(direction)], env["y"] + DOWN[index(direction)]
    ahead = place_of(scene.shape, x, y)
    cell = i64(grid[ahead])
    kind, colour = cell & KIND, cell & COLOUR
    # The commonest actions take no branch, which the processor would often guess wrong.
    moves = i64((action == FORWARD) & (kind <= OPEN_DOOR))
    env["direction"] = direction + i64(action == RIGHT) - i64(action == LEFT) & 3
    env["x"] += moves * ACROSS[index(direction)]
    env["y"] += moves * DOWN[index(direction)]
    if (moves != 0) & ((cell == GOAL) | (cell == LAVA)):
        return SUCCESS if cell == GOAL else FAILURE
    if goal == CHOOSE:  # between the target and its mirror image across the corridor; nothing can be picked up
        if (env["x"] == env["target_x"]) & (abs(env["y"] - scene.shape.height // 2) == 1):
            return SUCCESS if env["y"] == env["target_y"] else FAILURE
    elif goal == STAND_BY and action >= TOGGLE:
        if action == TOGGLE and kind >= CLOSED_DOOR:
            grid[ahead] = OPEN_DOOR + colour
        beside = abs(env["x"] - env["target_x"]) + abs(env["y"] - env["target_y"]) == 1
        return SUCCESS if action == DONE and beside else FAILURE
    elif (action == PICK_UP) & (carrying == EMPTY) & (kind >= KEY) & (kind < OPAQUE):
        env["carrying"], grid[ahead] = cell, EMPTY
        if cell == task.wanted[index(env["mission"])]:
            return SUCCESS
        return FAILURE if goal == FETCH else GOES_ON
    elif (action == DROP) & (carrying != EMPTY) & (cell == EMPTY):
        env["carrying"], grid[ahead] = EMPTY, carrying
    elif (action == TOGGLE) & (_TOGGLED[index(cell)] != cell) & ((kind != LOCKED_DOOR) | (carrying == KEY + colour)):
        grid[ahead] = after = _TOGGLED[index(cell)]
        if goal == OPEN and after == OPEN_DOOR + colour:
            return SUCCESS
        if goal == RED_THEN_BLUE and after == OPEN_DOOR + BLUE:
            return SUCCESS if at(scene, i64(env["target_x"]), i64(env["target_y"])) == OPEN_DOOR + RED else FAILURE
    return GOES_ON


_TOGGLED = np.arange(CELLS)
_TOGGLED[BOX : BOX + 6] = EMPTY
for _before, _after in {OPEN_DOOR: CLOSED_DOOR, CLOSED_DOOR: OPEN_DOOR, LOCKED_DOOR: OPEN_DOOR, KEY_BOX: KEY}.items():
    _TOGGLED[_before : _before + 6] = range(_after, _after + 6)


@inlined
def _move_obstacles(scene: Scene) -> bool:
    """Returns whether, before they moved, the agent faced anything but the goal. Walls count."""
    env, notes = scene.env, scene.notes
    ahead = at(scene, env["x"] + ACROSS[index(env["direction"])], env["y"] + DOWN[index(env["direction"])])
    for note in range(0, len(notes), 2):
        x, y = notes[note], notes[note + 1]
        column, row = free_cell(scene, x - 1, y - 1, 3, 3, 0, _OBSTACLE_TRIES)
        if column != NOWHERE:
            put(scene, column, row, BALL + BLUE)
            put(scene, x, y, EMPTY)
            notes[note], notes[note + 1] = column, row
    return (ahead != EMPTY) & (ahead != GOAL)
