import numpy as np
import pytest

import gridrl
from gridrl.fleets.paths import load_paths
from tests.fleets import obvious
from tests.fleets.obvious import floor


def test_it_agrees_with_the_obvious_rules():
    random, passed = np.random.default_rng(0), 0
    for _ in range(1500):
        layout = obvious.random_floor(random, (3, 3), 0.1, one_way=True)
        free = random.permutation(np.argwhere(~layout.walls))[:3]
        moves = np.array([*obvious.STEPS, (0, 0), (0, 0), (0, 0), (0, 0)])[random.integers(8, size=(2, len(free)))]
        cells = np.concatenate([free[None], moves]).cumsum(axis=0)
        verdict = gridrl.check_fleet(layout, cells)
        assert (verdict.fault is None) == obvious.is_legal_throughout(layout, cells)
        assert verdict.fault or verdict.cost == obvious.cost_of(layout, cells)
        passed += not verdict.fault
    assert 50 < passed < 1450


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ([[(0, 0), (0, 0)]], "at step 0, robots 0 and 1 are both at (0, 0)"),
        ([[(0, 0), (0, 1)], [(0, 1), (0, 0)]], "at step 1, robots 0 and 1 pass through each other"),
        ([[(0, 0)], [(1, 1)]], "at step 1, robot 0 jumps from (0, 0) to (1, 1)"),
        ([[(0, 0)], [(-1, 0)]], "off the map"),
        ([[(1, 1)], [(1, 2)]], "a wall or blocked"),
        ([[(0, 2)], [(0, 1)]], "against a one-way cell"),
    ],
)
def test_each_fault_is_named(cells, fault):
    assert fault in gridrl.check_fleet(floor("..>. ....").block((1, 2)), cells).fault


def test_ends_are_held_to_those_given():
    layout, cells = floor("..."), [[(0, 0)], [(0, 1)], [(0, 1)]]
    assert gridrl.check_fleet(layout, cells, [(0, 0)], [(0, 1)]) == (None, 1, 1)
    assert "ends at (0, 1), and its goal is (0, 2)" in gridrl.check_fleet(layout, cells, goals=[(0, 2)]).fault
    assert "begins at (0, 0)" in gridrl.check_fleet(layout, cells, starts=[(0, 2)]).fault


@pytest.mark.parametrize("cells", [[], [[(0, 0.5)]], [[(0, 2**40)]], [[(0, 0)], []], [[("a", "b")]], [(0, 0)]])
def test_what_is_not_paths_is_refused(cells):
    with pytest.raises(gridrl.GridrlError, match="the paths must"):
        gridrl.check_fleet(floor("..."), cells)


@pytest.mark.parametrize("name", ["paths.npy", "paths.csv", "paths.txt"])
def test_paths_are_read_back(tmp_path, name):
    plan = gridrl.plan_fleet(floor("... #.#"), [(0, 0), (0, 2)], [(0, 2), (0, 0)])
    plan.save_paths(tmp_path / name)
    np.testing.assert_array_equal(load_paths(tmp_path / name), plan.cells)
    if name.endswith("txt"):
        assert (tmp_path / name).read_text().startswith("0:(0,0),(2,0),\n1:")


def test_other_solvers_files_are_read(tmp_path):
    (text := tmp_path / "result").write_bytes(
        b"agents=1\r\nstarts=(2,0),\r\nsolution=\r\n0:(2,0,X_PLUS),\r\n1:(1, 0)\r\n"
    )
    (table := tmp_path / "a.csv").write_text("\ufeffRobot;Step;Column;Row\n7;2;1;0\n7;1;2;0\n;;;\n", encoding="utf-8")
    assert load_paths(text).tolist() == load_paths(table).tolist() == [[[0, 2]], [[0, 1]]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "0:(0,0),\n2:(0,1),", "line 2: expected step 1"),
        ("a.txt", "0:(0,0),(1,0),\n1:(0,1),", "line 2 has 1 robots"),
        ("a.txt", "0:(0,0),(1,", "line 1: expected pairs"),
        ("a.txt", "solved=0", "no line such as"),
        ("a.csv", "step,robot,row,column\n0,0,0,0\n0,1,0,1\n1,0,0,0\n1,0,0,1", "exactly one line"),
        ("a.csv", "t,x,y\n0,0,0", "expected the headings"),
        ("a.csv", ",,", "expected the headings"),
        ("a.npy", "words", "not a whole NumPy array"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(gridrl.MapError, match=message):
        load_paths(tmp_path / name)
