"""The models of many small grids, built as one. Alone, each would spend its time on NumPy's calls and not its cells."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import i64, kernel
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves, successors
from gridrl.maps.reach import distances_to
from gridrl.worlds.finite.model import Model
from gridrl.worlds.grid.truck import DeliveryTruck
from gridrl.worlds.grid.warehouse import Warehouse

STACKABLE = (Warehouse, DeliveryTruck)  # and no subclass, whose rewards could read anything of its own layout


class Stack(NamedTuple):
    model: Model  # the worlds' states end to end
    alike: NDArray[np.int32]  # by state, the first one whose outcomes are the same, relative to itself
    floors: list[tuple[Layout, list[Cell]]]  # each world's layout and goals


def stack_of(first: Warehouse | DeliveryTruck, entries: Sequence[Mapping[str, Any]]) -> Stack | None:
    """Worlds like `first`, but for the layout, start and goal in each of `entries`.

    None if they have costs, headings or stops, or if any entry is wrong: built alone, that world says why.
    """
    layouts = [entry.get("layout", first.layout) for entry in entries]
    shape, cells = first.layout.shape, first.layout.walls.size
    are_plain = all(isinstance(each, Layout) and each.shape == shape and each.costs is None for each in layouts)
    if not (are_plain and first.moves.uniform and first.moves.layers == 1):
        return None
    is_goal, starts = np.zeros((2, len(layouts), *shape), bool)
    floors = []
    try:
        for number, (layout, entry) in enumerate(zip(layouts, entries, strict=True)):
            goals, start = first.ends_on(layout, entry.get("goal"), entry.get("start"))
            floors.append((layout, [layout.free_cell("goal", goal) for goal in goals]))
            for goal in floors[-1][1]:
                is_goal[number][goal] = True
            starts[number][... if start is None else layout.free_cell("start", start)] = True
    except ValueError:
        return None
    walls, exits = np.array([each.walls for each in layouts]), np.array([each.exits for each in layouts])
    successor, collides = successors(walls, exits, first.moves.actions)
    successor += cells * np.arange(len(layouts), dtype=np.int32)[:, None, None]
    tall = Layout(np.concatenate(walls), exits=np.concatenate(exits))
    world = copy.copy(first)
    world.moves = Moves(tall, np.concatenate(successor), np.concatenate(collides), first.moves.costs)
    world.is_goal = is_goal.ravel()
    starts &= _can_reach(world.moves, is_goal) & ~is_goal
    if not starts.any(axis=(1, 2)).all():
        return None
    model = world.model_from(starts.ravel())
    alike, slots = np.empty(model.states, np.int32), np.full(2 << model.states.bit_length(), -1, np.int32)
    by_state = model.states, -1
    reward_bits = model.reward.view(np.int64).reshape(by_state)
    _find_alike(model.successor.reshape(by_state), reward_bits, model.terminal.reshape(by_state), slots, alike)
    return Stack(model, alike, floors)


def _can_reach(moves: Moves, is_goal: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By floor, row and column."""
    if not moves.reversible:
        return np.isfinite(distances_to(moves, np.flatnonzero(is_goal))).reshape(is_goal.shape)
    from scipy import ndimage

    # A diagonal move cuts no corner, so it joins nothing that straight ones don't.
    within_a_floor = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    regions, count = ndimage.label(moves.free.reshape(is_goal.shape), within_a_floor)
    return np.bincount(regions[is_goal], minlength=count + 1).astype(bool)[regions]


@kernel
def _find_alike(successor: NDArray[Any], reward: NDArray[Any], terminal: NDArray[Any], slots: Any, alike: Any) -> None:
    """Rows are alike if their rewards' bits, their ends and how far they lead are the same. `slots` is a hash table."""
    for state in range(len(alike)):
        mixed = 0
        for outcome in range(successor.shape[1]):
            distance = i64(successor[state, outcome]) - state
            mixed ^= reward[state, outcome] >> 20 ^ 2 * distance ^ terminal[state, outcome]
            mixed = (mixed & 0xFFFFFFFF ^ mixed >> 32 & 0xFFFFFFFF) * 0x2C1B3C6D
        slot, same = mixed >> 24, False
        while not same:
            slot = slot + 1 & len(slots) - 1
            if slots[slot] < 0:
                slots[slot] = state
            other, same = slots[slot], True
            for outcome in range(successor.shape[1]):
                same &= successor[state, outcome] - state == successor[other, outcome] - other
                same &= reward[state, outcome] == reward[other, outcome]
                same &= terminal[state, outcome] == terminal[other, outcome]
        alike[state] = other
