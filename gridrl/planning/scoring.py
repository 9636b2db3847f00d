"""Exact expected returns of an episode as an environment plays it, time limit included."""

import numpy as np
from numpy.typing import NDArray

from gridrl.planning.structure import traps
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.model import Model
from gridrl.worlds.world import World

Floats = NDArray[np.float64]

FOR_EVER = 2**80
_SETTLED = 1e-13
_NEGLIGIBLE = 21  # e ** -21 is below a billionth
_ENTRIES_AT_ONCE = 2**20


def horizon(world: World) -> int:
    """How long a scored episode may last. Without a time limit, a looping policy needs one all the same."""
    states = world.model.states if isinstance(world, FiniteWorld) else 0
    until_negligible = min(_NEGLIGIBLE / (1 - world.gamma), 10**6) if world.gamma < 1 else 0
    return world.max_episode_steps or max(1000, 4 * states, int(until_negligible))


def action_values(model: Model, values: Floats, gamma: float) -> Floats:
    return (model.probability * (model.reward + gamma * np.where(model.terminal, 0, values[model.successor]))).sum(
        axis=2
    )


def best_return(world: FiniteWorld) -> float:
    """The most that any policy can expect, by backward induction. It may know the time, as no table does."""
    model, values = world.model, np.zeros(world.model.states)
    avoidable = traps(model) & (model.start == 0)
    for _ in range(horizon(world)):
        before, values = (
            values,
            np.where(model.legal, action_values(model, values, world.gamma), -np.inf).max(axis=1),
        )
        # A trap that nobody chooses now, and that is only getting worse, will never be chosen.
        sinking = (values[avoidable] <= before[avoidable]).all()
        watched = model.reachable & ~(avoidable & sinking)
        if _settled(before[watched], values[watched]):
            break
    return float(model.start @ values)


def policy_returns(world: FiniteWorld, policies: NDArray[np.intp]) -> Floats:
    """What each row of `policies`, an action for every state, can expect."""
    model = world.model
    at_once = max(1, _ENTRIES_AT_ONCE // model.successor[:, 0].size)
    batches = (policies[first : first + at_once] for first in range(0, len(policies), at_once))
    # Summed row by row: a matrix product would round differently for batches of different sizes.
    return np.concatenate([(_values(world, batch) * model.start).sum(axis=1) for batch in batches])


def deterministic_values(reward: Floats, onward: Floats, successor: NDArray[np.integer], steps: int) -> Floats:
    """The sum of `steps` discounted rewards from each state. Each pass doubles the steps that one hop covers."""
    values = np.zeros_like(reward)
    while steps and onward.any():
        if steps & 1:
            values = reward + onward * values[successor]
        reward, onward, successor = (
            reward + onward * reward[successor],
            onward * onward[successor],
            successor[successor],
        )
        steps >>= 1
    return reward if steps else values


def _values(world: FiniteWorld, policies: NDArray[np.intp]) -> Floats:
    model = world.model
    chosen = np.arange(model.states), policies
    chance = model.probability[chosen] * model.reachable[:, None]
    reward = (chance * model.reward[chosen]).sum(axis=2)
    onward = world.gamma * chance * ~model.terminal[chosen]
    successor = model.successor[chosen] + model.states * np.arange(len(policies))[:, None, None]
    if model.deterministic:
        return deterministic_values(reward.ravel(), onward.ravel(), successor.ravel(), horizon(world)).reshape(
            reward.shape
        )
    values, moving = np.zeros_like(reward), np.ones(len(policies), bool)
    for _ in range(horizon(world)):
        before = values
        values = np.where(moving[:, None], reward + np.einsum("psk,psk->ps", onward, values.take(successor)), values)
        moving = ~_settled(before, values)
        if not moving.any():
            break
    return values


def _settled(before: Floats, after: Floats) -> NDArray[np.bool_]:
    return np.abs(after - before).max(axis=-1) <= _SETTLED * np.abs(after).max(axis=-1)
