"""Deep Q-learning: rounds of playing, fitting and validating."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from gridrl.checks import real_number, whole_number
from gridrl.compile.rng import resolve_seed
from gridrl.envs.vector import VectorEnv
from gridrl.errors import Interrupted
from gridrl.neural.experience import Array, Collector, Replay, Transitions
from gridrl.neural.network import ACTIONS, QNetwork
from gridrl.worlds.classic_control.cartpole import CartPole

_ENVS, _STEPS_PER_ROUND = 128, 64
_UPDATES_PER_ROUND, _BATCH = 32, 256
_REPLAY_CAPACITY = 2**16
_VALIDATION_EPISODES = 100


@dataclass
class NeuralResult:
    """What `train` learned.

    Attributes:
        network: the one with the best validation score.
        seed: the one that training used.
        scores: each round's mean return over fresh episodes of gridrl's CartPole.
        reached: whether a score reached `stop_at`.
        steps: the environment steps learned from.
        validation_steps: those played only for scores.
        updates: Adam's steps.
        seconds: how long training took.

    Examples:
        >>> from gridrl import neural
        >>> neural.train(steps=1, seed=0).policy()([0, 0, 0.1, 0]) in (0, 1)
        True
    """

    network: QNetwork = field(repr=False)
    seed: int
    scores: list[float] = field(default_factory=list, repr=False)
    reached: bool = False
    steps: int = 0
    validation_steps: int = 0
    updates: int = 0
    seconds: float = 0.0

    def policy(self) -> Callable[[Any], Any]:
        """Maps an observation, or a batch of them, to the greedy action."""
        return self.network.act


def train(
    *,
    steps: int = 2_000_000,
    stop_at: float | None = 495.0,
    seed: int | None = None,
    epsilon: float = 0.5,
    lookahead: int = 32,
    gamma: float = 0.99,
    learning_rate: float = 0.001,
) -> NeuralResult:
    """Learn CartPole-v1 with a 4-64-2 network, on one thread.

    Args:
        steps: the budget. Training ends with the round, of about 8,000 steps, in which it runs out.
        stop_at: the validation score that ends training early; None spends the whole budget.
        seed: by default a fresh one, which the result reports.
        epsilon: the chance of a random action, after a first round that is all random.
        lookahead: how many rewards a target sums before it bootstraps; 1 is plain Q-learning.
        gamma: the discount.
        learning_rate: Adam's.

    Examples:
        >>> from gridrl import neural
        >>> len(neural.train(steps=1, seed=0).scores)  # one round
        1
    """
    world = CartPole()
    steps, seed = whole_number("steps", steps), resolve_seed(seed)
    stop_at = None if stop_at is None else real_number("stop_at", stop_at, 0, world.max_episode_steps or np.inf)
    epsilon, gamma = real_number("epsilon", epsilon, 0, 1), real_number("gamma", gamma, 0, 1)
    lookahead = whole_number("lookahead", lookahead, 1, _STEPS_PER_ROUND)
    learning_rate = real_number("learning_rate", learning_rate, 0, 1)

    began, random = time.perf_counter(), np.random.default_rng(seed)
    # A reward of -1 for falling ranks policies as 1 a step does, and keeps values within Adam's reach of zero.
    collector = Collector(VectorEnv(CartPole(sutton_barto_reward=True), _ENVS), seed, gamma, lookahead)
    replay, validation = Replay(_REPLAY_CAPACITY), VectorEnv(world, _VALIDATION_EPISODES)
    with _learning_mode():
        online = QNetwork(random)
        target, result = copy.deepcopy(online), NeuralResult(copy.deepcopy(online), seed)
        optimiser = torch.optim.Adam(online.parameters(), learning_rate, fused=True)
        try:
            while result.steps < steps and not result.reached:
                choose = partial(_explore, target, random, epsilon if result.steps else 1.0)
                played = collector.collect(choose, _STEPS_PER_ROUND)
                replay.add(played)
                fit(online, target, optimiser, replay.sample(random, (_UPDATES_PER_ROUND, _BATCH)))
                returns = _play(target, validation, int(random.integers(2**62)))
                if (score := float(returns.mean())) >= max(result.scores, default=0):
                    result.network = copy.deepcopy(target)
                result.scores.append(score)
                result.reached = stop_at is not None and score >= stop_at
                result.steps += len(played.actions)
                result.validation_steps += int(returns.sum())  # a step pays 1
                result.updates += _UPDATES_PER_ROUND
        except KeyboardInterrupt:
            raise Interrupted(result) from None
        finally:
            result.seconds = time.perf_counter() - began
    return result


def fit(online: QNetwork, target: QNetwork, optimiser: torch.optim.Optimizer, batches: Transitions) -> None:
    """Take one step on the squared TD error for each batch, then make `target` the mean of the weights visited.

    The two actions' values differ by less than one of Adam's steps shakes them, so only the mean is fit to play.
    """
    observations, actions, rewards, discounts, later = map(torch.from_numpy, batches)
    with torch.no_grad():
        wanted = rewards + discounts * target(later).amax(dim=-1)
    pairs = [
        (mean.detach(), weights.detach())
        for mean, weights in zip(target.parameters(), online.parameters(), strict=True)
    ]
    for count, (seen, taken, values) in enumerate(
        zip(observations, actions[..., None], wanted[..., None], strict=True), 1
    ):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(online(seen).gather(1, taken), values).backward()
        optimiser.step()
        for mean, weights in pairs:
            mean.lerp_(weights, 1 / count)


def _explore(network: QNetwork, random: np.random.Generator, epsilon: float, observations: Array) -> Array:
    count = len(observations)
    return np.where(random.random(count) < epsilon, random.integers(ACTIONS, size=count), network.greedy(observations))


def _play(network: QNetwork, envs: VectorEnv, seed: int) -> Array:
    """The greedy return of each environment's first episode."""
    observations, _ = envs.reset(seed=seed)
    returns, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(network.greedy(observations))
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return returns


@contextmanager
def _learning_mode() -> Iterator[None]:
    """Gradients on, and one thread: sums then keep their order, and more threads only slow so small a network."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
