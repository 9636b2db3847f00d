"""The planner beside value iteration to 1e-9, and the time to score one large table."""

import copy
import itertools

import numpy as np
import pytest
from scipy import sparse

import gridrl
from gridrl.worlds.finite.model import Model
from tests.planning.worlds import car_rental_arrays

TOLERANCE = 1e-9


def slippery_floor():
    return gridrl.Warehouse(gridrl.Layout(np.zeros((180, 180))), (179, 179), slip=0.2)


def random_mdp(states=4000, actions=4, outcomes=5):
    random, shape = np.random.default_rng(0), (states, actions, outcomes)
    model = Model(
        probability=random.dirichlet(np.ones(outcomes), shape[:2]),
        successor=random.integers(states, size=shape, dtype=np.int32),
        reward=random.normal(size=shape),
        terminal=np.zeros(shape, bool),
        legal=np.ones(shape[:2], bool),
        start=np.full(states, 1 / states),
    )
    return gridrl.FiniteWorld(model, gamma=0.95)


def racetrack():
    """After Sutton and Barto's exercise 5.12: a right turn of 3,948 cells, at speeds of 0 to 4 along each axis.

    One time in ten the speed doesn't change. A car that leaves the track starts again from the middle of the line.
    """
    track = np.zeros((97, 72), bool)
    track[:, :28] = track[:28] = True
    cells = np.argwhere(track)
    number = np.full((97 + 8, 72 + 8), -1)
    number[tuple(cells.T + 4)] = np.arange(len(cells))
    cell, up, right = (each.reshape(-1, 1, 1) for each in np.indices((len(cells), 5, 5)))
    pushes = np.array(list(itertools.product((-1, 0, 1), repeat=2)))[:, None] * np.array([1, 0])[:, None]
    up, right = np.clip(up + pushes[..., 0], 0, 4), np.clip(right + pushes[..., 1], 0, 4)
    row, column = cells[cell, 0] - up, cells[cell, 1] + right
    landed, start = number[row + 4, column + 4], (len(cells) - 14) * 25
    successor = np.where(landed < 0, start, landed * 25 + up * 5 + right).astype(np.int32)
    model = Model(
        probability=np.broadcast_to([0.9, 0.1], successor.shape),
        successor=successor,
        reward=np.full(successor.shape, -1.0),
        terminal=(column >= 72) & (row >= 0) & (row < 28),
        legal=np.ones(successor.shape[:2], bool),
        start=(np.arange(len(successor)) == start) + 0.0,
    )
    return gridrl.FiniteWorld(model)


def afresh(world):
    """The planner keeps what it has worked out about a model, and no round may gain from an earlier one."""
    return gridrl.FiniteWorld(copy.copy(world.model), gamma=world.gamma)


def iterate(backup, states):
    values = np.zeros(states)
    while np.abs((new := backup(values)) - values).max() >= TOLERANCE:
        values = new
    return new


def numpy_value_iteration(world):
    model = world.model
    reward, onward = (model.probability * model.reward).sum(axis=2), world.gamma * model.probability * ~model.terminal
    return iterate(
        lambda values: (reward + np.einsum("sak,sak->sa", onward, values.take(model.successor))).max(axis=1),
        model.states,
    )


def transitions(model, order):
    """Expected rewards, and a sparse row of chances for each, with the axes in this order. Column -1 is the end."""
    chance, after = (
        each.transpose(order) for each in (model.probability, np.where(model.terminal, model.states, model.successor))
    )
    begins = np.arange(0, chance.size + 1, chance.shape[2], dtype=np.int32)
    moves = sparse.csr_array((chance.ravel(), after.ravel(), begins), shape=(len(begins) - 1, model.states + 1))
    return np.einsum("abk,abk->ab", chance, model.reward.transpose(order)), moves


def sparse_value_iteration(world):
    """The fastest layout that we found: one sparse product a sweep, with actions on the slow axis."""
    reward, moves = transitions(world.model, (1, 0, 2))
    moves = world.gamma * moves[:, :-1]
    return iterate(lambda values: (reward + (moves @ values).reshape(reward.shape)).max(axis=0), world.model.states)


def discrete_dp(quantecon, world):
    """Its fastest method here. It needs a discount."""
    reward, moves = transitions(world.model, (0, 1, 2))
    states, actions = np.indices(reward.shape).reshape(2, -1)
    problem = quantecon.markov.DiscreteDP(
        reward.ravel(), sparse.csr_matrix(moves[:, :-1]), world.gamma, states, actions
    )
    return problem.solve("modified_policy_iteration", epsilon=TOLERANCE, max_iter=10**4).v


@pytest.mark.parametrize(
    ("case", "build"),
    [
        ("180 x 180 floor, slip 0.2", slippery_floor),
        ("random, 4,000 states", random_mdp),
        ("racetrack, 98,700 states", racetrack),
    ],
)
def test_solving(race, peer, case, build):
    world, found = build(), {}
    solvers = {
        "gridrl": lambda: gridrl.solve(afresh(world)).values,
        "NumPy value iteration": lambda: numpy_value_iteration(world),
        "SciPy sparse value iteration": lambda: sparse_value_iteration(world),
    }
    if world.gamma < 1 and (quantecon := peer("quantecon")):
        solvers["QuantEcon"] = lambda: discrete_dp(quantecon, world)

    def job(name):
        found[name] = solvers[name]()
        return 1

    records = race("planning", case, {name: lambda name=name: job(name) for name in solvers}, rounds=5)
    for name, values in found.items():
        records[name]["difference"] = float(np.abs(values - found["gridrl"]).max())
        assert records[name]["difference"] < 1e-6


def relative_value_iteration(world):
    reward, moves = transitions(world.model, (1, 0, 2))
    moves, values = moves[:, :-1], np.zeros(world.model.states)
    while np.ptp(change := (reward + (moves @ values).reshape(reward.shape)).max(axis=0) - values) >= TOLERANCE:
        values += change - change[0]
    return change[0]


def backward_induction(world, steps):
    reward, moves = transitions(world.model, (1, 0, 2))
    moves, values = world.gamma * moves[:, :-1], np.zeros(world.model.states)
    for _ in range(steps):
        values = (reward + (moves @ values).reshape(reward.shape)).max(axis=0)
    return values


def dense_policy_iteration(P, R, gamma):
    states, policy = np.arange(len(P)), R.argmax(axis=1)
    while True:
        values = np.linalg.solve(np.eye(len(P)) - gamma * P[states, policy], R[states, policy])
        policy, before = (R + gamma * P @ values).argmax(axis=1), policy
        if (policy == before).all():
            return values


def test_other_questions(race):
    world, (P, R) = random_mdp(), car_rental_arrays()
    cases = {
        "Jack's car rental: from arrays to values": (
            lambda: gridrl.solve(gridrl.FiniteWorld.from_arrays(P, R, 0, gamma=0.9)).values,
            lambda: dense_policy_iteration(P, R, 0.9),
        ),
        "random, 4,000 states: best gain": (
            lambda: gridrl.solve(afresh(world), average=True).gain,
            lambda: relative_value_iteration(world),
        ),
        "random, 4,000 states: horizon 200": (
            lambda: gridrl.solve(afresh(world), horizon=200).values,
            lambda: backward_induction(world, 200),
        ),
    }
    for case, (ours, theirs) in cases.items():
        assert np.abs(ours() - theirs()).max() < 1e-6
        jobs = {"gridrl": ours, "NumPy and SciPy": theirs}
        race("other questions", case, {name: lambda job=job: job() is not None for name, job in jobs.items()}, rounds=5)


def test_building(race):
    random = np.random.default_rng(0)
    arrays = list(zip(random.dirichlet(np.ones(10), (1000, 10, 3)), random.normal(size=(1000, 10, 3)), strict=True))

    def step(state, action):
        return [(0.5, min(state + action, 9), 1.0, state == 9), (0.5, 0, 0.0, False)]

    jobs = {
        "From arrays": lambda: len([gridrl.FiniteWorld.from_arrays(P, R, 0) for P, R in arrays]),
        "From a function": lambda: len([gridrl.FiniteWorld.from_function(10, 3, step, 0) for _ in arrays]),
    }
    race("building", "1,000 worlds of 10 states and 3 actions", jobs, rounds=3)


@pytest.mark.parametrize("slip", [0.0, 0.1])
def test_scoring(race, slip):
    """Each round has a new world, whose optimum isn't yet known. The policy goes down, and then right."""
    layout, rounds = gridrl.Layout(np.zeros((1000, 1000))), 1 if slip else 3
    policy = np.where(np.arange(10**6) < 999_000, 2, 1)
    worlds = [gridrl.Warehouse(layout, (999, 999), slip=slip) for _ in range(rounds)]
    gridrl.solve(random_mdp())  # compiles

    scored = []

    def score():
        scored.append(gridrl.evaluate(worlds.pop(), policy))
        assert scored[-1].expected_return < 0
        return 1

    def gap():
        assert (scored.pop().gap > 0) == (slip > 0)
        return 1

    jobs = {"Its expected return": score, "Then its gap": gap}
    race("scoring", f"1,000 x 1,000 floor, slip {slip:g}", jobs, rounds=rounds, warm_up=False)
