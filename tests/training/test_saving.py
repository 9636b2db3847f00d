import enum
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gridrl
from gridrl import DoubleQLearning, EpsilonGreedy, Exponential, Linear, QLearning, Sarsa
from gridrl.storage.migrations import FORMAT
from gridrl.training.curves import History

SAVED = Path(__file__).parent.parent / "saved"
CHANGING = DoubleQLearning(gridrl.VisitCount(), 0.9, gridrl.UCB(Linear(50, 1, episodes=90)), gridrl.RandomValues())
SHORT = gridrl.Warehouse(max_episode_steps=5)
Colour = enum.Enum("Colour", "RED GREEN")
pytestmark = pytest.mark.usefixtures("interpreted")  # tests/engine saves and resumes each rule, and compiled kernels


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.npz"


def assert_equal_results(left, right):
    np.testing.assert_array_equal(left.q, right.q)
    np.testing.assert_array_equal(left.steps, right.steps)
    np.testing.assert_array_equal(left.curve().x, right.curve().x)
    np.testing.assert_array_equal(left.curve().values, right.curve().values)


def rewritten(path, header=lambda saved: None, **changes):
    with np.load(path) as file:
        arrays = dict(file)
    saved = json.loads(arrays["gridrl"].tobytes())
    header(saved)
    np.savez(path, **arrays | changes | {"gridrl": np.frombuffer(json.dumps(saved).encode(), np.uint8)})


@pytest.mark.parametrize(
    ("world", "agent", "settings", "unit", "first", "second"),
    [
        (SHORT, Sarsa(0.5, 0.9, lam=0.8), {"runs": 2}, "steps", 17, 90),
        (SHORT, QLearning(0.5, 0.9), {"runs": 5, "curve_points": 2}, "episodes", 2, 5),
        (gridrl.Warehouse(slip=0.2, max_episode_steps=5), CHANGING, {"num_envs": 7}, "steps", 40, 51),
        (SHORT, Sarsa(0.5, 0.9), {"num_envs": 7}, "episodes", 3, 8),
        (gridrl.CartPole(), QLearning(Exponential(0.5, 0.1, steps=70), 0.99, EpsilonGreedy(0.2)), {}, "steps", 34, 51),
    ],
)
def test_resuming_equals_never_stopping(path, world, agent, settings, unit, first, second):
    begun = gridrl.train(world, agent, seed=5, **settings, **{unit: first})
    begun.save(path)
    loaded = gridrl.load(path)
    assert (loaded.agent, loaded.seed, loaded.world.arguments) == (agent, 5, world.arguments)
    whole = gridrl.train(world, agent, seed=5, **settings, **{unit: first + second})
    assert_equal_results(loaded.resume(**{unit: second}), whole)
    assert_equal_results(loaded, begun)  # resuming left it alone


def test_resuming_in_the_other_unit():
    begun = gridrl.train(SHORT, QLearning(), runs=2, episodes=5, curve_points=4, seed=0)
    resumed = begun.resume(steps=100)
    assert (resumed.steps - begun.steps).tolist() == [100, 100]
    assert resumed.curve().x[-1] == resumed.episodes.max()
    assert gridrl.train(SHORT, QLearning(), steps=4, curve_points=4, seed=0).resume(episodes=30).episodes[0] == 30


def test_an_interrupted_search_for_the_optimum_resumes_to_the_same_table(path):
    def interrupt(share, updates):
        if updates:
            raise KeyboardInterrupt

    world, agent = gridrl.Warehouse(gridrl.parse_map("G....\n.#...")), QLearning(1, 1, initial=100)
    with pytest.raises(gridrl.Interrupted) as caught:
        gridrl.train(world, agent, runs=2, seed=1, progress=interrupt)
    assert not caught.value.result.optimal
    caught.value.result.save(path)
    assert_equal_results(gridrl.load(path).resume(), gridrl.train(world, agent, runs=2, seed=1))


@pytest.mark.parametrize(
    "world",
    [
        gridrl.DeliveryTruck(gridrl.parse_map("S>.\n..G"), shaping="naive"),
        gridrl.Graph({"a": {("b", 1): 2.5}, ("b", 1): ["a", 7], 7: []}, goal=7, gamma=0.5, start={"a": 1.0}),
        gridrl.Graph({Colour.RED: [Colour.GREEN], Colour.GREEN: []}, goal=Colour.GREEN),
        gridrl.Rooms(goal_ends=False),
        gridrl.FrozenLake(map_name=None, is_slippery=False),
        gridrl.FiniteWorld.from_function([(0, 0), (0, 1)], 4, lambda *_: ((0, 1), 0.1, True), (0, 0), gamma=0.7),
    ],
)
def test_a_world_comes_back_whole(path, world):
    gridrl.train(world, QLearning(), steps=1).save(path)
    back = gridrl.load(path).world
    assert (back.P, back.gamma, back.max_episode_steps) == (world.P, world.gamma, world.max_episode_steps)
    np.testing.assert_array_equal(back.model.start, world.model.start)
    np.testing.assert_array_equal(back.model.legal, world.model.legal)


def test_format_1_opens_whole_and_resumes():
    """The files in tests/saved are never written again."""
    result = gridrl.load(SAVED / "format-1-result.npz")
    assert (result.agent, result.seed, result.updates) == (CHANGING, 1, 2 * 1000)
    with np.load(SAVED / "format-1-result.npz") as file:
        np.testing.assert_array_equal(result.q, (file["values"][:, :, 0] + file["values"][:, :, 1]) / 2)
        np.testing.assert_array_equal(result.episodes, file["runs.episodes"])
        np.testing.assert_array_equal(result.learners.visits, file["visits"])
        earned = file["marks.earned"][np.arange(2), file["runs.last_mark"]]
    np.testing.assert_array_equal(History.of(result.learners).total_return[:, -1], earned)
    resumed = result.resume(steps=150)
    assert_equal_results(result.resume(steps=50).resume(steps=100), resumed)
    assert (resumed.learners.visits - result.learners.visits).sum() == 2 * 150
    cart = gridrl.load(SAVED / "format-1-binned.npz")
    assert cart.q.shape == (1, 36, 2)
    assert cart.policy()([[0, 0, 0.1, 1], [0, 0, -0.1, -1]]).tolist() == [1, 0]  # towards the lean
    assert cart.resume(steps=100).updates == cart.updates + 100
    goals = gridrl.load(SAVED / "format-1-goals.npz")
    assert goals.optimal
    assert goals.distances.tolist() == [[0, 14], [14, 0]]


def test_the_file_holds_no_pickle_and_takes_the_name_given(tmp_path):
    gridrl.train(SHORT, QLearning(), steps=10).save(tmp_path / "table")
    with np.load(tmp_path / "table", allow_pickle=False) as file:
        assert dict(file)["values"].shape == (1, 121, 1, 4)
    assert [each.name for each in tmp_path.iterdir()] == ["table"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "cut off or damaged"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("q,values"), "not an .npz"),
        (lambda path: np.savez(path, q=np.zeros(3)), "another program"),
        (lambda path: zipfile.ZipFile(path, "w").close(), "not a gridrl result"),
        (lambda path: rewritten(path, lambda saved: saved.update(format=FORMAT + 1)), f"newer format {FORMAT + 1}"),
        (lambda path: rewritten(path, lambda saved: saved["contents"]["worlds"][0].update(kind="eval")), "damaged"),
        (lambda path: rewritten(path, values=np.zeros(3)), "values has shape"),
        (lambda path: rewritten(path, **{"envs.state": np.array([121])}), "envs.state is out of range"),
    ],
)
def test_a_file_that_cannot_be_opened_says_why(path, spoil, message):
    gridrl.train(SHORT, QLearning(), steps=10).save(path)
    spoil(path)
    with pytest.raises(gridrl.SavedFileError, match=message):
        gridrl.load(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    path.write_text("precious")
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        gridrl.train(SHORT, QLearning(), steps=10).save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["precious"]


def test_nan_in_a_table_is_not_resumed(path):
    gridrl.train(SHORT, QLearning(), steps=10).save(path)
    rewritten(path, values=np.full((1, 121, 1, 4), np.nan, np.float32))
    with pytest.raises(gridrl.DivergedError):
        gridrl.load(path).resume(steps=10)


def test_a_model_whose_indices_were_changed_is_refused(path):
    gridrl.train(gridrl.Warehouse(), gridrl.DynaQ(), steps=10).save(path)
    rewritten(path, **{"rule.places": np.full((1, 121, 4), 10**6, np.int32)})
    with pytest.raises(gridrl.SavedFileError, match="places is out of range"):
        gridrl.load(path)


@pytest.mark.parametrize(("field", "least"), [("first_from", -121), ("next_into", -484)])
def test_a_list_that_ends_outside_the_table_is_refused(path, field, least):
    result = gridrl.train(gridrl.Warehouse(), gridrl.PrioritisedSweeping(), steps=10)
    entries = result.learners.memory.arrays["rule.entries"]
    entries[field][0, 0] = least
    result.save(path)
    assert gridrl.load(path).steps == 10
    entries[field][0, 0] -= 1
    result.save(path)
    with pytest.raises(gridrl.SavedFileError, match="entries is out of range"):
        gridrl.load(path)


def assert_kept(array, saved, key):
    """Records are compared by field, since some have gained or lost one."""
    for name in {*array.dtype.names} & {*saved.dtype.names} if array.dtype.names else [...]:
        np.testing.assert_array_equal(array[name], saved[name], key)


def test_format_2_keeps_the_digits_of_sweeping_that_its_table_lacks():
    result = gridrl.load(SAVED / "format-2-sweeping.npz")
    with np.load(SAVED / "format-2-sweeping.npz") as file:
        saved, extra = file["rule.entries"], result.learners.state()["rule.entries"]["extra"]
    tried, values = saved["tries"] > 0, result.q.reshape(saved.shape) + extra.astype(float)
    moved = np.abs(extra) < 1e-4  # a collision's value is that of repeating it, and has only float32's digits
    np.testing.assert_allclose(values[tried], saved["value"][tried], rtol=1e-7)
    np.testing.assert_allclose(values[tried & moved], saved["value"][tried & moved], rtol=1e-12)


@pytest.mark.parametrize("name", ["n-step", "traces-tiles", "monte-carlo", "dyna", "sweeping", "own-code"])
def test_format_2_opens_whole(name):
    result = gridrl.load(SAVED / f"format-2-{name}.npz")
    with np.load(SAVED / f"format-2-{name}.npz") as file:
        state = result.learners.state()
        for key in file:
            now = re.sub(r"^marks\.", "curves.", re.sub("^(?=alpha|exploration)", "runs.", key))
            now = re.sub(r"^(rule|explorer)\.", "memory.", now) if name == "own-code" else now
            if key == "envs.action":
                np.testing.assert_array_equal(np.where(state["envs.undecided"], -1, state[key]), file[key])
            elif key == "envs.world.0" and result.world.finite:  # it repeated the state
                np.testing.assert_array_equal(state["envs.state"], file[key])
            elif key.startswith("rule.") and key not in state:
                continue  # a private array that is now laid out otherwise
            elif not re.match(r"gridrl|array\d|budget|agent_of|run_ids|runs.last_mark", key):
                assert_kept(state[now], file[key], key)
    np.testing.assert_array_equal(History.of(result.learners).total_return[:, -1], result.learners.runs["total_return"])
    assert result.steps.tolist() == [500, 500]
    assert len(np.unique(result.q)) > 2
    if name in ("n-step", "monte-carlo", "dyna", "sweeping"):
        assert result.resume(steps=100).steps.tolist() == [600, 600]


def test_format_2_keeps_a_users_array_that_is_named_like_one_of_ours():
    assert gridrl.load(SAVED / "format-2-own-entries.npz").memory["entries"].sum(axis=(1, 2)).tolist() == [500, 500]


def test_format_2_keeps_the_updates_that_were_waiting_for_their_nth_reward():
    result = gridrl.load(SAVED / "format-2-n-step.npz")
    with np.load(SAVED / "format-2-n-step.npz") as file:
        window, elapsed = file["rule.window"], file["envs.elapsed"]
    due = [window[run, (elapsed[run] + 1 - result.agent.n) % window.shape[1]] for run in range(2)]
    changed = np.argwhere(result.resume(steps=1).q != result.q)
    assert changed.tolist() == [[run, kept["state"], kept["action"]] for run, kept in enumerate(due)]


def test_places_saved_before_racks_had_faces_keep_their_stops(path):
    """DEEP and SHUT lie deep in a wall, FENCED has a partition on one side, and SHUT was blocked before inflating."""
    result, goals = (gridrl.load(SAVED / f"format-2-deep-{name}.npz") for name in ("places", "goals"))
    result.save(path)
    for layout in (result.world.layout, goals.layout, gridrl.load(path).world.layout):
        assert layout.plan.places == {"DEEP": (3, 6), "SHUT": (9, 6), "FENCED": (6, 11), "DOCK": (0, 0)}
        assert layout.places == {"DEEP": (2, 6), "SHUT": (9, 6), "FENCED": (6, 10), "DOCK": (0, 0)}
        assert (layout.blocked, layout.walls.sum()) == (("SHUT",), 67)
    assert (result.world.stops, result.world.goals) == (((6, 10),), ((2, 6),))
    assert result.expected_return() == pytest.approx(25.72418932)
    assert [goals.route("DOCK", name).length for name in ("DEEP", "FENCED")] == [8, 16]


@pytest.mark.parametrize(
    "file", sorted(set(SAVED.glob("format-[34]-*")) - {SAVED / "format-3-traffic.npz"}), ids=lambda file: file.stem
)
def test_formats_3_and_4_open_whole_and_resume(file):
    result = gridrl.load(file)
    with np.load(file) as saved:
        for key, array in result.learners.state().items():
            assert_kept(array, saved[key], key)
    assert result.steps.tolist() == [500, 500]
    if "own" not in file.stem:  # a file holds no code
        assert result.resume(steps=20, debug=True).steps.tolist() == [520, 520]


def test_format_3_keeps_traffic_rules():
    traffic = gridrl.load(SAVED / "format-3-traffic.npz")
    assert traffic.factors.shape == (3, 6, 5)
    assert traffic.factors.max() > traffic.factors.min() == 1
