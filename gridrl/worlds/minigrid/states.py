"""Between the arrays that kernels keep and the states that users see, which are in MiniGrid's own codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import GridrlError
from gridrl.worlds.minigrid.cells import BALL, BLUE, EMPTY, IN_STATES, KEY, OPAQUE, TRIPLES, UNSEEN, WALL
from gridrl.worlds.minigrid.family import Family
from gridrl.worlds.minigrid.rules import DODGE, Rules
from gridrl.worlds.minigrid.scene import RECORD, SETTINGS, Scene, Shape

_NUMBERS = ("x", "y", "direction", "steps", "mission", "target_x", "target_y")
_LIMITS = np.max(list(TRIPLES.values()), axis=0) + 1
_CELLS = np.full(_LIMITS + 1, UNSEEN, np.uint8)  # by type, colour and state
_CELLS[*np.transpose(list(TRIPLES.values()))] = list(TRIPLES)


def new_rules(family: Family, max_steps: int, count: int, margin: int) -> Rules:
    """For `count` environments, with no layout yet, and no address of the kernel that makes one."""
    stride, settings = family.width + margin, (*map(int, family.settings), *[0] * SETTINGS)[:SETTINGS]
    shape = Shape(family.width, family.height, stride, margin * stride + margin, settings)
    bare = np.full((1, (family.height + 2 * margin) * stride + margin), WALL, np.uint8)
    inside(bare, shape)[:] = EMPTY
    arrays = bare.repeat(count, axis=0), np.zeros(count, RECORD), np.zeros((count, family.notes), np.int64)
    return Rules(*arrays, shape, family.task, bare[0], 0, max_steps)


def first_scene(rules: Rules) -> Scene:
    return Scene(rules.grids[0], rules.envs[0], rules.notes[0], rules.shape)


def inside(grids: NDArray[np.uint8], shape: Shape) -> NDArray[np.uint8]:
    """A view without the margin, by environment, x and y."""
    rows = grids[:, shape.origin : shape.origin + shape.height * shape.stride]
    return rows.reshape(len(grids), shape.height, shape.stride)[:, :, : shape.width].swapaxes(1, 2)


def state_type(family: Family) -> np.dtype[np.void]:
    cells = ("carrying", np.uint8, 3), ("grid", np.uint8, (family.width, family.height, 3))
    obstacles = [("obstacles", np.int32, (family.notes // 2, 2))] * (family.ending == DODGE)
    return np.dtype([*((name, np.int32) for name in _NUMBERS), *cells, *obstacles])


def read(family: Family, rules: Rules) -> NDArray[np.void]:
    states = np.zeros(len(rules.envs), state_type(family))
    for name in _NUMBERS:
        states[name] = rules.envs[name]
    states["carrying"], states["grid"] = IN_STATES[rules.envs["carrying"]], IN_STATES[inside(rules.grids, rules.shape)]
    if family.ending == DODGE:
        states["obstacles"] = rules.notes.reshape(states["obstacles"].shape)
    return states


def write(family: Family, rules: Rules, states: NDArray[Any]) -> None:
    """All of them, or none."""
    if states.dtype != state_type(family) or len(states) != len(rules.envs):
        raise GridrlError("that is not a state of this MiniGrid; change a copy of what `state` gives")
    carrying, grids = cells_of(states["carrying"]), cells_of(states["grid"])
    if fault := _fault_in(family, states, carrying, grids):
        raise GridrlError(f"that is not a state of this MiniGrid: {fault}")
    for name in _NUMBERS:
        rules.envs[name] = states[name]
    rules.envs["carrying"], inside(rules.grids, rules.shape)[:] = carrying, grids
    if family.ending == DODGE:
        rules.notes[:] = states["obstacles"].reshape(rules.notes.shape)


def cells_of(triples: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`UNSEEN` for a type, colour and state that are nothing's."""
    return _CELLS[*np.moveaxis(np.minimum(triples, _LIMITS), -1, 0)]


def _fault_in(family: Family, states: NDArray[Any], carrying: NDArray[Any], grids: NDArray[Any]) -> str | None:
    """Kernels check no bounds, and rely on these."""
    sides, envs = (family.width, family.height), np.arange(len(states))
    for name, limit in zip(_NUMBERS, (*sides, 4, 2**31 - 1, len(family.missions), *sides), strict=True):
        if not 0 <= states[name].min() <= states[name].max() < limit:
            return f"{name} must be from 0 to {limit - 1}"
    if (grids == UNSEEN).any():
        return f"no cell has the type, colour and state {states['grid'][grids == UNSEEN][0].tolist()}"
    if not ((carrying == EMPTY) | (carrying >= KEY) & (carrying < OPAQUE)).all():
        return "only a key, a ball or a box can be carried; (1, 0, 0) is nothing"
    if (grids[envs, states["x"], states["y"]] >= KEY).any():
        return "the agent is on a cell that can't be walked on"
    if family.ending == DODGE:
        places = states["obstacles"]
        within = ((places >= 0) & (places < sides)).all()
        if not within or (grids[envs[:, None], places[..., 0], places[..., 1]] != BALL + BLUE).any():
            return "each of the obstacles must be the x and y of a blue ball in the grid"
    return None
