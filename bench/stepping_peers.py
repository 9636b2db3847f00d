"""Jobs that step environments, in gridrl and in its peers. Each returns how many environment steps it took."""

import itertools
import time

import gymnasium as gym
import numpy as np

_SECONDS_A_JOB = 0.01


def driving(step, actions, size):
    """A job of enough calls to last some milliseconds, with actions that were drawn beforehand."""
    actions, calls = itertools.cycle(actions), 1

    def job():
        for action in itertools.islice(actions, calls):
            step(action)
        return calls * size

    job()  # which may compile
    while True:
        began = time.perf_counter()
        job()
        if time.perf_counter() - began > _SECONDS_A_JOB:
            return job
        calls *= 2


def drawn(space, size):
    """Up to 64 batches of actions from one environment's space."""
    batch = gym.vector.utils.batch_space(space, size)
    batch.seed(0)
    return [batch.sample() for _ in range(max(2, min(64, 2**21 // size)))]


def vector(name, size, **settings):
    envs = gym.make_vec(name, size, **settings)
    envs.reset(seed=0)
    return driving(envs.step, drawn(envs.single_action_space, size), size)


def single(name, **settings):
    env = gym.make(name, **settings)
    env.reset(seed=0)
    env.action_space.seed(0)

    def step(action):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    return driving(step, [env.action_space.sample() for _ in range(2000)], 1)


def numpy_lookup(name, size, **settings):
    """The same worlds as NumPy tables, with the same observations, info, time limit and autoreset, and no checks."""
    envs, generator = gym.make_vec(name, size, **settings), np.random.default_rng(0)
    worlds, same_step = list(envs.worlds), settings.get("autoreset_mode") == "SameStep"
    world, (count, actions, width) = worlds[0], worlds[0].model.successor.shape
    successor = np.concatenate([each.model.successor.ravel() + number * count for number, each in enumerate(worlds)])
    successor, mask, reports = successor.astype(np.intp), world.action_mask, world.reported_probability is not None
    reward, terminal, chance = (
        np.concatenate([getattr(each.model, field).ravel() for each in worlds])
        for field in ("reward", "terminal", "probability")
    )
    thresholds = chance.reshape(-1, width).cumsum(axis=1)[:, :-1].T.astype(np.float32, order="C")
    starts = np.array([np.flatnonzero(each.model.start) + number * count for number, each in enumerate(worlds)])
    views = every_view(worlds) if settings.get("observation") == "local" else None

    def started(envs):
        return starts[envs % len(worlds), generator.integers(starts.shape[1], size=len(envs))]

    states, elapsed, ended = started(np.arange(size)), np.zeros(size, np.int32), np.zeros(size, bool)

    def step(action):
        nonlocal states, ended
        outcome = entry = states * actions + action
        if width > 1:
            outcome, draw = entry * width, generator.random(size, np.float32)
            for threshold in thresholds:
                outcome += draw >= threshold.take(entry)
        states, rewards, terminated = successor.take(outcome), reward.take(outcome), terminal.take(outcome)
        np.add(elapsed, 1, out=elapsed)
        truncated, info = elapsed >= world.max_episode_steps, {"prob": chance.take(outcome)} if reports else {}
        again = (terminated | truncated if same_step else ended).nonzero()[0]
        if len(again):
            if same_step:
                info["final_obs"] = np.empty(size, object)
                info["final_obs"][again] = states[again]
            else:
                rewards[again], terminated[again], truncated[again] = 0, False, False
            states[again], elapsed[again] = started(again), 0
        ended = terminated | truncated
        if mask is not None:
            info["action_mask"] = mask.take(states, axis=0)
        return states if views is None else views.take(states, axis=0), rewards, terminated, truncated, info

    return driving(step, drawn(envs.single_action_space, size), size)


def every_view(worlds):
    """A table of local views, by world and cell: NumPy has no quicker way to show them."""
    tables = []
    for world in worlds:
        side, shape = 2 * world.view_radius + 1, world.layout.shape
        walls = np.pad(world.layout.walls, world.view_radius, constant_values=True)
        windows = np.lib.stride_tricks.sliding_window_view(walls, (side, side)).reshape(-1, side * side)
        tables.append(np.hstack([windows, (world.goal - np.indices(shape).reshape(2, -1).T) / shape]))
    return np.concatenate(tables, dtype=np.float32)


def envpool(library, name, size, **settings):
    envs = library.make_gymnasium(name, num_envs=size, seed=0, **settings)
    envs.reset()
    actions = drawn(envs.action_space, size)
    return driving(envs.step, [each.astype(np.int32) if each.dtype == int else each for each in actions], size)


def jax_jobs(name, step, carry, actions):
    """One compiled call for each step, as a loop with a network outside JAX makes; and all the steps in one call."""
    import jax

    actions, one, held = jax.numpy.asarray(np.array(actions)), jax.jit(step), [carry]
    many, (steps, size) = jax.jit(lambda carry, actions: jax.lax.scan(step, carry, actions)), actions.shape[:2]

    def calling(function):
        def call(action):
            held[0], _ = jax.block_until_ready(function(held[0], action))

        return call

    return {
        name: driving(calling(one), list(actions), size),
        f"{name}, scan": driving(calling(many), [actions], steps * size),
    }


def gymnax(library, name, size):
    import jax

    env, parameters = library.make(name)
    keys = jax.random.split(jax.random.key(0), size)

    def step(carry, action):
        key, now = jax.random.split(carry[0])
        observation, state, *outcome, _ = jax.vmap(env.step, (0, 0, 0, None))(
            jax.random.split(now, size), carry[1], action, parameters
        )
        return (key, state), (observation, *outcome)

    _, state = jax.vmap(env.reset, (0, None))(keys, parameters)
    return jax_jobs("gymnax", step, (keys[0], state), drawn(gym.make(name).action_space, size))


def xminigrid(library, name, size):
    """Its view has two channels, and it has no action for done."""
    import jax
    from xminigrid.wrappers import GymAutoResetWrapper

    env, parameters = library.make(name)
    env = GymAutoResetWrapper(env)

    def step(before, action):
        after = jax.vmap(env.step, (None, 0, 0))(parameters, before, action)
        return after, (after.observation, after.reward, after.step_type)

    first = jax.jit(jax.vmap(env.reset, (None, 0)))(parameters, jax.random.split(jax.random.key(0), size))
    return jax_jobs("xminigrid", step, first, drawn(gym.spaces.Discrete(6), size)[:8])


def jumanji(size):
    """The tiny warehouse with four robots. It is spared all resets, though there a collision ends the episode."""
    import jax
    from jumanji.environments.routing.robot_warehouse import RobotWarehouse
    from jumanji.environments.routing.robot_warehouse.generator import RandomGenerator

    floor = {"shelf_rows": 1, "shelf_columns": 3, "column_height": 8}
    env = RobotWarehouse(RandomGenerator(**floor, num_agents=4, sensor_range=1, request_queue_size=4))
    state, _ = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.PRNGKey(0), size))
    return jax_jobs("Jumanji", jax.vmap(env.step), state, drawn(gym.spaces.MultiDiscrete([5] * 4), size)[:4])
