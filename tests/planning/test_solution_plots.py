"""A solution is drawn with arrows on a floor, and otherwise as its policy."""

import numpy as np
import pytest
from matplotlib.quiver import Quiver

import gridrl
from gridrl.reproduce.average_reward import access_control_world


def has_arrows(figure):
    return any(isinstance(each, Quiver) for axes in figure.axes for each in axes.collections)


def test_a_floor_has_arrows():
    assert has_arrows(gridrl.solve(gridrl.Warehouse()).plot())


@pytest.mark.parametrize("priorities", [(1, 2, 4, 8), (0, 1, 2, 3)])
def test_pairs_that_are_no_floor_are_drawn_as_their_policy(priorities):
    solution = gridrl.solve(access_control_world(priorities=priorities), average=True)
    figure = solution.plot()
    policy, values = (axes.images[0].get_array() for axes in figure.axes)
    assert not has_arrows(figure)
    np.testing.assert_array_equal(policy, solution.policy.reshape(11, 4))
    np.testing.assert_allclose(values, solution.values.reshape(11, 4), atol=1e-9)
    assert [figure.axes[0].xaxis.get_major_formatter()(place) for place in range(4)] == list(map(str, priorities))


def test_any_other_world_is_drawn_by_state_and_its_names_stay_text(tmp_path):
    solution = gridrl.solve(gridrl.Graph({"$a_$": ["b"], "b": ["end"], "end": []}, "end"))
    [points] = solution.plot(tmp_path / "graph.png").axes[0].collections
    np.testing.assert_allclose(points.get_offsets(), [(0, -2), (1, -1)])
    assert points.get_array().tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore:the planner did not converge")
def test_no_answer_has_no_picture():
    with pytest.raises(gridrl.GridrlError, match=r"nothing to plot: .* average=True"):
        gridrl.solve(gridrl.RiverSwim()).plot()
