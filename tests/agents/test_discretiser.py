import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import gridrl
from gridrl import Discretiser

SQUARE, CHOICE = spaces.Box(0, 1, (2,)), spaces.Discrete(2)
numbers = st.floats(-4, 4, width=32)


def test_values_beyond_the_range_go_to_the_edge_bins():
    binning = Discretiser((2, 4)).fit(SQUARE, CHOICE)
    points = [[0.1, 0.3], [0.5, 0.75], [-9, -np.inf], [np.inf, 9]]
    assert binning.states_of(points).tolist() == [1, 7, 0, 7]
    with pytest.raises(gridrl.GridrlError, match="NaN"):
        binning.states_of([[0.5, np.nan]])


@given(st.lists(st.lists(numbers, unique=True, max_size=6).map(sorted), min_size=2, max_size=2), st.data())
def test_the_kernels_find_the_same_bins_as_policies(edges, data):
    binning = Discretiser(edges=edges).fit(SQUARE, CHOICE)
    point = tuple(data.draw(numbers | st.sampled_from([*each, 1e30, -1e30])) for each in edges)
    assert binning.encoder().encode(point) == binning.states_of(np.array([point], np.float32))[0]


def test_a_real_action_gets_levels():
    world = gridrl.Pendulum()
    assert Discretiser(3, actions=3).fit(world.observation_space, world.action_space).levels.tolist() == [-2, 0, 2]


@pytest.mark.parametrize(
    ("world", "discretiser", "message"),
    [
        (gym.make("CartPole-v1"), Discretiser(8), "dimension 1 is unbounded"),
        (gridrl.CartPole(), Discretiser((8, 8)), "bins has 2 entries, and the observation has 4 dimensions"),
        (gridrl.MountainCar(), Discretiser(edges=[[0], [1, 0]]), "increasing"),
        (gridrl.MountainCar(), Discretiser(4, low=(1, 0), high=(0, 1)), "not below high"),
        (gridrl.MountainCar(), Discretiser(10**6), "would need .* GB"),
        (gridrl.Pendulum(), Discretiser(4, actions=[0, 3]), "an action level must be"),
        (gridrl.Rooms(), Discretiser(4), "takes no discretiser"),
    ],
)
def test_bins_that_do_not_fit_are_refused(world, discretiser, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        gridrl.train(world, discretiser=discretiser)


@given(st.floats(-9, 9).map(lambda low: round(low, 2)), st.integers(1, 900), st.integers(1, 70))
def test_even_bins_are_found_by_arithmetic_on_both_sides_of_every_edge(low, hundredths, bins):
    binning = Discretiser(bins, [low], [round(low + hundredths / 100, 2)]).fit(spaces.Box(-99, 99, (1,)), CHOICE)
    encoder, edges = binning.encoder(), binning.edges[0].astype(np.float32)
    points = np.concatenate([np.nextafter(edges, np.float32(-99)), edges, np.nextafter(edges, np.float32(99))])
    assert type(encoder).__name__ == "EvenBins"
    assert [encoder.encode((point,)) for point in points] == binning.states_of(points[:, None]).tolist()
