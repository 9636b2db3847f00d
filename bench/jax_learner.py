"""Q-learning on the classic floor as a JAX scan: a baseline for gridrl, on whichever device JAX picks.

It does less than gridrl: it breaks no ties, has no time limit and records no episodes.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

import gridrl

ALPHA, GAMMA, EPSILON = 0.9, 0.9, 0.1
_STEPS_PER_DRAW = 50  # random numbers are made in bulk, for this many steps of every run


def make_learner(runs: int, steps: int, initial: float = 0) -> Callable[[int], jax.Array]:
    """A compiled function from a seed to the tables, shaped `(runs, states, actions)`."""
    model = gridrl.Warehouse().model
    states, actions = model.legal.shape
    successors = jnp.asarray(model.successor.ravel(), jnp.int32)
    rewards, terminals = jnp.asarray(model.reward.ravel(), jnp.float32), jnp.asarray(model.terminal.ravel())
    starts = jnp.asarray(np.flatnonzero(model.start), jnp.int32)
    first_rows = jnp.arange(runs, dtype=jnp.int32) * states

    def take(array, positions):
        return array.at[positions].get(mode="promise_in_bounds")

    def start_from(bits):
        return take(starts, ((bits & 0x3FFF) * len(starts)) >> 14)

    def step(carry, bits):
        # One word serves a step: 16 bits for whether to explore, 2 for which way, and 14 for the next start.
        q, state, row = carry
        explore = (bits >> 16) < round(EPSILON * 2**16)
        action = jnp.where(explore, ((bits >> 14) & 3).astype(jnp.int32), row.argmax(axis=1))
        entry = state * actions + action
        after, ended = take(successors, entry), take(terminals, entry)
        future = jnp.where(ended, 0.0, take(q, first_rows + after).max(axis=1))
        value = jnp.take_along_axis(row, action[:, None], axis=1, mode="promise_in_bounds")[:, 0]
        value += ALPHA * (take(rewards, entry) + GAMMA * future - value)
        q = q.at[first_rows + state, action].set(
            value, unique_indices=True, indices_are_sorted=True, mode="promise_in_bounds"
        )
        state = jnp.where(ended, start_from(bits), after)
        return (q, state, take(q, first_rows + state)), None

    def stretch(carry, key, length):
        return jax.lax.scan(step, carry, jax.random.bits(key, (length, runs), jnp.uint32))[0]

    @jax.jit
    def learn(seed):
        whole, rest = divmod(steps, _STEPS_PER_DRAW)
        keys = jax.random.split(jax.random.key(seed, impl="rbg"), whole + 2)
        state = start_from(jax.random.bits(keys[0], (runs,), jnp.uint32))
        tables = jnp.full((runs * states, actions), initial, jnp.float32)
        carry = tables, state, tables[:runs]
        carry, _ = jax.lax.scan(lambda carry, key: (stretch(carry, key, _STEPS_PER_DRAW), None), carry, keys[2:])
        return stretch(carry, keys[1], rest)[0].reshape(runs, states, actions)

    return learn


def make_job(runs: int = 4096, steps: int = 4000) -> Callable[[], int]:
    """A job, already compiled and warm, that trains fresh tables and returns the updates that it made."""
    learn = make_learner(runs, steps)

    def job() -> int:
        learn(0).block_until_ready()
        return runs * steps

    job()
    return job
