"""Other shapes of file, and errors whose advice is followed to the right plan."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridrl.cli.options import layout_from
from gridrl.errors import GridrlError, MapError
from gridrl.maps.layout import Layout
from gridrl.maps.legend.entries import Legend
from gridrl.maps.picks.spots import typed
from gridrl.maps.read.load import files_of, load_map, parse_map
from tests.maps.drawing import advice, following_advice, length, refusal_of, saved, sheet_of

RING = parse_map(".....\n.###.\n.....")
ROWS = [".....", ".@@@.", "....."]


def written(folder, text, name="plan.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps({"name": "Depot", "layout": ROWS})),
        ("a.json", json.dumps(RING.walls.tolist())),
        ("a.json", json.dumps({"grid": (RING.walls * 1.0).tolist(), "size": [3, 5]})),
        ("a.yaml", "depot: |-\n  .....\n  .###.\n  .....\n"),
        ("a.yaml", "- [0, 0, 0, 0, 0]\n- [0, 1, 1, 1, 0]\n- [0, 0, 0, 0, 0]\n"),
        ("a.map", "3,5\n2\n1\n100\n.e.e.\nr@@@.\n.....\n"),
        ("a.map", "\n".join(ROWS)),
        ("a.txt", "\n".join(ROWS) + "\n\nKey\n@ = rack\nS start\nG: goal\n"),
        ("a.csv", "0,0,0,0,0,,Key,\n0,1,1,1,0,,1,rack\n0,0,0,0,0,,S,start\n"),
        ("a.csv", "0,0,0,0,0\n0,1,1,1,0\n0,0,0,0,0\n\n1,rack\nG,goal\n"),
    ],
)
def test_shapes_of_one_plan(tmp_path, name, text):
    path = written(tmp_path, text, name)
    assert load_map(path) == RING
    assert files_of(path) == [path]


@pytest.mark.parametrize("array", [RING.walls, RING.walls * 1.0, np.where(RING.walls, "#", "."), RING.walls.T.copy().T])
def test_arrays(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert load_map(tmp_path / "a.npy") == RING


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(3), "rows and columns"),
        (np.array([[None]]), "not an array of numbers"),
        (np.array([[0, np.nan]]), "'nan'"),
    ],
)
def test_bad_arrays(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    assert cause in refusal_of(tmp_path / "a.npy")


def test_one_of_several_named_plans_is_chosen(tmp_path):
    path = written(tmp_path, json.dumps({"lower": ROWS, "upper": ["..", ".."]}), "a.json")
    assert "--sheet 'lower'" in refusal_of(path)
    assert load_map(path, sheet="lower") == RING


def test_a_json_file_keeps_the_whole_layout(tmp_path):
    layout = Layout(RING.walls, places={"A": (1, 1)}, costs=np.full((3, 5), 2), scale=0.5).block((0, 4))
    layout.save(tmp_path / "a.json")
    assert load_map(tmp_path / "a.json") == layout


@pytest.mark.parametrize(
    ("text", "option", "plan"),
    [
        ("SFFH\nHHFH\nHFFG", "legend", "S..#\n##.#\n#..G"),
        ("SHHH\nFHHH\nFFFG", "legend", "S###\n.###\n...G"),
        ("2 1 3\n0 0 0", "legend", "S#G\n..."),
        ("AABBCC\n......\nS....G", "legend", "######\n......\nS....G"),
        ("S,0,'\n0,$$,G", "legend", "S.#\n.#G"),
        ("#. .#\n#. .#", "legend", "#...#\n#...#"),
        ("# S #\n# G #", "legend", "#.S.#\n#.G.#"),
        ("S,#,G\n.,.,.\n\n.,.,.\n.,#,.", "range", "S#G\n..."),
        ("S,#,G\n.,.,.\n,,\n.,.,.\n.,#,.", "range", "S#G\n..."),
        ("S,X,G\nX,,X\n\nX,,X\nX,,X", "range", "S#G\n#.#"),
        ("X,X,X,X\nX,S,G,X\nX,,X,X\n,,,\nX,X,,X\nX,X,X,X", "range", "####\n#SG#\n#.##"),
        ("S#G\n...\n\n...\n.#.", "range", "S#G\n..."),
        ("S,#,,.,.\n.,G,,#,.", "range", "S#\n.G"),
        (">,v\n^,<\n,\n>,v\n^,<", "range", ">v\n^<"),
        ("A,B,C\nS,1,G\n0,0,0", "range", "S#G\n..."),
        ("2 3\nS.#..\n....G", "range", "S.#..\n....G"),
    ],
)
def test_advice_leads_to_the_right_plan(tmp_path, text, option, plan):
    assert following_advice(written(tmp_path, text), option) == parse_map(plan)


@pytest.mark.parametrize(
    "text", [".,,,\nX,X,X,\n,,,\nX,X,X,", "S,,,\nX,X,X,X\nX,X,X,X\n,,,\nX,X,,X", "X,X,X\nX,,X\nX,,X\n,,\nX,,X\nX,X,X"]
)
def test_an_empty_aisle_across_an_empty_floor_is_floor(text):
    assert (~parse_map(text).walls).all(axis=1)[1:].sum() == 1


def test_an_empty_line_is_what_the_legend_says(tmp_path):
    path = written(tmp_path, "S,.\n\n.,G")
    assert "free=blank or wall=blank" in refusal_of(path)
    assert (length(load_map(path, legend="free=blank")), length(load_map(path, legend="wall=blank"))) == (3, np.inf)


def test_unknown_symbols_and_an_empty_line_are_refused_together(tmp_path):
    path = written(tmp_path, "S,T,G\n.,.,.\n\n.,Q,.\n.,.,.")
    assert following_advice(path, "legend", "range") == parse_map("S#G\n...")


def test_advice_keeps_the_legend_that_was_given(tmp_path):
    assert advice(refusal_of(written(tmp_path, "0,T,U"), legend="cost2=T")) == {"legend": "cost2=T,wall=U"}


def test_hundreds_of_unrelated_labels_still_give_a_short_legend(tmp_path):
    labels = [f"{first}{second}-x" for first in "abcdehijklmn" for second in "opqrtuwyz"]
    path = written(tmp_path, "\n".join(f".,{label}" for label in labels))
    assert len(refusal_of(path)) < 4000
    assert following_advice(path).walls[:, 1].all()


@given(st.lists(st.text("AB12*?[]!,='\" -é\x1b", min_size=1, max_size=5).filter(str.strip), min_size=1, max_size=4))
def test_the_suggested_legend_explains_any_labels(tmp_path_factory, labels):
    path = written(tmp_path_factory.getbasetemp(), json.dumps([[0, "Q", *labels]]), "labels.json")
    assert refusal_of(path).isprintable()
    assert following_advice(path).walls[0, 1:].all()


@pytest.mark.parametrize("role", ["cost0", "cost-1", "costnan", "costinf"])
def test_bad_costs_in_a_legend(role):
    with pytest.raises(MapError, match="finite number above 0"):
        parse_map("..", legend=f"{role}=~")


def test_the_commands_options_read_block_and_inflate_a_map(tmp_path):
    path = written(tmp_path, "x\n" + ".,.,.,.,.,.\n" * 3 + "A1,.,.,.,.,.")
    layout = layout_from(path, legend="wall=A*", cell_range="A2:F5", resolution=2, radius=1.2, block=["0,4:1,5"])
    assert layout.to_text() == "######\n#..###\n#...##\n######\n"
    assert typed("goal", "(1, 1)", layout).cell == (1, 1)
    assert typed("goal", "a1", layout).cell == (2, 1)
    for text, cause in (("A2", "nearest names are 'A1'"), ("1,2,3", "takes ROW,COLUMN"), ("0,3", "too tight")):
        with pytest.raises(MapError, match=cause):
            typed("goal", text, layout)
    with pytest.raises(GridrlError, match="--range describes a map"):
        layout_from(None, default=RING, cell_range="A1:B2")


@pytest.mark.parametrize(
    ("cells", "legend"),
    [
        (". 2/g 2/g .\n. /g /g .", "cost2=2"),
        ("DOCK/g . A1/g\n. . A2/g", "free=DOCK"),
        ("1 1/g 0\n1 1 1", "free=1,wall=0"),
        (". 2/k T\n. /k .", "cost2=2"),
        (". AB1 AB2\n. . AB3", "cost2=*3"),
    ],
)
def test_advice_never_overrides_the_users_legend(tmp_path, cells, legend):
    layout, said = following_advice(saved(sheet_of(cells), tmp_path), legend=legend), Legend(legend)
    for row, line in enumerate(cells.splitlines()):
        for column, text in enumerate(word.partition("/")[0] for word in line.split()):
            if role := said.given.get(said.pattern_for(text) or text.lower()):
                assert layout.walls[row, column] == (role == "wall")
                assert role != "cost2" or layout.costs[row, column] == 2
            elif text[:1] == "A":
                assert layout.walls[row, column]


def test_no_hint_doubts_what_the_legend_said():
    assert "the other way round" in parse_map("0 1 0").hint
    assert parse_map("0 1 0", legend="free=1,wall=0").hint == ""


@pytest.mark.parametrize(
    "text",
    [
        "3,S,.,.\n2,X,X,.\n1,G,.,.\n,1,2,3",
        "S,.,.,2\nX,X,.,1\nG,.,.,0\n0,1,2,",
        "2,S,.,.\n1,X,X,.\n0,G,.,.",
        "S,.,.\nX,X,.\nG,.,.\n0,1.5,3",
        "S,.,.\nX,X,.\nG,.,.\n0 m,2 m,4 m",
        "m,0,5,10\n10,S,.,.\n5,X,X,.\n0,G,.,.",
        ",1,2,3,\n1,S,.,.,1\n2,X,X,.,2\n3,G,.,.,3",
    ],
)
def test_a_ruler_is_skipped_or_advice_leaves_it_out(tmp_path, text):
    path = written(tmp_path, text)
    try:
        layout = load_map(path)
    except MapError:
        assert "--legend" not in refusal_of(path)
        layout = following_advice(path, "range")
    assert layout == parse_map("S..\n##.\nG..")


@pytest.mark.parametrize(
    "text",
    [
        "slot,x,y\nDOCK,0,0\nA1,2,1\nA2,2,2",
        "Location;Aisle;Bay;Level\nA-01-1;A;1;1\nA-02-1;A;2;1",
        "order,location,qty\n501,A1,2\n502,B2,4",
        "from,to,metres\nDOCK,A1,4.5\nA1,A2,1",
        "row,col\n3,4\n5,6",
    ],
)
def test_a_table_is_no_map_and_gets_no_legend(tmp_path, text):
    message = refusal_of(written(tmp_path, text))
    assert "no drawing of a floor" in message
    assert "--legend" not in message


@pytest.mark.parametrize(
    ("legend", "offer"),
    [
        ("free=A*,wall=AO2", "the nearest names are 'A02'"),
        ("free=A*,wall=A2", "the nearest names are 'A02'"),
        ("free=A*,wall=A", "the nearest names are 'A0"),
        ("wall=A*,free=B*", "it holds"),
        ("wall=A*,wall=O", "the nearest names are '0'"),
    ],
)
def test_a_legends_entry_that_matches_nothing_is_refused(legend, offer):
    with pytest.raises(
        MapError, match=f"entry '{re.escape(legend.split(',')[1])}' matches nothing in the plan; {offer}"
    ):
        parse_map("0,A01\n0,A02", legend=legend)


def test_a_legend_may_name_a_symbol_or_a_colour_that_only_other_plans_have(tmp_path):
    path = saved(sheet_of(". A1/b"), tmp_path)
    assert load_map(path, legend="wall=blue,wall=black,wall=T,cost3=yellow,free=shape").places["A1"] == (0, 0)
    assert "its colours include blue #4472C4" in refusal_of(path, legend="wall=blue,free=#4472D4")
