"""The multi-robot warehouse against the package rware, whose state is injected before every step."""

import collections
import pickle
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import gridrl

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")  # of rware's own spaces
rware = pytest.importorskip("rware.warehouse")

RING = """
    x.x.
    .xg.
    g..x
    xx.x
"""
FLOORS = {
    "tiny": {},
    "crowded": {"n_agents": 60, "request_queue_size": 20, "max_steps": 70},
    "packed": {"layout": RING, "n_agents": 13, "request_queue_size": 3, "reward_type": rware.RewardType.GLOBAL},
    "two stages": {"layout": RING, "n_agents": 4, "request_queue_size": 5, "reward_type": rware.RewardType.TWO_STAGE},
    "far sight": {"layout": RING, "sensor_range": 2, "normalised_coordinates": True, "max_inactivity_steps": 25},
}


def state_of(theirs, like):
    state = np.zeros((), like.dtype)
    for number, robot in enumerate(theirs.agents):
        state["row"][number], state["column"][number], state["direction"][number] = robot.y, robot.x, robot.dir.value
        state["load"][number] = 0 if robot.carrying_shelf is None else 1 + robot.has_delivered
    for shelf in theirs.shelfs:
        state["shelves"][shelf.y, shelf.x] = 1 + (shelf in theirs.request_queue)
    state["steps"], state["inactive_steps"] = theirs._cur_steps, theirs._cur_inactive_steps
    return state


def break_ties_as_we_did(monkeypatch, moved, seen):
    """Where several queues are longest, rware may take ours. It must be a queue, and as long as rware's choice."""
    algorithms = rware.nx.algorithms
    longest_path, find_cycle = algorithms.dag_longest_path, algorithms.find_cycle

    def longest(tree):
        theirs = longest_path(tree)
        ours = longest_path(tree.subgraph([cell for cell in tree if cell in moved] + theirs[-1:]))
        assert len(ours) == len(theirs)
        seen["ties"] += ours != theirs
        seen["long queues"] += len(ours) > 3
        return ours

    def cycle(graph):
        found = find_cycle(graph)
        seen["swaps"] += len(found) == 2
        seen["rings"] += len(found) > 2
        return found

    monkeypatch.setattr(algorithms, "dag_longest_path", longest)
    monkeypatch.setattr(algorithms, "find_cycle", cycle)


def step_with_our_requests(theirs, actions, after, rewards, generator):
    """rware lists the shelves that may be requested next, and one of those must explain what we did.

    Rewards depend on the draw too: it may be a shelf that is on the next station already.
    """

    def choice(shelves):
        likely = [each for each in shelves if after["shelves"][each.y, each.x] == 2 or (each.x, each.y) in theirs.goals]
        return likely[generator.integers(len(likely))]

    before = theirs.agents, theirs.shelfs, theirs.request_queue, theirs._cur_steps, theirs._cur_inactive_steps
    may_deliver, saved = after["inactive_steps"] == 0, pickle.dumps(before)  # quicker than deep copies
    own, theirs.np_random = theirs.np_random, SimpleNamespace(choice=choice)
    for _ in range(100 if may_deliver else 1):
        if may_deliver:
            theirs.agents, theirs.shelfs, theirs.request_queue, *steps = pickle.loads(saved)
            theirs._cur_steps, theirs._cur_inactive_steps = steps
            theirs._recalc_grid()
        results = theirs.step(actions)
        if np.array_equal(state_of(theirs, after)["shelves"], after["shelves"]) and results[1] == rewards:
            break
    theirs.np_random = own
    return results


def crowd_into_a_ring(theirs, actions):
    """Turn four robots that fill a square to face round it: chance alone would take too long."""
    robots = theirs.grid[0]
    for y, x in np.argwhere(robots[:-1, :-1] * robots[1:, :-1] * robots[:-1, 1:] * robots[1:, 1:])[:1]:
        for (down, right), way in {(0, 0): "RIGHT", (0, 1): "DOWN", (1, 1): "LEFT", (1, 0): "UP"}.items():
            robot = robots[y + down, x + right] - 1
            theirs.agents[robot].dir, actions[robot] = rware.Direction[way], 1


@pytest.mark.parametrize(
    ("floor", "steps", "wanted"),
    [
        ("tiny", 600, {"ends"}),
        ("crowded", 300, {"ends", "ties", "long queues", "swaps", "rings"}),
        ("packed", 900, {"deliveries", "ties", "long queues", "swaps", "rings"}),
        ("two stages", 900, {"deliveries", "returns"}),
        ("far sight", 600, {"deliveries", "ends"}),
    ],
)
def test_every_step_is_rwares(floor, steps, wanted, monkeypatch):
    ours, theirs = (gym.make(f"{space}rware-tiny-4ag-v2", **FLOORS[floor]).unwrapped for space in ("gridrl/", ""))
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    generator, moved, seen = np.random.default_rng(0), set(), collections.Counter()
    break_ties_as_we_did(monkeypatch, moved, seen)
    ours.reset(seed=0), theirs.reset(seed=0)
    for step in range(steps):
        actions = generator.choice(5, theirs.n_agents, p=[0.03, 0.55, 0.13, 0.13, 0.16]).tolist()
        if step % 10 == 0:
            crowd_into_a_ring(theirs, actions)
        ours.state = before = state_of(theirs, ours.state)
        mine, after = ours.step(actions), ours.state
        moving = (before["row"] != after["row"]) | (before["column"] != after["column"])
        moved.clear()
        moved.update(zip(before["column"][moving].tolist(), before["row"][moving].tolist(), strict=True))
        other = step_with_our_requests(theirs, actions, after, mine[1], generator)
        expected = state_of(theirs, after)
        if theirs.reward_type is not rware.RewardType.TWO_STAGE:  # only there does rware note who has delivered
            after["load"] = np.sign(after["load"])
        assert expected == after
        assert data_equivalence(mine, other, exact=True)
        seen["deliveries"] += after["inactive_steps"] == 0
        seen["returns"] += any(mine[1]) and after["inactive_steps"] > 0
        if mine[2]:
            seen["ends"] += 1
            theirs.reset()
    assert wanted <= {name for name, count in seen.items() if count}


def test_every_id_has_rwares_floor_and_settings():
    ids = [name for name in gym.registry if name.startswith("rware-")]
    assert {f"gridrl/{name}" for name in ids} == {name for name in gym.registry if name.startswith("gridrl/rware-")}
    for name in ids:
        ours = gridrl.envs.registry.world_named(name)
        wanted = gym.spec(name).kwargs
        theirs = rware.Warehouse(**wanted | {"n_agents": 1})
        assert (ours.grid_size, ours.goals) == (theirs.grid_size, theirs.goals)
        assert np.array_equal(ours.highways, theirs.highways)
        assert ours.request_queue_size == min(wanted["request_queue_size"], (theirs.highways == 0).sum())
        assert ours.reward_type == wanted["reward_type"].name.lower()
        for setting in ("n_agents", "sensor_range", "max_steps", "max_inactivity_steps", "msg_bits"):
            assert getattr(ours, setting) == wanted[setting]


def test_code_written_for_rware_runs():
    env = gym.make("gridrl/rware-tiny-2ag-v2", observation_type=rware.ObservationType.FLATTENED, msg_bits=0)
    assert (env.unwrapped.n_agents, env.unwrapped.grid_size, env.spec.max_episode_steps) == (2, (11, 10), None)
    starts = []
    for _ in range(2):
        env.unwrapped.seed(3)
        starts.append(env.reset()[0])
    assert data_equivalence(*starts, exact=True)
    assert env.step([rware.Action.LEFT, rware.Action.NOOP])[0] in env.observation_space
    assert env.step(np.array([[2], [0]]))[0] in env.observation_space
    assert env.unwrapped.render(mode="rgb_array").ndim == 3
    with pytest.raises(gridrl.GridrlError, match="observation_type must be 'flattened'"):
        gym.make("gridrl/rware-tiny-2ag-v2", observation_type=rware.ObservationType.IMAGE)
