import gymnasium as gym
import numpy as np
import pytest

import gridrl

PAINLESS = [
    {4: 400},
    {3: 320, 5: 500},
    {3: 320},
    {1: 400, 2: 256, 4: 400},
    {0: 320, 3: 320, 5: 500},
    {1: 400, 4: 400, 5: 500},
]
MATRIX = np.array([[row.get(room, -np.inf) for room in range(6)] for row in PAINLESS])


def test_the_tutorials_matrix():
    np.testing.assert_allclose(gridrl.solve(gridrl.Rooms(goal_ends=False)).q, MATRIX)
    np.testing.assert_allclose(gridrl.solve(gridrl.Rooms()).q[:5], MATRIX[:5] / 5)


def test_the_fewest_moves_out_of_the_building():
    values = gridrl.solve(gridrl.Rooms(step_reward=-1, goal_reward=-1, gamma=1)).values
    assert (-values[:5]).tolist() == [2, 1, 3, 2, 1]


def test_only_doors_are_legal_and_a_wall_keeps_the_agent_in():
    envs = gym.make_vec("gridrl/Rooms-v0", 5)
    _, info = envs.reset(seed=0, options={"start": [0, 1, 2, 3, 4]})
    np.testing.assert_array_equal(info["action_mask"], np.isfinite(MATRIX[:5]))
    rooms, rewards, terminated, _, _ = envs.step([5] * 5)
    assert rooms.tolist() == [0, 5, 2, 3, 5]
    assert rewards.tolist() == [-1, 100, -1, -1, 100]
    assert terminated.tolist() == [False, True, False, False, True]


def test_named_nodes_with_rewards_on_their_edges():
    edges = {"home": {"bridge": -1, "work": -9}, "bridge": {"work": -2}, "work": []}
    world = gridrl.Graph(edges, "work")
    assert gridrl.solve(world).q[0].tolist() == [-np.inf, -3, -9]
    assert gridrl.Env(world).reset(seed=0, options={"start": "bridge"})[0] == 1
    assert gridrl.Graph(**world.arguments).P == world.P
    assert gridrl.Graph(edges | {"island": ["island"]}, "work").model.start.tolist() == [0.5, 0.5, 0, 0]


@pytest.mark.parametrize(
    ("edges", "arguments", "message"),
    [
        ({"a": ["b"]}, {}, "'a' has an edge to 'b', which is a missing node"),
        ({"a": ["b", "c"], "b": [], "c": []}, {"goal": "c"}, "state 'b' is not terminal and has no legal action"),
        ({"a": ["a"]}, {"goal": "z"}, "the goal is 'z', which is not one of the states"),
        ({"a": ["a"], "b": []}, {"goal": "b"}, "unreachable from the start 'a'"),
        ({"a": {"a": "far"}}, {}, "the reward must be a finite number"),
        ({"a": 3}, {}, "neighbours of 'a' must be a list"),
        ([("a", "b")], {}, "edges must map each node"),
    ],
)
def test_bad_graphs(edges, arguments, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        gridrl.Graph(edges, **arguments)
