import math

import numpy as np
import pytest
from gymnasium import spaces

import gridrl
from tests.engine.twins import assert_compiles_alike

SQUARE = spaces.Box(0, 0.7, (2,))


def reset(random):
    return random.uniform(0.0, 0.1), 0


def step(state, action, random):
    """The second field starts as an int, and becomes a float. Actions 3 to 5 go wrong."""
    x, y = state
    if action == 3:
        return (x + 5, y), 0.0, False
    if action == 4:
        return (math.nan, y), 0.0, False
    reached = min(x + 0.1, 0.7) if action == 1 else x, min(y + 0.125, 0.7) if action == 2 else y
    return reached, math.inf if action == 5 else -1, reached[0] + reached[1] > 1.39999


def square(first=1, actions=2, **settings):
    return gridrl.Simulator(
        reset, step, SQUARE, spaces.Discrete(actions, start=first), max_episode_steps=50, **settings
    )


def train(world, **settings):
    return gridrl.train(world, gridrl.QLearning(0.5, 1), **{"steps": 20_000, "seed": 0} | settings)


def test_it_is_learned_evaluated_and_plotted():
    result = train(square(name="Square"))
    assert (result.evaluate(20) == -13).all()  # seven steps across, and six up
    assert result.policy()(np.array([0.7, 0], np.float32)) == 2
    assert result.plot().axes[0].get_title("left") == "QLearning on Square"


@pytest.mark.parametrize(
    ("action", "message"), [(3, r"outside its space: \(5\."), (4, "state has NaN"), (5, "reward is NaN")]
)
def test_what_is_outside_its_space_raises(action, message):
    with pytest.raises(gridrl.CodeError, match=message):
        train(square(action, 1))


def test_runs_side_by_side_are_the_interpreters_and_a_late_fault_in_some_of_them_is_raised():
    def count(state, action, random):
        return (state[0] + 1,), 1 / (300 - state[0] + random.integers(4)), False

    world = gridrl.Simulator(lambda random: (0,), count, spaces.Discrete(400), spaces.Discrete(2))
    assert_compiles_alike(world, gridrl.QLearning(0.5, 1), runs=16, steps=300)
    with pytest.raises(gridrl.CodeError, match="ZeroDivisionError in count"):
        train(world, runs=16, steps=301, threads=1)


def test_a_fault_in_observe_names_it():
    def seen(state):
        return state[0], 1 / state[1]

    with pytest.raises(gridrl.CodeError, match=r"ZeroDivisionError in seen \("):
        gridrl.Env(square(observe=seen)).reset(seed=0)


def test_a_file_holds_no_code_and_resuming_asks_for_it(tmp_path):
    train(square(), steps=777).save(tmp_path / "square.npz")
    loaded = gridrl.load(tmp_path / "square.npz")
    assert loaded.policy()([0, 0]) in (1, 2)
    for call in (loaded.evaluate, lambda: loaded.resume(steps=1)):
        with pytest.raises(gridrl.GridrlError, match=r"resume\(world="):
            call()
    np.testing.assert_array_equal(loaded.resume(steps=223, world=square()).q, train(square(), steps=1000).q)


def test_whole_numbers_hidden_state_and_closures():
    length = 4

    def walk(state, action, random):
        place, steps = state
        return (max(place + 2 * action - 1, -2), steps + 1), -1.0, place + action > length

    world = gridrl.Simulator(
        lambda random: (random.integers(2), 0),
        walk,
        spaces.Discrete(9, start=-2),
        spaces.Discrete(2),
        observe=lambda state: state[0],
    )
    result = gridrl.train(world, steps=5000, seed=0)
    assert result.q.shape == (1, 9, 2)
    assert set(result.evaluate(30)[0]) == {-4, -5}
    digest, length = world.dynamics().digest, 5
    assert world.dynamics().digest != digest


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: gridrl.Simulator(reset, lambda state, action: 0, SQUARE, spaces.Discrete(2)),
            "step must be a function",
        ),
        (lambda: gridrl.Simulator(reset, step, spaces.Text(3), spaces.Discrete(2)), "observation_space must be"),
        (lambda: gridrl.Simulator(reset, step, SQUARE, SQUARE), "actions must be"),
        (lambda: train(gridrl.Simulator(lambda random: 0.5, step, SQUARE, spaces.Discrete(2))), "tuple of numbers"),
        (
            lambda: train(gridrl.Simulator(reset, lambda s, a, r: (s, 0), SQUARE, spaces.Discrete(2))),
            "next_state, reward",
        ),
        (lambda: train(gridrl.Simulator(reset, step, spaces.Box(0, 1, (3,)), spaces.Discrete(2))), "2 numbers"),
        (lambda: train(square(), device="cuda"), "does not run on CUDA"),
        (lambda: gridrl.solve(square()), "only a finite world"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        call()
