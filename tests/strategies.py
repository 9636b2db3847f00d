"""Random inputs for Hypothesis."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import gridrl
from tests import naive


@st.composite
def floors(draw, largest=9):
    """A layout of random walls, pockets included, and a goal that some other cell can reach."""
    shape = draw(st.integers(1, largest)), draw(st.integers(2, largest))
    walls = np.random.default_rng(draw(st.integers(0, 2**32))).random(shape) < draw(st.sampled_from([0, 0.2, 0.4]))
    goal = draw(st.integers(0, shape[0] - 1)), draw(st.integers(0, shape[1] - 1))
    walls[goal] = False
    assume(len(naive.breadth_first(walls, [goal])) > 1)
    return gridrl.Layout(walls), goal
