"""MiniGrid steps a second on one thread, with random actions and the resets that they lead to."""

import pytest

import gridrl  # noqa: F401
from bench import stepping_peers as jobs

SIZE = 4096
FAMILIES = (  # each at its commonest id
    *("Empty-8x8", "DoorKey-8x8", "FourRooms", "LavaCrossingS9N1", "LavaGapS7", "DistShift1", "Dynamic-Obstacles-8x8"),
    *("Unlock", "UnlockPickup", "BlockedUnlockPickup", "KeyCorridorS3R3", "MultiRoom-N6", "MemoryS13"),
    *("RedBlueDoors-8x8", "GoToDoor-8x8", "Fetch-8x8-N3", "ObstructedMaze-2Dlh"),
)


def ours(name, observation):
    return jobs.vector(f"gridrl/MiniGrid-{name}-v0", SIZE, observation=observation, threads=1)


@pytest.mark.parametrize("name", FAMILIES[:2])
def test_ports(race, peer, name):
    racing = {"gridrl": ours(name, "image")}
    if library := peer("envpool"):
        racing["EnvPool"] = jobs.envpool(library, f"MiniGrid-{name}-v0", SIZE, num_threads=1)
    if library := peer("xminigrid"):
        racing |= jobs.xminigrid(library, f"MiniGrid-{name}", SIZE)
    if len(racing) > 1:
        race("minigrid ports", name, racing, 9)


@pytest.mark.parametrize("name", FAMILIES)
def test_families(race, peer, name):
    if not peer("minigrid"):
        return
    racing = {
        "gridrl": ours(name, "image"),
        "gridrl, dict": ours(name, "dict"),
        "gridrl, `gym.make`": jobs.single(f"gridrl/MiniGrid-{name}-v0"),
        "minigrid": jobs.single(f"MiniGrid-{name}-v0"),
    }
    race("minigrid", name, racing, 15)
