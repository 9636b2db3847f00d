"""MiniGrid's ids: for each, a function in `families` and its arguments."""

from collections.abc import Iterator
from typing import Any

from gridrl.worlds.entry import Entry

Recipe = tuple[str, dict[str, Any]]

_ANYWHERE = {"agent_start_pos": None}
_OBSTACLES = {5: 2, 6: 3, 8: 4, 16: 8}  # by size
_CROSSINGS = ((9, 1), (9, 2), (9, 3), (11, 5))
# The last five are those that papers on exploration register for themselves.
_ROOM_CHAINS = ((2, 4), (7, 4), (7, 8), (10, 4), (10, 10), (12, 10))
_KEYS = {"l": (False, False), "lh": (True, False), "lhb": (True, True)}


def _chain(rooms: int, size: int) -> Recipe:
    return "multi_room.multi_room", {"minNumRooms": rooms, "maxNumRooms": rooms, "maxRoomSize": size}


def _maze(room: tuple[int, int], quarters: int, visited: int, keys: str = "lhb", keys_last: bool = False) -> Recipe:
    names = ("agent_room", "num_quarters", "num_rooms_visited", "keys_last", "key_in_box", "blocked")
    return "room_grids.obstructed_maze", dict(
        zip(names, (room, quarters, visited, keys_last, *_KEYS[keys]), strict=True)
    )


def _recipes() -> Iterator[tuple[str, Recipe]]:
    for size, count in _OBSTACLES.items():
        square, obstacles = f"{size}x{size}-v0", {"size": size, "n_obstacles": count}
        yield f"Empty-{square}", ("goals.empty", {"size": size})
        yield f"DoorKey-{square}", ("goals.door_key", {"size": size})
        yield f"Dynamic-Obstacles-{square}", ("goals.dynamic_obstacles", obstacles)
        if size <= 6:
            yield f"Empty-Random-{square}", ("goals.empty", {"size": size} | _ANYWHERE)
            yield f"Dynamic-Obstacles-Random-{square}", ("goals.dynamic_obstacles", obstacles | _ANYWHERE)
    yield "FourRooms-v0", ("goals.four_rooms", {})
    for size, count in _CROSSINGS:
        rivers = {"size": size, "num_crossings": count}
        yield f"LavaCrossingS{size}N{count}-v0", ("goals.crossing", rivers)
        yield f"SimpleCrossingS{size}N{count}-v0", ("goals.crossing", rivers | {"obstacle_type": "wall"})
    for size in (5, 6, 7):
        yield f"LavaGapS{size}-v0", ("goals.lava_gap", {"size": size})
    for number, row in ((1, 2), (2, 5)):
        yield f"DistShift{number}-v0", ("goals.dist_shift", {"strip2_row": row})

    for rooms, size in _ROOM_CHAINS:
        yield f"MultiRoom-N{rooms}-S{size}-v0", _chain(rooms, size)
    yield "MultiRoom-N4-S5-v0", _chain(6, 5)  # six, as MiniGrid has it
    yield "MultiRoom-N4-S5-v1", _chain(4, 5)
    yield "MultiRoom-N6-v0", _chain(6, 10)

    for size in (7, 9, 11, 13):
        yield f"MemoryS{size}-v0", ("missions.memory", {"size": size})
    for size in (13, 17):
        yield f"MemoryS{size}Random-v0", ("missions.memory", {"size": size, "random_length": True})
    for size in (6, 8):
        yield f"RedBlueDoors-{size}x{size}-v0", ("missions.red_blue_doors", {"size": size})
    for size, count in ((5, 2), (6, 2), (8, 3)):
        yield f"GoToDoor-{size}x{size}-v0", ("missions.go_to_door", {"size": size})
        yield f"Fetch-{size}x{size}-N{count}-v0", ("missions.fetch", {"size": size, "numObjs": count})

    yield "Unlock-v0", ("room_grids.unlock", {})
    yield "UnlockPickup-v0", ("room_grids.unlock_pickup", {})
    yield "BlockedUnlockPickup-v0", ("room_grids.blocked_unlock_pickup", {})
    for size, rows in ((3, 1), (3, 2), (3, 3), (4, 3), (5, 3), (6, 3)):
        yield f"KeyCorridorS{size}R{rows}-v0", ("room_grids.key_corridor", {"room_size": size, "num_rows": rows})
    for keys, (boxed, blocked) in _KEYS.items():
        yield f"ObstructedMaze-1D{keys}-v0", ("room_grids.obstructed_pair", {"key_in_box": boxed, "blocked": blocked})
        yield f"ObstructedMaze-2D{keys}-v0", _maze((2, 1), 1, 4, keys)
    yield "ObstructedMaze-2Dlhb-v1", _maze((2, 1), 1, 4, keys_last=True)
    for name, maze in {"1Q": ((1, 1), 1, 5), "2Q": ((2, 1), 2, 11), "Full": ((1, 1), 4, 25)}.items():
        yield f"ObstructedMaze-{name}-v0", _maze(*maze)
        yield f"ObstructedMaze-{name}-v1", _maze(*maze, keys_last=True)
    yield "ObstructedMaze-2Q-v2", _maze((1, 1), 2, 11, keys_last=True)


RECIPES = dict(_recipes())


def entries() -> Iterator[tuple[str, Entry]]:
    for name in RECIPES:
        yield f"MiniGrid-{name}", Entry("MiniGrid", ported=False, arguments={"name": name})
