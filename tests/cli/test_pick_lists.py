"""`gridrl route` and `gridrl distances` in a warehouse's own terms: places, metres, costs and stops."""

import csv
import inspect
import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app
from gridrl.cli.options import MAP_OPTIONS, world_arguments

WALLS = gridrl.parse_map(".......\n.#####.\n.#####.\n.......").walls
PLACES = {"DOCK": (0, 0), "A01": (1, 2), "A02": (1, 4), "B01": (2, 2), "B02": (2, 4)}
HOSTILE = "=1+1 $x^$ <b>[red]\x1b[2J"


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gridrl.Layout(WALLS, places=PLACES, scale=0.5).save("shop.json")


def run(line, *more, code=0):
    result = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def first_route(line, code=0):
    return json.loads(run(f"route {line} --json --seed 0", code=code).stdout)["routes"][0]


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_route_between_places_is_in_metres():
    assert (
        "DOCK (0, 0) to B02 (3, 4): length 3.50 m in 7 moves" in run("route shop.json --start dock --goal B02").stdout
    )
    assert "length 7.00 cells" in run("route --start 3,9 --moves 8").stdout


@pytest.mark.slow
@pytest.mark.parametrize("method", ["table", "goals", "planner"])
def test_costs_and_turns_choose_the_route(method):
    gridrl.Layout(WALLS, places=PLACES, scale=0.5, costs=np.where(np.arange(7) == 0, 4, np.ones((4, 7)))).save("a.json")
    cheap_turns, dear_turns = (
        first_route(f"a.json --start DOCK --goal B02 --turn-cost {metres} --method {method}") for metres in (0.5, 3)
    )
    assert (cheap_turns["length"], cheap_turns["cost"]) == (5.5, 5.5 + 2 * 0.5)
    assert (dear_turns["length"], dear_turns["cost"]) == (3.5, 8 + 3)


def test_a_blocked_cell_and_a_radius():
    assert first_route("shop.json --start DOCK --goal B02 --block 2,0")["length"] == 5.5
    assert "too tight" in run("route shop.json --start DOCK --goal B02 --radius 0.4", code=2).stderr


def test_slip_is_judged_by_the_expected_return():
    document = json.loads(run("route --start 3,9 --slip 0.1 --seed 0 --json").stdout)
    best = gridrl.solve(gridrl.Warehouse(start=(3, 9), slip=0.1)).start_value
    assert (document["expected_return"], document["best_return"]) == pytest.approx((best, best), abs=0.1)


def test_the_method_is_named_and_q_learning_keeps_small_maps_and_its_own_settings():
    gridrl.Layout(np.zeros((101, 101)), start=(0, 0), goal=(50, 50)).save("big.txt")
    assert "Q-learning: " in run("route --start 3,9").stdout
    assert "prioritised sweeping: " in run("route big.txt").stdout
    assert "prioritised sweeping: " in run("route big.txt --method table").stdout
    assert "Q-learning: " in run("route big.txt --alpha 1 --steps 10", code=1).stdout


@pytest.mark.parametrize("method", ["table", "goals", "planner"])
@pytest.mark.parametrize("moves", [4, 8])
def test_each_method_prints_the_fewest_turns(method, moves):
    Path("a.txt").write_text("S.....#.\n........\n........\n........\n........\n#......G")
    found = first_route(f"a.txt --method {method} --moves {moves} --waypoints")
    assert len(found["cells"]) - 2 == (2 if moves == 4 else 1)


@pytest.mark.parametrize(
    ("ending", "length", "goal"), [("--round-trip", 9, [0, 0]), ("", 6.5, [3, 2]), ("--goal 3,6", 8.5, [3, 6])]
)
def test_a_pick_list_ends_as_asked(ending, length, goal):
    found = first_route(f"shop.json --start DOCK --visit B01 --visit A02 --visit b02 --visit 0,2 {ending}")
    assert (found["length"], found["goal"], found["optimal"]) == (length, goal, True)
    assert [found["cells"][step] for step in found["stop_steps"]] == found["stops"]
    assert set(found["stop_names"]) == {"B01", "A02", "B02", None}


def test_an_unproven_order_exits_with_1_and_gives_its_bound():
    stops = " ".join(f"--visit {row},{column}" for row, column in np.argwhere(~WALLS))
    line = f"shop.json --start DOCK {stops} --goal 3,3 --time-limit 0"
    found = first_route(line, code=1)
    assert (found["optimal"], found["shortest"]) == (False, None)
    assert 0 < found["bound"] < found["cost"]
    assert "not known to be optimal" in run(f"route {line}", code=1).stdout


def test_waypoints_keep_the_turns_and_stops_with_heading_and_distance():
    run("route shop.json --start DOCK --visit B02 --visit A02 --waypoints --csv a.csv")
    assert [(row["step"], row["heading"], row["distance"], row["unit"], row["place"]) for row in rows_of("a.csv")] == [
        ("0", "right", "0.0", "m", "DOCK"),
        ("4", "right", "2.0", "m", "A02"),
        ("6", "down", "3.0", "m", ""),
        ("9", "left", "4.5", "m", ""),
        ("11", "left", "5.5", "m", "B02"),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("route shop.json --start DOK --goal A01", "nearest names are 'DOCK'"),
        ("route shop.json --start DOCK --visit B01 --block 3,1 --block 3,3", "the stop 'B01' at (3, 2) is unreachable"),
        ("route shop.json --start DOCK --start A01 --visit B01", "one start"),
        ("route shop.json --start DOCK --visit B01 --round-trip --goal A01", "leave out --goal"),
        ("route shop.json --start DOCK --visit B01 --slip 0.1", "--slip is for a table"),
        ("route shop.json --start DOCK --places shop.json --csv shop.json", "would be overwritten"),
        ("route --round-trip", "need --visit"),
        ("route --turn-cost -1", "--turn-cost must be"),
        ("route --slip nan", "slip must be"),
        ("distances", "names no places"),
        ("distances shop.json --place A3", "nearest names"),
        ("distances shop.json --csv d.json", "use --json"),
    ],
)
def test_bad_input_gets_one_line(line, message):
    [error] = run(line, code=2).stderr.splitlines()
    assert message in error


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("goal=101", "101"),
        ("stops=A01, B01", ["A01", "B01"]),
        ("stops=1,2,101", ["1", "2", "101"]),
        ("goal=1,2", (1, 2)),
    ],
)
def test_a_worlds_arguments_take_the_names_of_places(setting, value):
    gridrl.Layout(WALLS, places=PLACES | dict.fromkeys(["1", "2", "101"], (3, 3))).save("numbered.json")
    assert world_arguments("truck", Path("numbered.json"), [setting])[setting.partition("=")[0]] == value


def test_every_command_takes_the_maps_options():
    for command in app.registered_commands[:4]:
        assert set(MAP_OPTIONS) <= set(inspect.signature(command.callback).parameters)
    assert world_arguments("warehouse", None, None, block=["1,1"])["layout"].blocked == ((1, 1),)
    assert "needs --map" in run("run warehouse --legend wall=A", code=2).stderr


def test_distances_are_between_all_places_unless_some_are_chosen():
    assert json.loads(run("distances shop.json --json").stdout)["places"] == list(PLACES)
    document = json.loads(run("distances shop.json --place B02 --place 0,1 --json --csv d.csv").stdout)
    assert (document["places"], document["distances"], document["unit"]) == (["B02", "0,1"], [[0, 4], [4, 0]], "metres")
    assert Path("d.csv").read_text().splitlines() == ['length (m) from \\ to,B02,"0,1"', "B02,0,4", '"0,1",4,0']


def test_distances_run_from_row_to_column_and_a_missing_route_is_reported():
    Path("a.txt").write_text(".>.")
    line = "distances a.txt --place 0,0 --place 0,2"
    assert json.loads(run(line, "--json", code=1).stdout)["distances"] == [[0, 2], [None, 0]]
    assert "such as 0,2 to 0,0" in run(line, code=1).stdout


def test_a_closed_place_has_no_distances_and_the_others_keep_theirs():
    done = run("distances shop.json --block A02 --json", code=1)
    assert json.loads(done.stdout)["distances"][0] == [0, 1, None, 2.5, 3.5]
    assert "the place 'A02' at (0, 4) is blocked" in done.stderr
    assert "is blocked" in run("distances shop.json --block A02 --place A02", code=2).stderr


def test_labels_stay_text_everywhere():
    gridrl.Layout(WALLS, places={HOSTILE: (1, 2), "DOCK": (0, 0)}).save("a.json")
    printed = run("route a.json --start DOCK --csv r.csv --plot r.svg --visit", HOSTILE).output
    printed += run("distances a.json --csv d.csv").output
    assert "\x1b" not in printed
    assert "<b>[red]" in printed
    for path in ("r.csv", "d.csv"):
        with open(path, encoding="utf-8") as file:
            assert {field for row in csv.reader(file) for field in row if "1+1" in field} == {f"'{HOSTILE}"}
    ElementTree.parse("r.svg")
    assert "$x^$" in Path("r.svg").read_text()


def test_each_order_gets_a_route_with_the_lists_other_columns():
    Path("a.csv").write_text("Order No,SKU,Bin,Qty,cost\n7,007,A01,2,=1+1\n8,K2,B02,1,\n7,K3,A01,5,3\n7,K4,A02,1,\n")
    line = "route shop.json --start DOCK --round-trip --places a.csv"
    printed = run(line, "--csv", "out.csv", "--plot", "out.svg").stdout
    assert "list: places in column 'Bin', and orders in 'Order No'" in printed
    assert "2 orders: 11 m in all, each optimal" in printed
    columns = "route", "order", "place", "SKU", "Qty", "list cost"
    assert [[row[name] for name in columns] for row in rows_of("out.csv") if row["SKU"]] in (
        [*first, ["1", "8", "B02", "K2", "1", ""]]
        for first in itertools.permutations(
            [["0", "7", "A01 + A01", "007 + K3", "2 + 5", "'=1+1 + 3"], ["0", "7", "A02", "K4", "1", ""]]
        )
    )
    assert "times driven through" in Path("out.svg").read_text()
    document = json.loads(run(line, "--json").stdout)
    assert [(route["order"], route["length"]) for route in document["routes"]] == [("7", 4), ("8", 7)]
    assert (document["total_length"], document["columns"], document["order_column"]) == (11, ["Bin"], "Order No")
    assert first_route(line.removeprefix("route") + " --order-column none")["length"] == 9
    assert len(json.loads(run(line, "--json", "--order-column", "sku").stdout)["routes"]) == 4


def test_a_typed_stop_is_made_on_every_orders_route():
    Path("a.csv").write_text("wave,slot\n1,A01\n2,A02\n")
    document = json.loads(run("route shop.json --start DOCK --places a.csv --visit B02 --json").stdout)
    assert [route["stop_names"] for route in document["routes"]] == [["A01", "B02"], ["A02", "B02"]]
