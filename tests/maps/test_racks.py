"""A rack is picked from its own face, and never through a wall, a partition or another rack."""

import pytest
from openpyxl.styles import Border, Side

from gridrl.errors import MapError
from gridrl.maps.read.load import load_map, parse_map
from tests.maps.drawing import saved, sheet_of

ROW = """
    . .  .  .  .
    . .  .  .  .
    . A1 A2 A3 .
    . .  .  .  .
"""
DEEP = ".,.,.\n#,#,#\n#,{},#\n#,R,#\n#,R,#\n.,.,."


def bordered(sheet, cells, *sides, style="thick"):
    for row in sheet[cells]:
        for cell in row:
            had = {side: getattr(cell.border, side) for side in ("top", "right", "bottom", "left")}
            cell.border = Border(**had | dict.fromkeys(sides, Side(style)))
    return sheet


def faces(sheet, folder, legend="wall=A*"):
    return dict(load_map(saved(sheet, folder), legend=legend).places)


def outlined():
    sheet = bordered(sheet_of(ROW), "B3:D3", "top", "bottom")
    return bordered(bordered(sheet, "B3:B3", "left"), "D3:D3", "right")


@pytest.mark.parametrize(("cells", "side"), [("B3:D3", "top"), ("B2:D2", "bottom"), ("A3:E3", "top")])
def test_a_wall_along_the_back_closes_that_face(tmp_path, cells, side):
    layout = load_map(saved(bordered(sheet_of(ROW), cells, side), tmp_path), legend="wall=A*")
    assert dict(layout.places) == {"A1": (3, 1), "A2": (3, 2), "A3": (3, 3)}
    assert not any("unclear" in note and "A2" in note for note in layout.notes)
    assert layout.block((3, 2)).places["A2"] == (3, 2)


def test_a_thin_border_is_a_wall_only_if_the_legend_says_so(tmp_path):
    sheet = bordered(sheet_of(ROW), "B3:D3", "top", style="thin")
    assert (faces(sheet, tmp_path)["A2"], faces(sheet, tmp_path, "wall=A*,wall=thin-border")["A2"]) == ((1, 2), (3, 2))


def test_an_outline_closes_no_face_unless_its_line_runs_on(tmp_path):
    assert faces(outlined(), tmp_path)["A2"] == (1, 2)
    assert faces(bordered(sheet_of(ROW), "B3:D3", "top", "right", "bottom", "left"), tmp_path)["A2"] == (1, 2)
    assert faces(bordered(outlined(), "A3:E3", "top"), tmp_path)["A2"] == (3, 2)


def test_a_rack_whose_only_side_on_the_floor_is_walled_has_no_face(tmp_path):
    assert faces(bordered(sheet_of(". .\nA1 A2\nX X"), "A2:B2", "top"), tmp_path) == {}


@pytest.mark.parametrize("name", ["A01 v", "A01↓", "A01 ↓"])
def test_a_deep_rack_is_refused_until_its_face_is_marked(name):
    layout = parse_map(DEEP.format("A01"), legend="wall=A*,wall=R")
    with pytest.raises(MapError, match=r"unclear where it is picked from.*arrow.*'A01 v'"):
        layout.free_cell("goal", "A01")
    assert "'A01 v'" in layout.notes[0]
    for legend in ("wall=A*,wall=R", "wall=A01,wall=R", "wall=A??,wall=R"):
        marked = parse_map(DEEP.format(name), legend=legend)
        assert (dict(marked.places), dict(marked.labels), marked.notes) == ({"A01": (5, 1)}, {"A01": (2, 1)}, ())
    with pytest.raises(MapError, match="points at a thick border or off the plan"):
        parse_map(DEEP.format("A01>"), legend="wall=A*,wall=R")


def test_a_rack_is_not_picked_through_another():
    layout = parse_map(".,.,.\nA1,A2,A3\nA4,A5,A6\n#,#,#", legend="wall=A*")
    assert (list(layout.places), layout.places.faceless) == (["A1", "A2", "A3"], ("A4", "A5", "A6"))


def test_floor_on_both_sides_gets_a_note_until_the_face_is_marked():
    [note] = parse_map(".\t.\nA1\tA2 v\n.\t.", legend="wall=A*").notes
    assert "unclear on 1 rack with floor on both sides: 'A1' is picked from above" in note
    assert parse_map(".\t.\nA1 v\tA2 v\n.\t.", legend="wall=A*").notes == ()


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_rack_of_many_cells_is_picked_from_its_own_edge(tmp_path, is_merged):
    sheet = sheet_of(". . . . .\nX X X X .\nX /b /b /b X\nX /b /b /b X\nX /b /b /b X\n. . . . .")
    sheet["B3" if is_merged else "C4"] = "Bulk"
    if is_merged:
        sheet.merge_cells("B3:D5")
    layout = load_map(saved(sheet, tmp_path), legend="wall=blue")
    assert (layout.labels["Bulk"], layout.places["Bulk"]) == ((3, 2), (5, 2))
