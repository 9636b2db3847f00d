import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridrl.errors import GridrlError
from gridrl.maps.generate import GENERATORS, generate_layouts, maze, scattered
from gridrl.maps.layout import Layout
from gridrl.maps.moves import moves_on
from gridrl.maps.reach import distances_to

sides, seeds = st.integers(2, 20), st.integers(0, 2**32)


def all_reach_the_goal(layout):
    distances = distances_to(moves_on(layout), [layout.state(layout.goal)])
    return np.array_equal(np.isfinite(distances), ~layout.walls.ravel())


@pytest.mark.parametrize("generator", GENERATORS.values())
@given(rows=sides, columns=sides, seed=seeds)
def test_every_free_cell_reaches_the_far_corner(generator, rows, columns, seed):
    layout = generator(rows, columns, seed=seed)
    assert (layout.shape, layout.start, layout.goal) == ((rows, columns), (0, 0), (rows - 1, columns - 1))
    assert all_reach_the_goal(layout)


@pytest.mark.parametrize(("kind", "options"), [*((kind, {}) for kind in GENERATORS), ("scattered", {"density": 0.6})])
def test_layouts_drawn_together_are_solvable_and_like_any_other(kind, options):
    for layout in generate_layouts(kind, 32, (6, 9), seed=0, random_goal=True, **options):
        assert all_reach_the_goal(layout)
        assert layout == Layout.from_dict(layout.to_dict())
        assert not layout.walls.flags.writeable


@given(sides, sides, seeds, st.floats(0.5, 1))
def test_any_density_is_solvable(rows, columns, seed, density):
    assert all_reach_the_goal(scattered(rows, columns, seed=seed, density=density))


@given(st.integers(3, 20), st.integers(3, 20), seeds)
def test_a_maze_is_a_tree(rows, columns, seed):
    layout = maze(rows, columns, seed=seed)
    assert moves_on(layout).graph().nnz == 2 * (np.count_nonzero(~layout.walls) - 1)


@pytest.mark.parametrize("kind", GENERATORS)
def test_a_layout_depends_only_on_the_seed_and_its_index(kind):
    layouts = generate_layouts(kind, 20, seed=1)
    assert generate_layouts(kind, 3, seed=1) == layouts[:3]
    assert len({layout.to_text() for layout in layouts + generate_layouts(kind, 20, seed=2)}) > 35


@pytest.mark.parametrize("kind", GENERATORS)
def test_random_goals_leave_the_walls_alone(kind):
    layouts = generate_layouts(kind, 40, (5, 6), seed=0, random_goal=True)
    goals = {layout.goal for layout in layouts}
    assert len(goals) > 10
    assert (0, 0) not in goals
    for layout, cornered in zip(layouts, generate_layouts(kind, 40, (5, 6), seed=0), strict=True):
        assert np.array_equal(layout.walls, cornered.walls)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kind": "cave"}, "kind must be one of"),
        ({"shape": (1, 5)}, "rows must be"),
        ({"shape": 5}, "shape must be"),
        ({"shape": (9000, 9000)}, "over the limit"),
        ({"count": 10**12}, "GB of memory"),
        ({"seed": -1}, "seed must be"),
        ({"density": 2}, "density must be"),
        ({"rack": 3}, "option of scattered must be one of 'density', 'random_goal'"),
    ],
)
def test_bad_arguments(changes, cause):
    with pytest.raises(GridrlError, match=cause):
        generate_layouts(**{"kind": "scattered", "count": 2, "seed": 0} | changes)
