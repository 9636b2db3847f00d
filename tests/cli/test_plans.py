"""Plans and pick lists as users make them, through the command line. Where one is refused, its advice is followed."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app
from gridrl.compile import jit

ROOT = str(Path(__file__).parents[2])
RACKS = "racks.csv --legend wall=A*,wall=B*,free=DOCK,free=PACK --start DOCK --round-trip --places"


@pytest.fixture(autouse=True)
def _among_the_plans(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent.parent / "plans")


def run(line, code):
    result = CliRunner().invoke(app, ["route", *shlex.split(line)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def routes(line):
    """Exit code 0 says that each is proven the best."""
    return json.loads(run(f"{line} --json", 0).stdout)["routes"]


def error(line):
    return run(line, 2).stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "lengths"),
    [
        (f"{RACKS} two-orders.csv", [8, 12]),
        (f"{RACKS} two-orders.csv --order-column none", [16]),
        (f"{RACKS} location-and-bin.csv --column Bin", [16]),
        (f"{RACKS} shelf-id.csv", [16]),
        (f"{RACKS} list-in-cell.csv", [16]),
        (f"{RACKS} picks.xlsx", [16]),
        ("hall.yaml --start 0,0 --places metres.csv", [13]),
        ("ruler-below.xlsx --method goals", [9]),
    ],
)
def test_lengths(line, lengths):
    assert [route["length"] for route in routes(line)] == lengths


def test_a_day_of_orders():
    plan = "day.xlsx --legend wall=black,wall=#4472C4,free=#70AD47 --resolution 1.2"
    day = routes(f"{plan} --start DOCK --round-trip --places day-orders.csv")
    assert (len(day), sum(route["length"] for route in day)) == (200, pytest.approx(48_012))


def test_racks_are_picked_from_their_faces():
    [route] = routes("rack-back.xlsx --legend wall=A*,free=DOCK --start DOCK --visit A07")
    assert route["stops"] == [[4, 8]]


def test_a_fill_under_the_legends_own_symbols_changes_nothing():
    [route] = routes("tinted-costs.xlsx --legend cost2=2 --start 0,0 --goal 0,3")
    assert (route["length"], route["cost"]) == (3, 5)


def test_the_advice_for_ruled_paper_gives_the_route():
    line = "graph-paper.png --start 10,10 --goal 10,110"
    [legend] = re.findall(r"--legend \S+", error(line))
    assert routes(f"{line} {legend}")[0]["length"] == 200


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{RACKS} location-and-bin.csv", "--column Location or --column Bin"),
        ("deep-rack.csv --legend wall=A*,wall=R,free=DOCK --start DOCK --visit A01", "'A01 v'"),
        ("pale-wall.jpg --start 40,10 --goal 40,110", "unreachable"),
        ("slot-table.csv", "no drawing of a floor"),
        ("racks.csv --legend free=A*,wall=AO2,wall=B*,free=DOCK,free=PACK", "the nearest names are 'A2'"),
    ],
)
def test_refusals(line, cause):
    assert cause in error(line)


def test_a_scenario_with_no_lengths_is_judged_by_the_planner():
    [route] = routes("tiny.map --scen no-lengths.scen")
    assert (route["length"], route["published"], route["matches"]) == (5, None, None)
    assert "1 of 1 rows match the planner" in run("tiny.map --scen no-lengths.scen", 0).stdout


def test_a_vehicle_does_not_hang_over_the_maps_edge():
    assert gridrl.parse_map("S.....G\n.......\n#######").inflate(1.5).walls.all()


@pytest.mark.skipif(not jit.ENABLED, reason="it is about loading compiled code")
def test_a_warm_route_loads_neither_the_compiler_nor_what_only_training_needs():
    line = "tiny.map --start 1,0 --goal 1,3 --method goals"
    run(line, 0)
    command = [sys.executable, "-X", "importtime", "-m", "gridrl", "route", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ROOT}, check=True)
    assert "5 moves" in done.stdout
    assert re.findall(r"numba.np.arraymath|scipy.sparse|gridrl.training|gridrl.engine|psutil", done.stderr) == []
