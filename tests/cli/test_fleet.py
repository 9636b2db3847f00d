import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app


@pytest.fixture(autouse=True)
def hall(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walls = np.zeros((5, 7))
    walls[[1, 3], 1:-1] = 1
    gridrl.Layout(walls, places={"DOCK": (0, 0), "A": (2, 3), "B": (4, 5)}).save("hall.json")
    Path("hall.scen").write_text("version 1\n0 hall 7 5 0 0 6 0 6\n0 hall 7 5 6 0 0 0 6\n0 hall 7 5 3 2 3 2 0\n")


def fleet(arguments, code=0):
    result = CliRunner().invoke(app, ["fleet", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def test_a_scenario_is_planned_and_its_paths_pass_the_check():
    found = fleet("hall.json --scen hall.scen --robots 2 --time-limit 0.01 --paths plan.txt --json")
    assert (found["bound"], found["optimal"]) == (12, False)
    checked = fleet("hall.json --scen hall.scen --check plan.txt --json")
    assert (checked["valid"], checked["cost"], checked["makespan"]) == (True, found["cost"], found["makespan"])
    assert "not valid: at step 3, robot" in fleet("hall.json --check plan.txt --block 0,3", code=1)


def test_optimal_is_said_only_where_the_bound_is_met():
    assert "sum of costs 5, optimal" in fleet("hall.json --start dock --goal A")
    assert "optimal" not in fleet("hall.json --scen hall.scen")


def test_the_throughput_is_that_of_the_paths_that_are_written(public_maps):
    problem = public_maps / "league/warehouse_small_100.json"
    found = fleet(f"{problem} --steps 300 --runs 2 --traffic none --paths run.npy --json")
    assert np.load("run.npy").shape == (301, 100, 2)
    assert found["throughput"] == fleet(f"{problem} --check run.npy --json")["throughput"] > 2
    assert "no headings" in fleet(f"{problem} --steps 1 --traffic none")


def test_sizes_give_a_table_and_pictures_and_rules_that_can_be_used_again():
    Path("picks.csv").write_text("Location,Qty\nA,1\nb,2\n")
    work = "hall.json --places picks.csv --station DOCK --steps 12 --seed 0"
    files = "--csv sizes.csv --plot sizes.svg --plot fleet.gif --heat-map waits.png --arrows rules.png"
    assert "the 2 picks" in fleet(
        f"{work} --robots 2,20 --traffic lanes {files} --save-traffic rules.npz --paths a.npy"
    )
    assert Path("sizes.csv").read_text().splitlines()[0].startswith("robots,throughput,margin")
    assert Image.open("fleet.gif").n_frames == 13
    assert min(Path(name).stat().st_size for name in ("sizes.svg", "waits.png", "rules.png")) > 5000
    fleet(f"{work} --robots {gridrl.load('rules.npz').robots} --traffic rules.npz --paths b.npy")
    np.testing.assert_array_equal(np.load("a.npy"), np.load("b.npy"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --robots N"),
        ("--robots many", "--robots takes a whole number"),
        ("--robots 10,000", "10,000 robots don't fit"),
        ("--robots 2 --time-limit 3", "--time-limit is for one plan"),
        ("--scen hall.scen --steps 5", "--steps is for endless work"),
        ("--scen hall.scen --robots 4", "only 3 robots"),
        ("--scen hall.scen --robots 1,2", "give one number"),
        ("--start A --start B --goal DOCK --goal DOCK", "share the goal 'DOCK'"),
        ("--robots 2 --traffic lane", "did you mean 'lanes'"),
        ("--robots 2 --traffic hall.json", "not a gridrl result"),
        ("--robots 2 --paths a.xlsx", "must end in .npy"),
        ("--robots 2 --arrows a.gif", "must end in .png or .svg"),
        ("--scen hall.scen --paths hall.scen", "would be overwritten"),
        ("--check lost.npy", "lost.npy"),
    ],
)
def test_bad_input_gets_one_error(arguments, message):
    [error] = [line for line in fleet(f"hall.json {arguments}", code=2).splitlines() if line.startswith("error")]
    assert message in error
