import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.read.load import load_map, parse_map

PLAN = Layout([[0, 0, 1, 0, 0], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0]], start=(0, 0), goal=(2, 4))
ART = "S.#..\n.#.#.\n....G\n"
CSV = "S,0,1,0,0\n0,1,0,1,0\n0,0,0,0,G\n"


@pytest.mark.parametrize(
    "text",
    [
        ART,
        CSV,
        ART.lower().replace("#", "x").replace("g", "f"),
        ART.replace("#", "@").rstrip(),
        ART.replace(".", " "),
        ART.replace("\n", "\r"),
        "\n    S.#..\n    .#.#.\n    ....G\n    ",
        *(CSV.replace(",", separator) for separator in (";", "\t", " ", "   ", "|", " , ")),
        CSV.replace("\n", "\r\r\n"),
        CSV.replace("0", "0.0").replace("1", "1.0"),
        CSV.replace(",", ";").replace("0", "0,0").replace("1", "1,0"),
        CSV.replace(",", " ").replace("0", "0.000e+00").replace("1", "1.000e+00"),
        CSV.replace("0", "0E+00"),
        CSV.replace("0", "\uff10"),
        CSV.replace("0", '"0"'),
        CSV.replace("0", ""),
        CSV.replace("0", "").replace(",", "\t"),
    ],
)
def test_spellings_of_one_plan(text):
    layout = parse_map(text)
    assert layout == PLAN
    assert layout.notes == ()


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Floor 1\n" + ART, "line 1: 'Floor 1'"),
        ("Grid 10x10\n" + ART, "line 1: 'Grid 10x10'"),
        ("Depot\n=====\n" + ART, "lines 1 to 2: 'Depot'"),
        ("# Depot, north side\n" + CSV.replace(",", " "), "north side"),
        ("Depot; north, 2024\n" + CSV, "above the grid"),
        ("Depot,,,,\n,,,,\n" + CSV, "1 blank row above"),
        ("sep=;\n" + CSV.replace(",", ";"), "sep="),
        ("\r\n\r\n" + ART + "\n\n", "2 blank rows above"),
        (CSV + ",,,,\n", "1 blank row below"),
        (ART + "\nDrawn by Kim\n", "below the grid on line 5"),
        (CSV.replace("\n", ",\n"), "Skipped 1 empty column on the right"),
        (",,S,0,1,0,0\n,,0,1,0,1,0\n,,0,0,0,0,G", "Skipped 2 empty columns on the left"),
        ("  S.#..\n  .#.#.  \n  ....G", "2 empty columns on the left"),
        ("0,1,2,3,4\n" + CSV, "column labels on line 1"),
        (",A,B,C,D,E\n1,S,0,1,0,0\n2,0,1,0,1,0\n3,0,0,0,0,G", "column labels on line 1"),
        ("V1,V2,V3,V4,V5\n" + CSV, "column labels on line 1"),
        (",0,1,2,3,4\n0,S,0,1,0,0\n1,0,1,0,1,0\n2,0,0,0,0,G", "row labels in column 1"),
    ],
)
def test_what_surrounds_the_grid_is_skipped_with_a_note(text, note):
    layout = parse_map(text)
    assert layout == PLAN
    assert note in " ".join(layout.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(("text", "walls"), [("·#", [[0, 1]]), ("Dépôt\r\n0;1\r\n1;\xa00", [[0, 1], [1, 0]])])
def test_encodings_of_tiny_files(tmp_path, encoding, text, walls):
    path = tmp_path / "PLAN.CSV"
    path.write_bytes((("\ufeff" if encoding == "utf-16-be" else "") + text).encode(encoding))
    assert load_map(path, legend="free=·") == Layout(walls)


def test_arrows_give_the_only_ways_out(tmp_path):
    (tmp_path / "lanes.txt").write_text("S→G", encoding="utf-8")
    assert load_map(tmp_path / "lanes.txt").exits.tolist() == [[15, 2, 15]]
    assert parse_map("^,>,V,<\n>v,s<,#,.").exits.tolist() == [[1, 2, 4, 8], [6, 8, 15, 15]]


@pytest.mark.parametrize("text", ["## #\n\n## #", "1,1,,1\n,,,\n1,1,,1"])
def test_an_empty_row_is_floor_where_the_floor_is_left_empty(text):
    layout = parse_map(text)
    assert layout == Layout([[1, 1, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]])
    assert "line 2" in layout.notes[0]


def test_empty_side_columns_are_floor_only_where_the_plan_is_open_to_them():
    open_plan = parse_map(",X,,\n,,X,")
    assert open_plan == Layout([[0, 1, 0, 0], [0, 0, 1, 0]])
    assert open_plan.notes[0] == "Read 1 empty column on the left as floor."
    assert parse_map(",X,X,X,\n,X,,X,").shape == (2, 3)


def test_a_column_of_decimals_is_not_art():
    assert parse_map("0.0\n1.0") == Layout([[0], [1]])


def test_several_marks_come_in_reading_order():
    layout = parse_map("S.G\nGS.")
    assert (layout.starts, layout.goals, layout.goal) == (((0, 0), (1, 1)), ((0, 2), (1, 0)), (0, 2))


@pytest.mark.parametrize(
    "legend",
    [
        "free=1,wall=0,start=2,goal=3",
        " Free = 1, wall=0.0, 2=start, goal=3",
        {"free": 1, "wall": [0, "T"], "start": "2", "goal": 3},
        {0: "wall", 1: "free", 2: "start", 3: "goal"},
    ],
)
def test_legends(legend):
    assert parse_map("2 1 0 1 1\n1 0 1 0 1\n1 1 1 1 3", legend=legend) == PLAN


def test_legends_of_words_and_blanks():
    assert parse_map("Road rack\nrack road", legend="free=road,wall=rack") == Layout([[0, 1], [1, 0]])
    assert parse_map("#. #", legend="free=blank") == Layout([[1, 0, 0, 1]])
    assert parse_map("0,,0", legend="wall=blank") == Layout([[0, 1, 0]])
    assert parse_map(".|.\n.,.", legend="wall=|,wall=,") == Layout([[0, 1, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    ("legend", "cause"),
    [
        ("wall=0", "unknown symbol '1'"),
        ("rock=0", "no role 'rock'"),
        ("wall=a,free=A", "two meanings"),
        ("wall=T,O", "repeat the role"),
        ("wall", "needs one symbol"),
        (3, "string or a mapping"),
    ],
)
def test_bad_legends(legend, cause):
    with pytest.raises(MapError, match=cause):
        parse_map("0,1", legend=legend)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (",,\n,,", "every cell is empty"),
        ("...\n..\n...", "line 2 has 2 cells and line 1 has 3"),
        ("0,1\n0,1,0\n0,1,0", "line 1 has 2 cells and line 2 has 3"),
        ("0,1,\n0,1,0,\n0,1,0,", "differ in length"),
        ("0 1 0\n0 1\n0 1 0", "differ in length"),
        ("Plan\n,0,1\n,0,T", r"'T' \(at line 3, column 3\).*--legend wall=T .*legend='wall=T'"),
        ("WWWWW\n#...#", "unknown symbol 'W'"),
        ("..AB..\n......", "unknown symbol 'A'"),
        ("Dock,0,0\n0,0,0", "unknown symbol 'Dock'"),
        ("0,0,0\nDock,,", "unknown symbol 'Dock'"),
        ("rack,road\nroad,rack", "unknown symbol 'rack'"),
        ("0,1,2\n0,0,0", "ruler.*--range A2:C2"),
        ("0,1\n0,\x1b[2J", r"'\\x1b\[2J'"),
        ("# S #\n# G #", "spaces could be floor"),
        ("#. .#\n#. .#", "spaces could be floor"),
        ("0,1\n\n1,0\n\n0,0", "double spacing"),
        pytest.param(("." * 5000 + "\n") * 5000, "over the limit", id="too-large"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(MapError, match=cause):
        parse_map(text)


def test_only_a_grid_of_digits_suggests_the_other_legend():
    hint = str(parse_map("2,1\n0,0", legend="start=2").misplaced("cut off"))
    assert "other way round" in hint
    assert "--legend start=2,free=1,wall=0" in hint
    with pytest.raises(MapError, match=r"on a wall.*other way round"):
        parse_map(CSV).free_cell("goal", (0, 2))
    assert str(parse_map(ART).misplaced("cut off")) == "cut off"


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("plan.csv", None, {}, "plan.csv: there is no such file"),
        ("plan.csv", b"", {}, "the file is empty"),
        ("plan.csv", b"\x00\x81\x00", {}, "not text"),
        ("plan.ods", b"PK", {}, "a .ods file can't be read"),
        ("plan.csv", b"0,1", {"cell_size": 1}, "give --resolution"),
        ("plan.map", b"type octile", {"legend": "wall=2"}, "legend does not apply"),
    ],
)
def test_bad_files(tmp_path, name, content, options, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MapError, match=cause):
        load_map(tmp_path / name, **options)


@settings(max_examples=600)
@given(
    st.sampled_from(
        [ART, CSV, CSV.replace(",", " "), "Plan\n,0,1\n0,,\n1,X,", "type octile\nheight 1\nwidth 2\nmap\n.W"]
    ),
    st.lists(
        st.tuples(
            st.integers(0, 40),
            st.integers(0, 9),
            st.text(' \t\r\n,;|"012.#SGa>-\0é', max_size=4) | st.text(max_size=2),
        )
    ),
    st.sampled_from([None, "wall=blank", "free=blank", "wall=0,start=2"]),
)
def test_damaged_text_gives_a_layout_or_a_printable_map_error(text, edits, legend):
    for place, removed, added in edits:
        text = text[:place] + added + text[place + removed :]
    try:
        said = " ".join(parse_map(text, legend=legend).notes)
    except MapError as error:
        said = str(error)
    assert said.isprintable()


def test_reading_text_imports_nothing_heavy():
    code = (
        "import sys; from gridrl.maps.read.load import parse_map; parse_map('S.G');"
        "print({'numba', 'PIL', 'yaml', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_public_tables(public_maps):
    maze = load_map(public_maps / "tables/maze.csv")
    assert (maze.shape, maze.start, maze.goal) == ((25, 25), (12, 10), (22, 4))
    lanes = load_map(public_maps / "tables/warehouse_layout.csv")
    assert lanes.shape == (45, 91)
    assert np.array_equal(lanes.exits[[1, 1, 2, 7], [0, 1, 0, 0]], [0b0110, 0b0010, 0b0101, 0b0111])
