"""Environment steps per second, through each library's public API, with actions drawn beforehand."""

import functools
import itertools

import gymnasium as gym
import numpy as np
import pytest

import gridrl

SIZES = (1, 64, 4096, 262_144)


def driving(step, actions, size, steps_a_call=3_000_000):
    """A job of enough calls to last some milliseconds."""
    calls = max(2, min(2000, steps_a_call // size))

    def job():
        for action in itertools.islice(itertools.cycle(actions), calls):
            step(action)
        return calls * size

    return job


def drawn(choices, size):
    return list(np.random.default_rng(0).integers(choices, size=(min(64, 2**21 // size), size)))


def vector(name, size, slow=False, **settings):
    envs = gym.make_vec(name, size, **settings)
    envs.reset(seed=0)
    return driving(envs.step, drawn(envs.single_action_space.n, size), size, 20_000 if slow else 3_000_000)


def sync(name, largest, size):
    if size > largest:
        pytest.skip("SyncVectorEnv and EnvPool are left out where making the environments takes too long")
    return vector(name, size, slow=True, vectorization_mode="sync")


def envpool(name, size):
    pool = pytest.importorskip("envpool", reason="envpool is not installed")
    if size > 4096:
        pytest.skip("SyncVectorEnv and EnvPool are left out where making the environments takes too long")
    envs = pool.make_gymnasium(name, num_envs=size, seed=0)
    envs.reset()
    return driving(envs.step, [each.astype(np.int32) for each in drawn(envs.action_space.n, size)], size, 50_000)


def gymnax(name, scan, size):
    library = pytest.importorskip("gymnax", reason="gymnax is not installed")
    import jax

    env, parameters = library.make(name)
    keys = jax.random.split(jax.random.key(0, impl="rbg"), size)
    _, state = jax.vmap(env.reset, (0, None))(keys, parameters)
    actions = jax.numpy.asarray(np.array(drawn(env.num_actions, size)))

    def step(carry, action):
        key, now = jax.random.split(carry[0])
        observation, state, *outcome, _ = jax.vmap(env.step, (0, 0, 0, None))(
            jax.random.split(now, size), carry[1], action, parameters
        )
        return (key, state), (observation, *outcome)

    each, one, many = list(actions), jax.jit(step), jax.jit(functools.partial(jax.lax.scan, step))

    def job():
        carry = keys[0], state
        if scan:
            jax.block_until_ready(many(carry, actions))
        for action in () if scan else each:
            carry, _ = jax.block_until_ready(one(carry, action))
        return actions.size

    return job


def numpy_lookup(size):
    """The warehouse as tables, with next-step autoreset and a time limit, and no checks."""
    world, generator = gridrl.Warehouse(), np.random.default_rng(0)
    successor, reward, terminal = (
        each.ravel() for each in (world.model.successor.astype(int), world.model.reward, world.model.terminal)
    )
    starts = np.flatnonzero(world.model.start)
    states, elapsed, ended = generator.choice(starts, size), np.zeros(size, np.int32), np.zeros(size, bool)

    def step(actions):
        nonlocal states, ended
        entry, again = states * 4 + actions, ended.nonzero()[0]
        states, rewards, terminated = successor.take(entry), reward.take(entry), terminal.take(entry)
        np.add(elapsed, 1, out=elapsed)
        if len(again):
            states[again], rewards[again] = starts[generator.integers(len(starts), size=len(again))], 0
            terminated[again], elapsed[again] = False, 0
        truncated = elapsed >= world.max_episode_steps
        ended = terminated | truncated
        return states, rewards, terminated, truncated

    return driving(step, drawn(4, size), size)


def copying(size):
    outputs = np.ones(size, int), np.ones(size), np.ones(size, bool), np.ones(size, bool)
    return driving(lambda _: [each.copy() for each in outputs], [None], size)


def row(build, *arguments, **settings):
    return functools.partial(build, *arguments, **settings)


ROWS = {
    "Gymnasium NumPy CartPole": row(vector, "CartPole-v1", vectorization_mode="vector_entry_point"),
    "gridrl Warehouse": row(vector, "gridrl/Warehouse-v0"),
    "gridrl Warehouse, one thread": row(vector, "gridrl/Warehouse-v0", threads=1),
    "gridrl Warehouse, copy=False": row(vector, "gridrl/Warehouse-v0", copy=False),
    "gridrl DeliveryTruck": row(vector, "gridrl/DeliveryTruck-v0"),
    "gridrl Taxi": row(vector, "gridrl/Taxi-v4"),
    "gridrl FrozenLake": row(vector, "gridrl/FrozenLake-v1"),
    "gridrl CartPole": row(vector, "gridrl/CartPole-v1"),
    "NumPy look-up Warehouse": numpy_lookup,
    "only copying the outputs": copying,
    "Gymnasium SyncVectorEnv CartPole": row(sync, "CartPole-v1", 4096),
    "Gymnasium SyncVectorEnv Taxi": row(sync, "Taxi-v4", 64),
    "EnvPool CartPole": row(envpool, "CartPole-v1"),
    "EnvPool Taxi": row(envpool, "Taxi-v3"),
    "gymnax CartPole, jit": row(gymnax, "CartPole-v1", False),
    "gymnax CartPole, scan": row(gymnax, "CartPole-v1", True),
    "gymnax FourRooms, scan": row(gymnax, "FourRooms-misc", True),
}


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("size", SIZES)
def test_vector(race, name, size):
    # Each row is timed for a second or more, so that one busy moment on a shared machine can't move its median.
    rounds = 101 if name.startswith(("gridrl", "NumPy", "only")) else 9
    race("stepping", name, size, ROWS[name](size), rounds=rounds)


@pytest.mark.parametrize("library", ["Gymnasium", "gridrl"])
@pytest.mark.parametrize(
    "name", ["Taxi-v4", "FrozenLake-v1", "CliffWalking-v1", "CartPole-v1", "MountainCar-v0", "Pendulum-v1"]
)
def test_single(race, name, library):
    env = gym.make(f"gridrl/{name}" if library == "gridrl" else name)
    env.reset(seed=0)
    env.action_space.seed(0)

    def step(action):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    race("single", name, library, driving(step, [env.action_space.sample() for _ in range(2000)], 1))
