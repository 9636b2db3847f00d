import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.quiver import Quiver
from PIL import Image

import gridrl
from gridrl.training.curves import Curve
from gridrl.view.charts import plots
from gridrl.view.charts.value_map import has_map, value_map

CLIFF = gridrl.CliffWalking()


def curve(values, label="a"):
    values = np.array(values, float)
    return Curve(np.arange(1.0, values.shape[1] + 1), values, "return", "episodes", label)


def preferring(world, action):
    q = np.zeros((world.model.states, world.model.actions))
    q[:, action] = 1 + np.arange(len(q))
    return q


def arrows_of(figure):
    [arrows] = figure.findobj(Quiver)
    return arrows


def room(rows, columns, **arguments):
    return gridrl.Warehouse(gridrl.Layout(np.zeros((rows, columns), bool)), goal=(0, 0), **arguments)


def labelled_room():
    def step(cell, move):
        after = (int(np.clip(cell[0] + move[0], 2, 4)), int(np.clip(cell[1] + move[1], -1, 1)))
        return after, -1, after == (2, -1)

    cells = [(row, column) for column in (-1, 0, 1) for row in (2, 3, 4)]
    return gridrl.FiniteWorld.from_function(cells, [(0, 1), (1, 0), (0, -1), (-1, 0)], step, (4, 1))


def test_a_curve_is_drawn_in_its_confidence_band():
    shown = curve([[1, np.nan, 4, 6], [3, np.nan, 5, 9], [2, np.nan, 9, 6]])
    [axes] = plots.curves([shown], confidence=0.9).axes
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), [(1, 2), (3, 6), (4, 7)])
    band = axes.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 3, 1]) == {edge[2] for edge in shown.interval(0.9)}
    assert axes.get_title("right") == "mean of 3 runs, 90% interval"


def test_only_a_disastrous_opening_runs_off_the_chart():
    rest = np.linspace(-100, -20, 99)
    assert -200 < plots.curves([curve([[-5000, *rest]])]).axes[0].get_ylim()[0] < -100
    assert plots.curves([curve([[-200, *rest]])]).axes[0].get_ylim()[0] < -200


def test_a_curve_with_no_episodes_says_so():
    assert plots.curves([curve([[np.nan] * 3])]).axes[0].texts[0].get_text() == "no episode finished"


@pytest.mark.parametrize(
    ("world", "cell", "state"),
    [
        (room(3, 4, moves=8), (1, 2), 6),
        (gridrl.FrozenLake(is_slippery=False), (2, 1), 9),
        (CLIFF, (1, 5), 17),
        (labelled_room(), (3, 0), 4),
    ],
    ids=["eight moves", "lake", "cliff", "labels"],
)
def test_each_arrow_points_where_its_action_leads(world, cell, state):
    cells = world.labels or list(np.ndindex(value_map(world, preferring(world, 0), None).values.shape))
    for action in range(world.model.actions):
        arrows = arrows_of(plots.values(world, preferring(world, action)))
        [at] = np.flatnonzero((arrows.get_offsets() == cell[::-1]).all(axis=1))
        moved = np.subtract(cells[world.model.successor[state, action, 0]], cell)
        np.testing.assert_allclose([-arrows.V[at], arrows.U[at]], moved / np.hypot(*moved))


def test_a_map_shows_values_only_where_the_agent_acts():
    laid_out = value_map(CLIFF, preferring(CLIFF, 1), None)
    np.testing.assert_array_equal(laid_out.values.ravel(), [*range(1, 38), *[np.nan] * 11])
    assert np.flatnonzero(laid_out.blocked).tolist() == list(range(37, 47))
    assert {name: np.flatnonzero(at).tolist() for name, at in laid_out.marks.items()} == {"start": [36], "goal": [47]}


def test_a_map_shows_its_names_and_a_trucks_stops(tmp_path):
    layout = gridrl.parse_map("DOCK,.,.,.\n.,A01,$x{$,.\n.,.,.,G", legend="free=DOCK,wall=A*,wall=$*")
    world = gridrl.DeliveryTruck(layout, "DOCK", stops=["A01", (2, 0)])
    axes = plots.values(world, preferring(world, 0), path=tmp_path / "values.svg").axes[0]
    assert {text.get_text(): text.xy for text in axes.texts} == {"DOCK": (0, 0), "A01": (1, 1), "$x{$": (2, 1)}
    [stops] = [line for line in axes.lines if line.get_marker() == "s"]
    assert stops.get_xydata().tolist() == [[1, 0], [0, 2]]


def test_an_untouched_table_gets_no_arrows():
    assert not plots.values(CLIFF, np.zeros((48, 4))).findobj(Quiver)


def test_a_big_map_gets_few_enough_arrows_to_read():
    world = room(150, 300)
    assert 300 < arrows_of(plots.values(world, preferring(world, 3))).N < 36 * 36


def test_the_mountain_cars_position_runs_across_and_its_arrows_push():
    world = gridrl.MountainCar()
    binning = gridrl.Discretiser((6, 4)).fit(world.observation_space, world.action_space)
    q = np.zeros((24, 3))
    q[binning.states_of([(0.5, -0.06)]), 0] = 7
    assert np.argwhere(value_map(world, q, binning).values == 7).tolist() == [[0, 5]]
    arrows = arrows_of(plots.values(world, q, binning))
    assert [*arrows.X, *arrows.Y, *arrows.U, *arrows.V] == pytest.approx([0.45, -0.0525, -1, 0], abs=1e-6)


def test_a_world_with_no_map_gets_only_its_curve():
    taxi, q = gridrl.Taxi(), np.zeros((500, 6))
    assert not has_map(taxi, None)
    assert len(plots.training([curve([[1, 2]])], taxi, q).axes) == 1
    with pytest.raises(gridrl.GridrlError, match="Taxi has no map"):
        plots.values(taxi, q)


@pytest.mark.parametrize("world", [gridrl.Warehouse(), CLIFF, room(1, 2000), room(60, 3)], ids=str)
def test_the_training_figure_gives_both_panels_room(world, tmp_path):
    figure = plots.training([curve([[1, 2], [2, 4]])], world, preferring(world, 0), None, tmp_path / "out.png")
    assert min(max(axes.get_position().size) for axes in figure.axes) > 0.25
    assert len(figure.axes) == 2
    with Image.open(tmp_path / "out.png") as image:
        assert image.width > 800


def test_labels_stay_text(tmp_path):
    labels = ["_first", r"$\broken{$", "<b>\x1b[2J"]
    figure = plots.curves([curve([[1, 2]], label) for label in labels], tmp_path / "out.svg", title=labels[1])
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == [*labels[:2], r"<b>\x1b[2J"]
    ElementTree.parse(tmp_path / "out.svg")
    lines = {labels[1]: [(labels[1], 1.0, np.nan, 0)]}
    plots.sensitivity(lines, labels[1], "return", tmp_path / "out.svg")


def test_an_unknown_suffix_is_refused_and_the_file_kept(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(gridrl.GridrlError, match=r"end its name in \.png"):
        plots.curves([curve([[1, 2]])], path)
    assert path.read_text() == "mine"


def test_a_sweep_draws_its_own_numbers():
    grid = {"alpha": [0.9, 0.01], "epsilon": [0.1, 0.2]}
    result = gridrl.sweep(CLIFF, gridrl.QLearning(gamma=1), grid, runs=4, episodes=30, seed=0, keep_tables=True)
    assert [text.get_text() for text in result.plot().legends[0].texts] == list(result)

    [axes] = result.plot_sensitivity("alpha", of="online").axes
    means = [(alpha, result[f"alpha={alpha}, epsilon=0.2"].online.mean()) for alpha in (0.01, 0.9)]
    np.testing.assert_allclose(axes.containers[1][0].get_xydata(), means)
    assert axes.get_xscale() == "log"
    with pytest.raises(gridrl.GridrlError, match="one of 'alpha', 'epsilon'"):
        result.plot_sensitivity("gamma")

    heat = result.plot_values(run=2).axes[0].images[0].get_array()
    np.testing.assert_array_equal(heat[:3].ravel(), result.best.q[2, :36].max(axis=1))


def test_plotting_leaves_pyplot_and_its_settings_alone(tmp_path):
    program = """
import sys, matplotlib, numpy, gridrl
before = matplotlib.rcParams.copy()
from gridrl.view.charts import plots
plots.values(gridrl.CliffWalking(), numpy.eye(48, 4), None, sys.argv[1])
assert dict.__eq__(matplotlib.rcParams, before) and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "out.pdf"], check=True)
    assert (tmp_path / "out.pdf").read_bytes().startswith(b"%PDF")
