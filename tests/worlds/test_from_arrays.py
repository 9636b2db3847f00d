"""Worlds from a transition array and a reward array, in every form that they come in."""

import numpy as np
import pytest
from scipy import sparse

import gridrl
from tests.planning.worlds import car_rental_arrays

from_arrays = gridrl.FiniteWorld.from_arrays
P = np.array([[[0.5, 0.5, 0], [0, 0, 1]], [[0.25, 0, 0.75], [0, 0, 0]], [[0, 0, 1], [0, 0, 1]]])
R = np.arange(18.0).reshape(P.shape)
TABLE = [[[(0.5, 0, 0, False), (0.5, 1, 1, False)], [(1, 2, 5, True)]], [[(0.25, 0, 6, False), (0.75, 2, 8, True)]], []]
FORMS = {
    "dense": lambda array: array,
    "lists": np.ndarray.tolist,
    "float32": np.float32,
    "3-d sparse": sparse.coo_array,
    "by pair": lambda array: sparse.csr_matrix(array.reshape(6, 3)),
}


def by_action(array):
    return [sparse.csr_array(array[:, action]) for action in range(2)]


@pytest.mark.parametrize(
    ("form_of_P", "form_of_R"), [*((each, each) for each in FORMS.values()), (by_action, by_action)]
)
@pytest.mark.parametrize("terminal", [[2], 2, [False, False, True]])
def test_every_form_gives_the_world_of_the_same_table(form_of_P, form_of_R, terminal):
    world, expected = (
        from_arrays(form_of_P(P), form_of_R(R), 0, terminal=terminal),
        gridrl.FiniteWorld.from_table(TABLE, 0),
    )
    assert world.P == expected.P
    assert world.model.legal.tolist() == expected.model.legal.tolist()


def test_named_states_are_saved_and_the_arrays_are_not_kept(tmp_path):
    moves = P.copy()
    world = from_arrays(moves, R[..., 0], "b", terminal="c", states="abc")
    moves[:] = 0
    gridrl.train(world, gridrl.QLearning(), steps=1, seed=0).save(tmp_path / "world.npz")
    loaded = gridrl.load(tmp_path / "world.npz").world
    assert (loaded.labels, loaded.model.start.tolist()) == (["a", "b", "c"], [0, 1, 0])
    assert loaded.P[1][0] == [(0.25, 0, 6, False), (0.75, 2, 6, True)]


def test_jacks_car_rental():
    solution = gridrl.solve(from_arrays(*car_rental_arrays(), start=0, gamma=0.9))
    assert solution.values[[0, -1]] == pytest.approx([421.41406, 636.98961], abs=1e-5)
    assert (solution.policy.reshape(21, 21) - 5)[[20, 0, 10], [0, 20, 10]].tolist() == [5, -4, 0]
    assert np.isneginf(solution.q[0]).sum() == 10


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"P": P.transpose(1, 0, 2)}, r"give P.transpose\(1, 0, 2\)"),
        ({"P": P[0]}, r"Its shape is \(2, 3\)"),
        ({"P": [[[1]], [[1, 0]]]}, "P must be an array of numbers"),
        ({"P": P * 0.9}, "state 0, action 0: the probabilities sum to 0.9"),
        ({"P": P + np.array([1, -1, 0])}, "state 0, action 0: the probability must be .* not -0.5"),
        ({"P": P * np.nan}, "not nan"),
        ({"R": R[:, :, 0].T}, r"R must be \(states, actions\), which is \(3, 2\)"),
        ({"R": R * np.nan}, "state 0, action 0: the reward must be a finite number"),
        ({"R": np.full((3, 2), -np.inf)}, "state 0 is not terminal and has no legal action"),
        ({"terminal": [3]}, "a terminal state is 3, which is not one of the states"),
        ({"terminal": [True]}, "1 terminal flags for 3 states"),
        ({"states": "ab"}, "P has 3 states, and 2 are named"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        from_arrays(**{"P": P, "R": R, "start": 0} | changes)


@pytest.mark.parametrize("form", [np.asarray, lambda array: sparse.csr_array(array.reshape(4, 2))])
def test_arrays_with_no_outcome_at_all_are_refused_by_name(form):
    with pytest.raises(gridrl.GridrlError, match="state 0 is not terminal and has no legal action"):
        gridrl.FiniteWorld.from_arrays(form(np.zeros((2, 2, 2))), form(np.ones((2, 2, 2))), 0)
