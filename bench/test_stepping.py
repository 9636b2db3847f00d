"""Environment steps per second, through each library's public API, with fresh arrays and random actions."""

import gymnasium as gym
import pytest

import gridrl
from bench import stepping_peers as jobs

SIZE = 4096
ROUNDS = 31
WAREHOUSE, RWARE = "gridrl/Warehouse-v0", "rware-tiny-4ag-v2"
TOWNS = gridrl.generate_layouts("city_blocks", 256, (13, 13), seed=0, random_goal=True)
CASES = {
    "Warehouse": (WAREHOUSE, {}),
    "Warehouse, same-step resets": (WAREHOUSE, {"autoreset_mode": "SameStep"}),
    "Warehouse, slip": (WAREHOUSE, {"slip": 0.1}),
    "DeliveryTruck, local view of 256 layouts": ("gridrl/DeliveryTruck-v0", {"layouts": TOWNS, "observation": "local"}),
    **{name[:-3]: (f"gridrl/{name}", {}) for name in ("FrozenLake-v1", "Taxi-v4")},
    **{name[:-3]: (f"gridrl/{name}", {}) for name in ("CartPole-v1", "MountainCar-v0", "Pendulum-v1")},
}
IN_ENVPOOL = {"FrozenLake": "FrozenLake-v1", "Taxi": "Taxi-v3"}
CONTINUOUS = {"CartPole": "CartPole-v1", "MountainCar": "MountainCar-v0", "Pendulum": "Pendulum-v1"}


def numpy_cartpole(size):
    return jobs.vector("CartPole-v1", size, vectorization_mode="vector_entry_point")


def racers(case, size, peer):
    """gridrl, and every peer that has the world."""
    name, settings = CASES[case]
    racing = {"gridrl": jobs.vector(name, size, **settings)}
    if case not in CONTINUOUS:
        racing["NumPy look-up"] = jobs.numpy_lookup(name, size, **settings)
    if case == "CartPole":
        racing["Gymnasium, NumPy"] = numpy_cartpole(size)
    if (original := (IN_ENVPOOL | CONTINUOUS).get(case)) and size <= SIZE and (library := peer("envpool")):
        racing["EnvPool"] = jobs.envpool(library, original, size)
    if case in CONTINUOUS and (library := peer("gymnax")):
        racing |= jobs.gymnax(library, CONTINUOUS[case], size)
    return racing


@pytest.mark.parametrize("case", CASES)
def test_worlds(race, peer, case):
    race("stepping", case, racers(case, SIZE, peer), ROUNDS)


@pytest.mark.parametrize("size", [1, 64, 262_144])
@pytest.mark.parametrize("case", ["Warehouse", "CartPole"])
def test_sizes(race, peer, case, size):
    race("batch sizes", f"{case}, {size:,}", racers(case, size, peer), 9)


@pytest.mark.parametrize("case", [*CASES][:5] + ["CartPole"])  # noqa: RUF005
def test_beside_a_yardstick(race, case):
    """Not the same work: Gymnasium's one vectorised environment stands for the speed of the machine."""
    name, settings = CASES[case]
    racing = {"gridrl": jobs.vector(name, SIZE, **settings), "Gymnasium's NumPy CartPole": numpy_cartpole(SIZE)}
    race("stepping yardstick", case, racing, ROUNDS)


def test_rware(race, peer):
    racing = {
        "gridrl": jobs.vector(f"gridrl/{RWARE}", SIZE),
        "gridrl, one thread": jobs.vector(f"gridrl/{RWARE}", SIZE, threads=1),
    }
    if peer("rware"):
        racing["rware"] = jobs.single(RWARE, disable_env_checker=True)
    if peer("jumanji"):
        racing |= jobs.jumanji(SIZE)
    race("rware", RWARE, racing, 15)


@pytest.mark.parametrize("robots", [10, 100, 1000])
def test_robots(race, robots):
    """Robot steps on one floor, which are as quick for many robots as for few if a step's time is linear in them."""
    [floor] = gridrl.generate_layouts("aisles", 1, (60, 80), seed=0)
    stepping = jobs.vector(f"gridrl/{RWARE}", 64, layout=floor, n_agents=robots, request_queue_size=None, threads=1)
    race("robots", f"{robots:,} robots", {"gridrl": lambda: stepping() * robots}, 15)


@pytest.mark.parametrize("name", ["Taxi-v4", "FrozenLake-v1", "CliffWalking-v1", *CONTINUOUS.values()])
def test_single(race, name):
    race("single", name, {"gridrl": jobs.single(f"gridrl/{name}"), "Gymnasium": jobs.single(name)}, 15)


def test_opening_a_pool(race):
    pool = []

    def generate():
        pool[:] = gridrl.generate_layouts("city_blocks", 100_000, (16, 16), seed=0, random_goal=True)
        return len(pool)

    def open_it():
        gym.make_vec(WAREHOUSE, 64, layouts=pool, resample=True, observation="local")
        return len(pool)

    race("pools", "generating 100,000 layouts of 16 x 16", {"gridrl": generate}, 3, memory=True, warm_up=False)
    race("pools", "opening them", {"gridrl": open_it}, 3, memory=True, warm_up=False)


def test_seeded_sb3_reset(race, peer):
    if peer("stable_baselines3"):
        from gridrl.envs.sb3 import SB3VecEnv

        envs = SB3VecEnv(WAREHOUSE, 65_536)
        race("seeding", "SB3VecEnv, 65,536", {"gridrl": lambda: len(envs.seed(0)) and len(envs.reset())})


def test_pufferlib():
    pytest.skip(
        "PufferLib can't be installed beside gridrl: 3.0.0 has no wheel, and its build downloads files from outside "
        "the package index; 2.0.2 needs NumPy 1.23.3 and Gymnasium 0.29, and its wheel lacks its warehouse's module"
    )
