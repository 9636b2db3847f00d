"""Playing policies, to score them."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile import rng
from gridrl.engine.cpu.stepper import Stepper
from gridrl.engine.task import Counts
from gridrl.planning.scoring import scorer_of
from gridrl.training.results.policy import chosen, draws
from gridrl.training.setup.encoding import Encoding
from gridrl.worlds.batching import batch_of
from gridrl.worlds.world import World

Played = tuple[NDArray[np.float64], NDArray[np.bool_]]

_ENVS_AT_ONCE = 2**14
_NEGLIGIBLE_WEIGHT = 1e-12
# With no time limit. In a finite world, endless circling is recognised at once, so only long episodes get this far.
_MOST_STEPS, _MOST_FINITE_STEPS = 10**5, 10**6


def play(
    world: World, choices: NDArray[Any], run_ids: Counts, encoding: Encoding | None, episodes: int, seed: int
) -> Played:
    """The `(policies, episodes)` returns of the policies in `choices`, and which episodes had to be cut.

    Each run has starts and draws of its own, or an interval over runs would leave out the luck that they all shared.
    Every episode has an environment to itself: counting the first to finish would favour short ones.
    `encoding` is None for a finite world, whose states are the table's rows.
    """
    at_once = max(1, _ENVS_AT_ONCE // episodes)
    batches = (slice(first, first + at_once) for first in range(0, len(choices), at_once))
    played = (_play(world, choices[runs], run_ids[runs], encoding, episodes, seed) for runs in batches)
    returns, cut = zip(*played, strict=True)
    return np.concatenate(returns).reshape(-1, episodes), np.concatenate(cut).reshape(-1, episodes)


def _play(
    world: Any, choices: NDArray[Any], run_ids: Counts, encoding: Encoding | None, episodes: int, seed: int
) -> Played:
    envs = np.arange(len(choices) * episodes)
    policy, episode = np.divmod(envs, episodes)
    stepper = Stepper(batch_of(world, len(envs), observed=False), world.max_episode_steps)
    stepper.seed(envs, keys := rng.stream_keys(seed, rng.EVALUATION, run_ids[policy], episode))
    out = stepper.reset(envs)
    observations = stepper.observations(out.shown)

    unlimited = world.max_episode_steps is None
    scorer = scorer_of(world) if unlimited and world.finite else None
    if scorer:
        rest, settled = scorer.values_and_recurrence(choices)
        if world.gamma < 1 and (draws(choices) or not scorer.mdp.deterministic):  # circling leaves something to chance
            settled &= scorer.mdp.absorbing

    returns, cut, playing, weight = np.zeros(len(envs)), np.zeros(len(envs), bool), envs, 1.0
    for steps in itertools.count(1):
        states = observations if encoding is None else encoding.states_of(observations)
        columns = chosen(choices, policy, states, partial(_fractions, keys, steps))
        actions = columns if encoding is None else encoding.levels[columns]
        stepper.step(actions.astype(stepper.action_type), out)
        returns[playing] += weight * out.rewards[playing]
        playing, weight = playing[~stepper.ended[playing]], weight * world.gamma
        enough = unlimited and (weight < _NEGLIGIBLE_WEIGHT or steps >= (_MOST_FINITE_STEPS if scorer else _MOST_STEPS))
        if scorer and (stops := settled[policy[playing], observations[playing]] | enough).any():
            stopped, playing = playing[stops], playing[~stops]
            returns[stopped] += weight * rest[policy[stopped], observations[stopped]]
            cut[stopped] = ~scorer.mdp.absorbing[observations[stopped]]
        if enough or not len(playing):
            break
    cut[playing] = True
    return returns, cut


def _fractions(keys: NDArray[np.uint64], step: int) -> NDArray[np.float64]:
    """One for each environment, from 0 to 1, for a policy that draws its actions."""
    return (rng.split_mix(keys ^ np.uint64(step)) >> 11) * 2.0**-53
