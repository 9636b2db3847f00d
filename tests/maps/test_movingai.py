import pytest
from scipy.sparse.csgraph import dijkstra

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.moves import moves_on
from gridrl.maps.read.load import load_map, parse_map
from gridrl.maps.read.scenario import load_scenario

HEADER = "type octile\nheight 2\nwidth 4\nmap\n"
FLOOR = Layout([[0, 0, 0], [0, 1, 0]])


def test_letters_mark_no_ends():
    assert parse_map((HEADER + ".GSE\n@OT.").replace("\n", "\r\n")) == Layout([[0, 0, 0, 0], [1, 1, 1, 0]])


def test_water_is_left_and_crossed_but_not_entered():
    assert parse_map(HEADER + ".WW.\n@.@@").exits.tolist() == [[0b1101, 15, 15, 0b0111], [15, 0b1110, 15, 15]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "....\n..x.", "line 6, column 3: unknown symbol 'x'"),
        (HEADER + "...\n....", "line 5, column 4: the row has 3 cells"),
        (HEADER + "....", "line 6, column 1: the map has 1 row"),
        (HEADER + "....\n" * 3, "line 7, column 1: the map has 3 rows"),
        ("type octile\nheight -2\n", "line 2, column 8: the height must be"),
        ("type octile\nheight 2\nmap\n", "line 3, column 1: expected 'width N'"),
        ("type octile\nheight 2\nwidth 2", "ends before 'map'"),
        ("type octile\nheight 9999999999\nwidth 9999999999\nmap\n.", "over the limit"),
        ("height 2\n....\n....", "expected 'width N'"),
        ("3,4\n1\n1\n100\n....\n....", "line 1 says that 3 rows of 4 cells follow"),
    ],
)
def test_malformed_maps(tmp_path, text, cause):
    (tmp_path / "bad.map").write_text(text)
    with pytest.raises(MapError, match=cause):
        load_map(tmp_path / "bad.map")


def scenario(tmp_path, text):
    (tmp_path / "routes.scen").write_text(text)
    return load_scenario(tmp_path / "routes.scen", FLOOR)


def test_scenario_rows_are_row_then_column_and_may_end_on_walls(tmp_path):
    rows = scenario(
        tmp_path,
        "version 1.0\n0\tmy a.map\t3\t2\t2\t0\t0\t1\t3.00000000\n\n0 a 3 2 0 0 1 1 1.41\n0 a 3 2 0 0 2 0 2",
    )
    assert [(*row[:3], row.line) for row in rows] == [
        ((0, 2), (1, 0), 3, 2),
        ((0, 0), (1, 1), 1.41, 4),
        ((0, 0), (0, 2), 2, 5),
    ]
    assert [row.tolerance for row in rows] == pytest.approx([6.5e-8, 0.005, 0.005], rel=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 a 3 2 0 0 1 0 1", "starts with 'version 1'"),
        ("version 1", "no rows"),
        ("version 1\n0 a 2 3 0 0 1 0 1", "line 2: .* 3 rows and 2 columns, .* 2 rows and 3 columns"),
        ("version 1\n0 a 3 2 0 0 1 0", "9 fields"),
        ("version 1\n0 a 3 2 0 x 1 0 1", "start y must be"),
        ("version 1\n0 a 3 2 0 0 1 0 nan", "length must be"),
        ("version 1\n0 a 3 2 0 0 1 2 1", "goal at x 1, y 2 is off the map"),
    ],
)
def test_malformed_scenarios(tmp_path, text, cause):
    with pytest.raises(MapError, match=cause):
        scenario(tmp_path, text)


def test_published_lengths_lie_within_their_tolerance(public_maps):
    paths = sorted(public_maps.glob("movingai/*.scen"))
    assert paths
    for path in paths:
        layout = load_map(path.with_name(path.name.replace("-random-1.scen", ".map")))
        graph = moves_on(layout, 8).graph()
        for row in load_scenario(path, layout)[:25]:
            length = dijkstra(graph, indices=layout.state(row.start))[layout.state(row.goal)]
            assert abs(length - row.length) <= row.tolerance < 1e-4
