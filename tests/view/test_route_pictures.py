import math
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

import gridrl
from gridrl.drawing import palette
from gridrl.maps.frame import Frame
from gridrl.view.charts.value_map import value_map
from gridrl.view.frames.film import Film
from gridrl.view.route_picture import save_routes
from gridrl.view.routes.chart import Chart, _placement
from gridrl.view.routes.text import draw_routes

LAYOUT = gridrl.parse_map("...#.\n...<.\n.....")
ARRIVED = gridrl.Route((0, 0), (1, 4), [(0, 0), (1, 1), (2, 2), (2, 3), (2, 4), (1, 4)], 5.8, 5.8, "arrived", True)
STUCK = gridrl.Route((0, 1), (1, 4), [(0, 1), (0, 2)], math.inf, 4, "collision", False)


def pixels_of(image, colour, within=1):
    return np.argwhere((np.abs(np.asarray(image.convert("RGB"), int) - ImageColor.getrgb(colour)) < within).all(axis=2))


def test_routes_as_text():
    assert draw_routes(LAYOUT, [ARRIVED, STUCK]) == ["SSX#.", ".↘.<G", "..→→↑"]
    assert draw_routes(LAYOUT, []) == ["...#.", "...<.", "....."]


def test_a_picture_has_its_wall_and_goal_in_place(tmp_path):
    save_routes(tmp_path / "route.PNG", LAYOUT, [ARRIVED])
    image = Image.open(tmp_path / "route.PNG")
    corner, far_corner = np.percentile(pixels_of(image, palette.FLOOR), [0, 100], axis=0)
    for colour, cell in ((palette.WALL, (0, 3)), (palette.GOAL, (1, 4))):
        place = (np.median(pixels_of(image, colour), axis=0) - corner) / (far_corner - corner) * LAYOUT.shape
        assert tuple(place.astype(int)) == cell


def test_values_may_be_missing_and_a_title_stays_text(tmp_path):
    values = np.arange(15.0).reshape(3, 5)
    values[0, :3] = np.nan, np.inf, -np.inf
    save_routes(tmp_path / "a.svg", LAYOUT, [ARRIVED, STUCK], values, value_label="$b^$", title="$a^$ --> <x>\x00")
    ElementTree.parse(tmp_path / "a.svg")
    for words in ("$b^$", "$a^$", "not optimal", "column"):
        assert words in (tmp_path / "a.svg").read_text()


def test_names_are_written_where_they_fit_and_a_stops_always(tmp_path):
    for width, is_roomy in ((6, True), (600, False)):
        walls = np.zeros((3, width))
        walls[0] = 1
        layout = gridrl.Layout(walls, places={f"R{column}x": (0, column) for column in range(6)})
        save_routes(tmp_path / "a.svg", layout, [], stops=["r3x"])
        assert [name in (tmp_path / "a.svg").read_text() for name in ("R3x", "R4x")] == [True, is_roomy]


def test_margins_blocked_cells_and_costs_are_told_from_walls(tmp_path):
    layout = gridrl.Layout([[1, 0, 0, 0, 0, 0]] * 3, costs=[[1, 1, 2, 1, 1, 1]] * 3).block((1, 5)).inflate(1)
    assert draw_routes(layout, []) == ["#:::::", "#:..:#", "#:::::"]
    save_routes(tmp_path / "a.svg", layout, [])
    assert all(words in (tmp_path / "a.svg").read_text() for words in ("too near a wall", "blocked", "costs more"))


def test_a_ros_map_is_drawn_in_metres(tmp_path):
    layout = gridrl.Layout(LAYOUT.walls, frame=Frame((3, 5), 0.25, (-4.0, 7.0, 0.6)))
    np.testing.assert_allclose(_placement(layout).transform((4, 1)), layout.frame.position((1, 4)))
    save_routes(tmp_path / "a.svg", layout, [ARRIVED])
    assert "x (m)" in (tmp_path / "a.svg").read_text()


def test_a_long_drive_is_filmed_in_a_bounded_number_of_frames(tmp_path):
    cells = [(0, column) for column in range(3000)]
    route = gridrl.Route(cells[0], cells[-1], cells, 2999, 2999, "arrived", True)
    save_routes(tmp_path / "a.gif", gridrl.Layout(np.zeros((1, 3000))), [route])
    frames = [frame.copy() for frame in ImageSequence.Iterator(Image.open(tmp_path / "a.gif"))]
    assert len(frames) == 80
    reach = [pixels_of(frame, palette.ROUTES[0], within=30)[:, 1].max() for frame in frames[10::20]]
    assert (np.diff(reach) > 100).all()


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [("a.jpg", None, "end in .png, .svg or .gif"), ("no/a.png", None, "does not exist"), ("a.png", [[1]], "shape")],
)
def test_bad_input_writes_nothing(tmp_path, name, values, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        save_routes(tmp_path / name, LAYOUT, [ARRIVED], values)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("count", [1, 513, 514, 5000])
def test_a_film_thins_evenly_and_keeps_both_ends(tmp_path, count):
    film = Film(10)
    for number in range(count):
        digits = (number >> np.arange(16) & 1).astype(np.uint8) * 255
        film.offer(np.broadcast_to(digits[:, None], (2, 16, 3)).copy)
    film.save(tmp_path / "a.gif")
    frames = ImageSequence.Iterator(Image.open(tmp_path / "a.gif"))
    numbers = [(np.asarray(frame.convert("L"))[0] > 127) @ 2 ** np.arange(16) for frame in frames]
    assert numbers == sorted({*range(0, count, film.stride), count - 1})
    assert min(count, 256) <= len(numbers) <= 513


def test_a_value_map_shows_each_cell_with_its_stops_left_or_in_its_best_heading():
    def arrows_of(world):
        return value_map(world, gridrl.solve(world).q, None).actions.tolist()

    assert arrows_of(gridrl.DeliveryTruck(gridrl.parse_map("..S.G"), stops=[(0, 0)])) == [[1, 3, 3, 3, 3]]
    assert arrows_of(gridrl.Warehouse(gridrl.parse_map(".S.G"), start=(0, 1), turn_cost=5)) == [[1, 1, 1, -1]]


@pytest.mark.parametrize("frame", [None, Frame((3, 3), 2.0), Frame((3, 3), 2.0, (0, 0, 1.0))])
def test_arrows_point_the_way_that_the_route_goes_on_axes_in_metres(frame):
    layout = gridrl.Layout(np.zeros((3, 3)), scale=2.0, frame=frame)
    chart = Chart(layout, "", dpi=50)
    chart.add_routes([gridrl.Route((0, 0), (1, 1), [(0, 0), (1, 0), (1, 1)], 2, 2, "arrived", True)])
    moves = np.diff(chart.axes.transData.transform(chart.paths[0]), axis=0)
    tips = np.array([arrows.get_paths()[0].vertices[0] for arrows in chart.arrows])
    assert np.arctan2(*tips.T) == pytest.approx(np.arctan2(*moves.T), abs=0.2)
    assert chart.axes.get_xlabel().endswith("(m)")
    assert frame or chart.axes.get_xlim() == (0, 6)
