import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gridrl.errors import GridrlError, MapError
from gridrl.maps.layout import Layout
from gridrl.maps.read.load import load_map, parse_map

WALLS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9), fill=st.just(False))
SIDES = st.sampled_from([0, 0, 1, 2, 4, 8])


def drawn(*rows, **arguments):
    return Layout([[symbol == "#" for symbol in row] for row in rows], **arguments)


HALL = drawn(
    "###########",
    "#.........#",
    "#.........#",
    "#.........#",
    "#...##.##.#",
    "#...##.##.#",
    "#...##.##.#",
    "#...##.##.#",
    "###########",
    places={"A01": (4, 4), "A03": (5, 4), "A08": (7, 5), "Dock 1": (1, 1)},
    start="Dock 1",
    scale=0.5,
)


def test_a_place_on_a_rack_is_the_free_cell_on_its_long_side():
    assert dict(HALL.places) == {"A01": (4, 3), "A03": (5, 3), "A08": (7, 6), "Dock 1": (1, 1)}
    assert HALL.labels["A01"] == (4, 4)
    assert Layout(HALL.walls.T, places={"A01": (4, 4)}).places["A01"] == (3, 4)


def test_a_place_is_not_put_inside_a_hollow_rack():
    assert drawn("###..", "#.#..", "###..", places={"A": (1, 2)}).places["A"] == (1, 3)


@given(WALLS, st.data())
def test_a_rack_is_picked_from_a_cell_that_touches_it_with_nothing_between(walls, data):
    label = tuple(data.draw(st.integers(0, side - 1)) for side in walls.shape)
    walls[label] = True
    layout = Layout(walls, places={"A": label}, partitions=data.draw(arrays(int, walls.shape, elements=SIDES)))
    beside = [(label[0] + down, label[1] + right) for down, right in ((-1, 0), (0, 1), (1, 0), (0, -1))]
    floor = {*map(tuple, np.argwhere(~walls).tolist())}
    faces = [cell for side, cell in enumerate(beside) if cell in floor and not layout.partitions[label] >> side & 1]
    if faces:
        assert layout.places["A"] in faces
    else:
        with pytest.raises(MapError, match="'A' is a rack with no side open to the floor"):
            layout.free_cell("stop", "a")
    assert Layout.from_dict(layout.to_dict()) == layout


def test_names_work_in_either_case_and_unknown_ones_get_the_nearest():
    assert HALL.free_cell("goal", " dock  1") == HALL.start == (1, 1)
    with pytest.raises(MapError, match=r"goal 'Dok 1' is not a place.*nearest names are 'Dock 1'"):
        HALL.free_cell("goal", "Dok 1")
    with pytest.raises(KeyError, match="'A08'"):
        HALL.places["A8"]
    assert HALL.places.get("A8") is None
    with pytest.raises(KeyError, match="nearest names are 'A01'"):
        Layout([[0] * 16], places={f"A{number + 1:02}": (0, number) for number in range(16)}).places["a-1"]
    with pytest.raises(MapError, match="names no places"):
        parse_map("..").free_cell("goal", "A01")


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ([[1, 0]], r"cell \(0, 1\) is 0"),
        ([[-2, 1]], r"cell \(0, 0\) is -2"),
        ([[1, np.nan]], "is nan"),
        ([[1, np.inf]], "is inf"),
        ([[1], [1]], r"shape, \(1, 2\), not \(2, 1\)"),
        ([["a", "b"]], "must be numbers"),
    ],
)
def test_bad_costs(costs, cause):
    with pytest.raises(MapError, match=cause):
        Layout([[0, 0]], costs=costs)


@given(WALLS, st.sampled_from([0, 0.5, 0.51, 0.7, 0.71, 1, 1.5, 1.6, 2.2, 2.5, 3.7, 1e9]))
def test_inflating_closes_exactly_the_cells_nearer_than_the_radius_to_a_walls_edge(walls, radius):
    expected = walls.copy()
    for cell in np.ndindex(walls.shape):
        for wall in np.argwhere(np.pad(walls, 1, constant_values=True)) - 1:
            expected[cell] |= np.hypot(*(np.clip(cell, wall - 0.5, wall + 0.5) - cell)) < radius
    assert np.array_equal(Layout(walls).inflate(radius).walls, expected)
    assert np.array_equal(Layout(walls, scale=0.1).inflate(radius * 0.1).walls, expected)


def test_places_move_out_but_never_leave_an_aisle_that_is_too_tight():
    wide = HALL.inflate(0.6)
    assert (wide.places["A03"], wide.places["Dock 1"], wide.labels["A03"]) == ((5, 2), (2, 2), (5, 4))
    with pytest.raises(MapError, match=r"stop 'A08' at \(7, 6\) is too tight: .* radius of 0.25 m, .* is 0.6"):
        wide.free_cell("stop", "A08")
    with pytest.raises(MapError, match=r"start \(1, 1\) is too tight"):
        wide.free_cell("start", wide.start)
    assert wide.inflate(0.25) == HALL
    with pytest.raises(GridrlError, match="radius must be a number of 0 or more"):
        HALL.inflate(-1)


def test_the_roomiest_of_the_tight_aisles_is_named():
    walls = np.zeros((13, 13), bool)
    walls[6] = True
    walls[6, [1, 7, 8, 9]] = False
    wide = Layout(walls, places={"Door": (6, 10)}).inflate(2)
    error = str(wide.misplaced("cut off", (2, 2), [(10, 2)]))
    assert "aisle at (6, 8), near 'Door', is too tight: it has room for a radius of 1.5 cells" in error
    assert not wide.inflate(1.5).walls[6, 8]
    assert str(parse_map("...#...").inflate(1).misplaced("cut off", (0, 0), [(0, 6)])) == "cut off"


def test_blocking_closes_cells_and_places():
    closed = HALL.block(["a03", (3, 6)])
    assert np.argwhere(closed.walls != HALL.walls).tolist() == [[3, 6], [5, 3]]
    assert HALL.block((3, 6)).block("A03") == closed == HALL.block(closed.walls)
    with pytest.raises(MapError, match=r"goal 'A03' at \(5, 3\) is blocked"):
        closed.free_cell("goal", "A03")
    assert "blocked cell at (3, 6)" in str(closed.misplaced("cut off", (1, 1), [(7, 6)]))
    assert HALL.block((4, 3)).places["A01"] == (3, 4)
    assert HALL.block((2, 5)).inflate(0.6) == HALL.inflate(0.6).block((2, 5))
    with pytest.raises(MapError, match="off the map"):
        HALL.block((-1, 0))


def test_the_saved_form_keeps_everything():
    costly = Layout.from_dict(HALL.to_dict() | {"costs": np.full(HALL.shape, 2.5).tolist()})
    layout = costly.block(["A01", (1, 9)]).inflate(0.6)
    twin = Layout.from_dict(json.loads(json.dumps(layout.to_dict())))
    assert (twin, twin.plan, twin.blocked, twin.radius) == (layout, costly, ("A01", (1, 9)), 0.6)
    assert costly != HALL


def test_text_files_refuse_what_they_would_lose(tmp_path):
    with pytest.raises(MapError, match="scale or places; save it as"):
        HALL.save(tmp_path / "hall.csv")


def test_any_grid_takes_a_scale_and_coarsens(tmp_path):
    (tmp_path / "a.txt").write_text("......\n......\n..S#..\n...#.G\n......\n")
    assert load_map(tmp_path / "a.txt", resolution=0.5).scale == 0.5
    coarse = load_map(tmp_path / "a.txt", resolution=0.5, cell_size=1)
    assert (coarse.scale, coarse.frame, coarse.to_text()) == (1, None, ".S.\n.#G\n###\n")


@given(WALLS, st.data(), st.sampled_from([0.5, 0.6, 0.8, 1.5, 1.7, 2.6]))
def test_a_vehicle_keeps_clear_of_partitions(walls, data, radius):
    row, column = (data.draw(st.integers(0, side - 1)) for side in walls.shape)
    side = data.draw(st.integers(0, 3))
    partitions = np.zeros(walls.shape, int)
    partitions[row, column] = 1 << side
    corners = np.add((row, column), np.roll([(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)], -side, axis=0)[:2])
    cells = np.moveaxis(np.indices(walls.shape), 0, -1)
    near = np.linalg.norm(cells.clip(corners.min(axis=0), corners.max(axis=0)) - cells, axis=-1) < radius
    inflated = Layout(walls, partitions=partitions).inflate(radius)
    assert np.array_equal(inflated.walls, Layout(walls).inflate(radius).walls | near)


def test_coarsening_keeps_a_place_on_its_own_side_of_a_wall(tmp_path):
    (tmp_path / "a.csv").write_text(".,.,#,D1,.,.\n.,.,#,.,~,.\n")
    layout = load_map(tmp_path / "a.csv", legend="free=D*,cost4=~", resolution=1, cell_size=2)
    assert (layout.places["D1"], layout.costs.tolist()) == ((0, 2), [[1, 1, 4]])
    assert Layout.from_dict(layout.to_dict()) == layout


def test_a_saved_layout_keeps_the_walls_that_it_was_saved_with():
    saved = parse_map("#....").to_dict() | {"plan": ["#...."], "walls": ["##..."], "blocked": [], "radius": 1.5}
    assert Layout.from_dict(saved).to_text() == "##...\n"
