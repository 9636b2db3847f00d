"""Training on the GPU gives what training on the CPU gives."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest

import gridrl
from gridrl import (
    UCB,
    DoubleQLearning,
    EpsilonGreedy,
    ExpectedSarsa,
    Exponential,
    Follow,
    Linear,
    Noise,
    QLearning,
    Sarsa,
    Softmax,
)
from gridrl.engine.learning import programs
from gridrl.sweeps.blocks import Plan

pytestmark = pytest.mark.usefixtures("cuda")
covering = pytest.mark.covering

RULES = [QLearning, Sarsa, ExpectedSarsa, DoubleQLearning]
EXPLORERS = [
    EpsilonGreedy(0.3),
    Softmax(2.0),
    UCB(2.0),
    Noise(2.0),
    gridrl.LeastTried(),
    Follow(np.full((121, 4), 0.25)),
]
FADING = EpsilonGreedy(Linear(1.0, 0.1, episodes=5))
SCHEDULED = ExpectedSarsa(Exponential(0.9, 0.1, steps=70), 0.9, FADING, 1)


def floor():
    return gridrl.Warehouse(max_episode_steps=12)


def everything(result):
    return result.learners.state() | {"shift": np.array(result.learners.curves.shift)}


def assert_same(actual, expected):
    assert actual.updates > 0
    for (name, ours), theirs in zip(everything(actual).items(), everything(expected).values(), strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=name, strict=True)


def assert_trains_alike(world, agent=None, **settings):
    on_gpu, on_cpu = (gridrl.train(world, agent, seed=3, device=device, **settings) for device in ("cuda", "cpu"))
    assert_same(on_gpu, on_cpu)
    return on_gpu


@pytest.mark.parametrize(("rule", "explorer"), list(itertools.product(RULES, EXPLORERS)))
def test_every_rule_and_explorer(rule, explorer):
    assert_trains_alike(floor(), rule(0.3, 0.9, explorer), runs=2, steps=25)


@pytest.mark.parametrize(
    ("world", "agent", "num_envs"),
    [
        pytest.param(floor, QLearning(0.3, 0.9), 1, marks=covering),
        pytest.param(gridrl.FrozenLake, SCHEDULED, 5, marks=covering),
        pytest.param(gridrl.Rooms, DoubleQLearning(gridrl.VisitCount(1), 0.8, UCB(9)), 1, marks=covering),
        (gridrl.FrozenLake, Sarsa(0.3, 0.9, FADING, gridrl.RandomValues()), 1),
        (gridrl.Taxi, Sarsa(gridrl.VisitCount(0.7), 0.9), 3),
        (gridrl.Rooms, DoubleQLearning(0.3, 0.8), 4),
        (gridrl.DeliveryTruck, QLearning(0.3, 0.9, exploring_starts=True), 1),
        (floor, QLearning(0.3, 0.9, exploring_starts="in_turn"), 2),
    ],
)
def test_chance_illegal_actions_and_schedules(world, agent, num_envs):
    assert_trains_alike(world(), agent, runs=2, num_envs=num_envs, steps=83)


def test_more_runs_than_a_block_holds():
    assert_trains_alike(floor(), QLearning(0.3, 0.9), runs=70, steps=3)


def test_many_environments_for_each_table():
    assert_trains_alike(floor(), QLearning(0.3, 0.9), runs=2, num_envs=75, steps=90)


def test_runs_in_different_worlds():
    worlds = [gridrl.Warehouse(goal=goal, max_episode_steps=limit) for goal, limit in [((1, 1), 9), ((9, 9), 14)]]
    assert_trains_alike(worlds, QLearning(0.3, 0.9), runs=3, steps=30)


@pytest.mark.parametrize("num_envs", [1, 3])
def test_episode_budget(num_envs):
    result = assert_trains_alike(floor(), QLearning(0.3, 0.9), runs=2, num_envs=num_envs, episodes=6)
    assert (result.learners.runs["episodes"] == 6).all()


def test_stopping_when_optimal():
    assert_trains_alike(gridrl.Warehouse(gridrl.parse_map("G...\n.#..")), runs=3)


def test_sweep():
    settings = {"runs": 2, "steps": 50, "seed": 0, "eval_episodes": 2}
    on_gpu, on_cpu = (
        gridrl.sweep(floor(), QLearning(), {"alpha": [0.2, 0.8]}, device=device, **settings)
        for device in ("cuda", "cpu")
    )
    assert on_gpu.updates == 200
    np.testing.assert_equal(list(on_gpu.rows()), list(on_cpu.rows()))


@pytest.mark.parametrize("num_envs", [1, 4])
@pytest.mark.parametrize("devices", [("cuda", "cuda"), ("cpu", "cuda"), ("cuda", "cpu")])
def test_resuming_on_either_device(devices, num_envs):
    settings = {"runs": 2, "num_envs": num_envs, "seed": 1, "curve_points": 4}
    first = gridrl.train(floor(), Sarsa(0.3, 0.9, FADING), steps=31, device=devices[0], **settings)
    whole = gridrl.train(floor(), Sarsa(0.3, 0.9, FADING), steps=71, **settings)
    assert_same(first.resume(steps=40, device=devices[1]), whole)


@covering
def test_resuming_a_saved_result(tmp_path):
    gridrl.train(floor(), QLearning(0.3, 0.9), episodes=3, seed=1).save(tmp_path / "floor.npz")
    loaded = gridrl.load(tmp_path / "floor.npz")
    assert_same(loaded.resume(episodes=3, device="cuda"), loaded.resume(episodes=3))


def test_curves_that_outgrow_their_points_in_mid_training():
    first = gridrl.train(floor(), QLearning(0.3, 0.9), runs=2, steps=20, seed=1, curve_points=4)
    resumed = first.resume(episodes=12, device="cuda")
    assert resumed.learners.curves.shift > first.learners.curves.shift + 1
    assert_same(resumed, first.resume(episodes=12))


@pytest.mark.parametrize("num_envs", [1, 5])
def test_ctrl_c_keeps_what_was_learned(num_envs):
    def interrupt(share, updates):
        raise KeyboardInterrupt

    settings = {"runs": 2, "num_envs": num_envs, "steps": 150, "seed": 1}
    with pytest.raises(gridrl.Interrupted) as caught:
        gridrl.train(floor(), QLearning(0.3, 0.9), device="cuda", progress=interrupt, **settings)
    assert 0 < caught.value.result.updates < 300
    assert_same(caught.value.result.resume(), gridrl.train(floor(), QLearning(0.3, 0.9), **settings))


@pytest.mark.parametrize(
    ("world", "agent", "num_envs", "discretiser"),
    [
        pytest.param(gridrl.CartPole, Sarsa(0.3, 0.9, Softmax()), 1, None, marks=covering),
        # Too many actions to unroll.
        pytest.param(
            gridrl.Pendulum, ExpectedSarsa(0.3, 0.9, Noise()), 2, gridrl.Discretiser(8, actions=9), marks=covering
        ),
        (gridrl.MountainCar, QLearning(0.3, 0.9), 1, None),
        (gridrl.MountainCar, QLearning(0.3, 0.9), 1, gridrl.Discretiser(edges=[[-0.6, -0.5, 0], [-0.01, 0, 0.002]])),
        pytest.param(gridrl.MountainCar, Sarsa(0.3, 0.9), 1, gridrl.TileCoder(4, 4), marks=covering),
    ],
)
def test_continuous_worlds_agree_to_rounding(world, agent, num_envs, discretiser):
    settings = {"runs": 2, "num_envs": num_envs, "steps": 30, "seed": 0, "discretiser": discretiser}
    on_gpu, on_cpu = (gridrl.train(world(), agent, device=device, **settings) for device in ("cuda", "cpu"))
    assert on_cpu.q.any()
    np.testing.assert_allclose(on_gpu.q, on_cpu.q, rtol=1e-5)
    for name, column in on_cpu.learners.envs.items():
        np.testing.assert_allclose(on_gpu.learners.envs[name], column, rtol=1e-6 * ("return" in name), atol=1e-9)


@pytest.mark.parametrize("num_envs", [1, 2])
def test_divergence_is_reported(num_envs):
    world = gridrl.FiniteWorld.from_function(1, 2, lambda state, action: (0, -1e38, False), 0, max_episode_steps=9)
    with pytest.raises(gridrl.DivergedError):
        gridrl.train(world, ExpectedSarsa(1, 1), num_envs=num_envs, steps=100, device="cuda")


def test_launches_tend_to_a_tenth_of_a_second():
    from gridrl.engine.cuda.training import next_allowance

    assert next_allowance(1000, 0.05) == 2000
    assert next_allowance(1000, 1.0) == 100
    assert next_allowance(1000, 0.0) == 16_000
    assert next_allowance(1, 5.0) == 1


@covering
def test_too_little_gpu_memory(compiled, monkeypatch):
    context = compiled.current_context()
    allocate = context.memalloc
    monkeypatch.setattr(context, "memalloc", lambda size: allocate(size if size < 10**6 else 2**50))
    with pytest.raises(gridrl.TooLargeError, match=r"1,000 runs would need .* GPU memory"):
        gridrl.train(floor(), runs=1000, steps=10, device="cuda")


@covering
def test_a_sweeps_blocks_fit_the_gpu(compiled, monkeypatch):
    context, sizes, run = compiled.current_context(), [], Plan.run
    monkeypatch.setattr(context, "get_memory_info", lambda: SimpleNamespace(free=40_000))
    monkeypatch.setattr(Plan, "run", lambda plan, jobs, *rest: sizes.append(len(jobs)) or run(plan, jobs, *rest))
    gridrl.sweep(floor(), QLearning(0.3, 0.9), runs=30, steps=2, device="cuda")
    assert sum(sizes) == 30
    assert max(sizes) * 121 * 4 * 4 < 40_000


@covering
@pytest.mark.parametrize(("world", "agent", "num_envs"), [(floor, QLearning(), 1), (gridrl.FrozenLake, SCHEDULED, 2)])
def test_the_compiled_code(compiled, world, agent, num_envs):
    from gridrl.engine.cuda.launching import gpu_program
    from gridrl.engine.cuda.memory import on_gpu

    learners = gridrl.train(world(), agent, num_envs=num_envs, steps=1, device="cuda").learners
    program = programs.program_for(
        programs.training, learners, 1, num_envs > 1, numbers=np.arange(1), halt=np.arange(1)
    )
    kernel, arguments = gpu_program(program), on_gpu((0, 0, tuple(program.arguments)))
    ptx = kernel.inspect_asm(tuple(map(kernel.typeof_pyval, arguments)))
    # The assembler may fuse a plain mul with an add, and never a mul.rn. Scaling by 2**-24 is exact either way.
    products = re.findall(r"\b((?:fma|mad|mul)[.a-z]*\.f32)(?!.*0f33800000)", ptx)
    assert set(products) == {"mul.rn.f32"}
    assert not re.search(r"\.(ftz|approx|full)\.f32", ptx)
    assert ".local" not in ptx  # the block is in registers
    assert "prmt" not in ptx  # no number is put together from single bytes
