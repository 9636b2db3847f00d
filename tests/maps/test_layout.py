import copy
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gridrl.errors import MapError
from gridrl.maps.frame import Frame
from gridrl.maps.layout import Layout
from gridrl.maps.read.load import load_map, parse_map

FULL = Layout(
    [[0, 1], [0, 0]],
    exits=[[4, 0], [0, 15]],
    start=(0, 0),
    goals=[(1, 0), (1, 1)],
    frame=Frame((2, 2), 0.25, (1.0, -2.0, 0.5)),
    notes=["Skipped a title."],
    hint="Look again",
)


@st.composite
def layouts(draw):
    walls = draw(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)))
    free = [tuple(cell) for cell in np.argwhere(~walls)]
    marks = st.lists(st.sampled_from(free), max_size=2) if free else st.just([])
    if walls.shape[1] == 1:
        return Layout(walls, starts=draw(marks))
    exits = draw(st.none() | arrays(np.uint8, walls.shape, elements=st.integers(1, 15)))
    return Layout(walls, exits=exits, starts=draw(marks), goals=draw(marks))


@given(layouts())
def test_writing_then_reading_returns_the_layout(tmp_path_factory, layout):
    assert parse_map(layout.to_text()) == layout
    assert Layout.from_dict(json.loads(json.dumps(layout.to_dict()))) == layout
    for suffix in (".txt", ".CSV", ".tsv", ".map"):
        path = tmp_path_factory.getbasetemp() / f"written{suffix}"
        layout.save(path, walls_only=suffix == ".map")
        assert load_map(path) == (Layout(layout.walls) if suffix == ".map" else layout)


def test_the_saved_form_is_stable():
    saved = {
        "walls": [".#", ".."],
        "exits": ["4f", "0f"],
        "starts": [[0, 0]],
        "goals": [[1, 0], [1, 1]],
        "frame": {"cell_size": 0.25, "origin": [1.0, -2.0, 0.5]},
        "notes": ["Skipped a title."],
        "hint": "Look again",
    }
    assert FULL.to_dict() == saved
    assert Layout.from_dict(saved).to_dict() == saved


@pytest.mark.parametrize(
    "damage",
    [{"walls": [".#", "."]}, {"walls": [".x", ".."]}, {"walls": 3}, {"goals": [[0, 1]]}, {"frame": {}}],
)
def test_a_damaged_saved_form_is_refused(damage):
    with pytest.raises(MapError, match="not a saved layout"):
        Layout.from_dict(FULL.to_dict() | damage)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layout: pickle.loads(pickle.dumps(layout))])
def test_copies_are_equal_and_read_only(clone):
    twin = clone(FULL)
    assert twin.to_dict() == FULL.to_dict()
    assert not twin.walls.flags.writeable
    assert not twin.exits.flags.writeable


@pytest.mark.parametrize(
    ("layout", "name", "cause"),
    [
        (parse_map("S.G"), "plan.map", "start or goal"),
        (parse_map(".>."), "plan.map", "one-way cells"),
        (FULL, "plan.txt", "position in metres"),
        (Layout([[0, 0]], exits=[[15, 0]]), "plan.txt", r"\(0, 1\).*no way out"),
        (Layout([[0]], start=(0, 0), goal=(0, 0)), "plan.txt", "single column"),
        (parse_map("..."), "plan.png", "saved as .txt"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(tmp_path, layout, name, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(MapError, match=cause):
        layout.save(tmp_path / name)
    assert (tmp_path / name).read_text() == "old"
