"""Nothing that is drawn on a sheet becomes floor by default."""

import io
import zipfile

import openpyxl.drawing.image
import pytest
from openpyxl.formatting.rule import CellIsRule, ColorScaleRule, FormulaRule
from openpyxl.styles import Border, Color, GradientFill, PatternFill, Side
from PIL import Image

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.read.load import load_map, parse_map
from tests.maps.drawing import advice, following_advice, length, paint, refusal_of, saved, sheet_of

HALL = """
    /k /k      /k    /k    /k /k    /k    /k      /k
    /k _       _     _     _  _     _     DOCK2/g /k
    /k _       A01/b A02/b _  D01/b D02/b _       /k
    /k _       A03/b A04/b _  D03/b D04/b _       /k
    /k _       A05/b A06/b _  D05/b D06/b _       /k
    /k DOCK1/g _     _     _  _     _     _       /k
    /k /k      /k    /k    /k /k    /k    /k      /k
"""
HALL_WALLS = parse_map("#########\n#.......#\n" + "#.##.##.#\n" * 3 + "#.......#\n#########").walls.tolist()
ROOM = """
    X X X X X
    X S _ G X
    X _ _ _ X
    X _ _ _ X
    X X X X X
"""
BARRED = parse_map("#####\n#S#G#\n#.#.#\n#...#\n#####")
RED = PatternFill("solid", fgColor="FF0000", bgColor="FF0000")


def assert_is_the_hall(layout):
    assert layout.walls.tolist() == HALL_WALLS
    assert len(layout.places) == 14
    assert (length(layout, "DOCK1", "DOCK2"), length(layout, "DOCK1", "A01")) == (10, 3)


@pytest.mark.parametrize(
    ("key", "corner"),
    [
        ("_", "N4"),
        ("Legend\n/k Wall\n/b Rack\n/g Dock", "O7"),
        ("/k Wall\n/b Rack\n/g Dock", "N12"),
        ("Key:\nRack/b\nDock/g", "M7"),
        ("Legend\n/b Rack\n/g Dock", "A8"),
        ("/b /b Pallet~rack\n\n/g /g Loading~dock", "D16"),
        ("/k Wall _ /b Rack _ /g Dock", "D15"),
        ("Rack /b\nDock /g", "D15"),
        ("Legend\nS = start\nG = goal\nX = wall", "D14"),
        ("/b Rack\n/g Dock", "D3"),
        ("Drawn~by~the~day~shift", "D15"),
    ],
)
def test_one_pasted_legend_reads_a_coloured_plan_wherever_its_key_is(tmp_path, key, corner):
    sheet = paint(paint(sheet_of("Hall~2,~dock~side"), HALL, "D7"), key, corner)
    path = saved(sheet, tmp_path)
    assert advice(refusal_of(path)) == {"legend": "wall=#000000,wall=#4472C4,free=#70AD47"}
    assert_is_the_hall(following_advice(path))


@pytest.mark.parametrize(
    "legend",
    ["wall=blue,free=green", "wall=#4472c4,free=DOCK*", "wall=A*,wall=D*,free=dock?,wall=H*", "free=D*,wall=blue"],
)
def test_colours_and_patterns_in_a_legend(tmp_path, legend):
    assert_is_the_hall(load_map(saved(paint(sheet_of("Hall~2"), HALL, "B3"), tmp_path), legend=legend))


def test_labels_without_fills_are_grouped_into_patterns(tmp_path):
    path = saved(sheet_of(HALL.replace("/k", "X").replace("/b", "").replace("/g", "")), tmp_path)
    assert advice(refusal_of(path)) == {"legend": "wall=A*,wall=D*,free=DOCK*"}
    assert_is_the_hall(following_advice(path))


def test_a_wall_beside_the_heading_of_a_key_is_no_part_of_the_key(tmp_path):
    sheet = paint(sheet_of("Legend\nX Wall"), "X X X X X\nX S . G X\nX X X X X", "D1")
    assert load_map(saved(sheet, tmp_path)).walls.sum(axis=1).tolist() == [5, 2, 5]


def test_a_merged_coloured_banner_is_a_title(tmp_path):
    sheet = paint(sheet_of("North~hall/y"), HALL, "A4")
    sheet.merge_cells("A1:I2")
    assert_is_the_hall(following_advice(saved(sheet, tmp_path)))


@pytest.mark.parametrize(
    "top",
    ["A01 A02 A03", "A B C", "Rack~1 Rack~2 Rack~3", "Bulk Cold Returns", "AA1 _ _", "A01 _ Office", "101 102 103"],
)
def test_a_top_row_of_racks_is_no_header(tmp_path, top):
    layout = following_advice(saved(sheet_of(f"{top}\n. . .\nS X G"), tmp_path))
    assert (layout.start, layout.walls[0].tolist()) == ((2, 0), [label != "_" for label in top.split()])


@pytest.mark.parametrize(
    ("fill", "code"),
    [
        (PatternFill("solid", fgColor="FFA500"), "#FFA500"),
        (PatternFill("solid", fgColor="F8F8F8"), "#F8F8F8"),
        (PatternFill("solid", fgColor=Color(theme=4)), "#4F81BD"),
        (PatternFill("solid", fgColor=Color(theme=0, tint=-0.1499984740745262)), "#D9D9D9"),
        (PatternFill("solid", fgColor=Color(theme=4, tint=0.3999755851924192)), "#95B3D7"),
        (PatternFill("solid", fgColor=Color(indexed=10)), "#FF0000"),
        (PatternFill("lightGrid"), "#808080"),
        (GradientFill(stop=("FF0000", "0000FF")), "#800080"),
    ],
)
@pytest.mark.parametrize("floor", ["_", "."])
def test_every_kind_of_fill_is_asked_about(tmp_path, fill, code, floor):
    sheet = sheet_of(ROOM.replace("_", floor))
    sheet["C2"].fill = sheet["C3"].fill = fill
    path = saved(sheet, tmp_path)
    assert advice(refusal_of(path)) == {"legend": f"wall={code}"}
    assert following_advice(path) == BARRED


@pytest.mark.parametrize(
    "cells",
    [
        "S /k G\n_ /k _\n_ . _",
        "S/g X/b G/g\n/w X/y /w\n/w ./w /w",
        "S/e X G/e\n./e X ./e\n./e ./e ./e",
    ],
)
def test_fills_whose_meaning_is_clear_need_no_legend(tmp_path, cells):
    assert load_map(saved(sheet_of(cells), tmp_path)) == parse_map("S#G\n.#.\n...")


def test_a_floor_that_is_filled_throughout_is_guessed_to_be_floor(tmp_path):
    path = saved(sheet_of("S /b G\n/e /b /e\n/e /e /e"), tmp_path)
    assert following_advice(path) == parse_map("S#G\n.#.\n...")


def test_a_letter_on_a_rack_is_its_name_even_if_it_is_a_symbol(tmp_path):
    layout = load_map(saved(sheet_of("E/b F/b G/b S/b V/b\n_ _ _ _ .\nS _ _ _ G"), tmp_path), legend="wall=blue")
    assert (layout.starts, layout.goals, list(layout.places)) == (((2, 0),), ((2, 4),), [*"EFGSV"])
    assert layout.walls[0].all()


def test_a_label_names_one_spot(tmp_path):
    sheet = sheet_of("Bulk/b _ _ . B1/b B1/b\n. . . . . .\nC1/b . C1/b . . .")
    sheet.merge_cells("A1:C1")
    layout = load_map(saved(sheet, tmp_path), legend="wall=blue")
    assert (dict(layout.labels), layout.places["Bulk"]) == ({"Bulk": (0, 1), "B1": (0, 4)}, (1, 1))
    assert layout.walls[0].tolist() == [1, 1, 1, 0, 1, 1]
    assert "repeated label, such as 'C1'" in layout.notes[0]


def test_costs_come_from_fills_and_symbols(tmp_path):
    layout = load_map(saved(sheet_of("S /y >/y R G"), tmp_path), legend="cost3=yellow,cost0.5=R")
    assert (layout.costs.tolist(), layout.exits[0, 2]) == ([[1, 3, 3, 0.5, 1]], 2)


def bordered(folder, style, cells=("C2", "C3"), everywhere=None):
    sheet = sheet_of(ROOM)
    for row in sheet.iter_rows():
        for cell in row:
            left = Side(style if cell.coordinate in cells else everywhere)
            cell.border = Border(left=left, top=Side(everywhere))
    return saved(sheet, folder)


@pytest.mark.parametrize("style", ["medium", "thick", "double"])
@pytest.mark.parametrize("grid_lines", [None, "thin"])
def test_a_thick_border_is_a_wall(tmp_path, style, grid_lines):
    layout = load_map(bordered(tmp_path, style, everywhere=grid_lines))
    assert length(layout) == length(layout, layout.goal, layout.start) == 6
    assert Layout.from_dict(layout.to_dict()) == layout
    assert length(load_map(tmp_path / "plan.xlsx", **advice(layout.hint))) == 2


def test_thin_borders_are_asked_about_unless_they_are_grid_lines(tmp_path):
    assert length(following_advice(bordered(tmp_path, "thin"))) == 6
    assert length(load_map(bordered(tmp_path, "thin"), legend="free=thin-border")) == 2
    for style in ("thin", "medium"):
        assert length(load_map(bordered(tmp_path, style, everywhere=style))) == 2


def test_an_outline_gives_the_extent_of_an_empty_floor(tmp_path):
    sheet, thick = paint(sheet_of("Hall~2"), "S X G", "C5"), Side("thick")
    for row in sheet["B3:F6"]:
        for cell in row:
            sides = {"top": cell.row == 3, "bottom": cell.row == 6, "left": cell.column == 2, "right": cell.column == 6}
            cell.border = Border(**{side: thick for side, is_outer in sides.items() if is_outer})
    assert load_map(saved(sheet, tmp_path)) == parse_map(".....\n.....\n.S#G.\n.....")


def test_the_margin_beside_a_wall_with_doors_is_not_floor(tmp_path):
    cells = "X X X\nS _ X\n" + "X X X\n" * 4 + "G _ X\nX X X"
    assert load_map(saved(sheet_of(cells, "B2"), tmp_path)).shape == (8, 3)


@pytest.mark.parametrize("style", [{"fill": RED}, {"border": Border(left=Side("thick"))}])
def test_a_whole_column_is_drawn_but_for_the_cells_with_a_style_of_their_own(tmp_path, style):
    sheet = sheet_of("S _ G\n_ _ _\n_ _ _\nX X X")
    sheet["B3"].number_format = "0"
    for name, value in style.items():
        setattr(sheet.column_dimensions["B"], name, value)
    path = saved(sheet, tmp_path)
    assert length(following_advice(path) if "fill" in style else load_map(path)) == 6


def test_whole_rows_and_columns_can_be_the_outer_walls(tmp_path):
    sheet = sheet_of("S X G\n_ X _", "B2")
    for line in (*map(sheet.row_dimensions.__getitem__, (1, 5)), *map(sheet.column_dimensions.__getitem__, "AE")):
        line.fill = PatternFill("solid", fgColor="000000")
    assert load_map(saved(sheet, tmp_path)) == BARRED


def test_a_hidden_line_is_refused_only_inside_the_plan(tmp_path):
    sheet = sheet_of(ROOM)
    sheet.column_dimensions["G"].hidden = sheet.row_dimensions[7].hidden = True
    sheet.column_dimensions["G"].fill = RED
    assert load_map(saved(sheet, tmp_path)).shape == (5, 5)
    sheet.column_dimensions["C"].hidden = True
    assert "column C is hidden" in refusal_of(saved(sheet, tmp_path))
    sheet.row_dimensions[3].hidden = True
    assert "row 3 is hidden" in refusal_of(saved(sheet, tmp_path))


def test_a_crossed_out_cell_is_asked_about(tmp_path):
    sheet = sheet_of(ROOM)
    sheet["C2"].border = sheet["C3"].border = Border(diagonal=Side("thin"), diagonalUp=True)
    assert following_advice(saved(sheet, tmp_path)) == BARRED


def ruled(folder, cells, ranges, rule):
    sheet = sheet_of(cells)
    for each in ranges.split():
        sheet.conditional_formatting.add(each, rule if not isinstance(rule, str) else FormulaRule([rule], fill=RED))
    return saved(sheet, folder)


@pytest.mark.parametrize(
    ("cells", "ranges", "rule"),
    [
        (ROOM, "C2:C3", "ISBLANK(C2)"),
        (ROOM, "C2:C3", "LEN(TRIM(C2))=0"),
        (ROOM, "C2:C3", 'AND(C2<>"X",Stock!C2>0)'),
        (ROOM, "C2:C3", CellIsRule("equal", ["0"], fill=RED)),
        (ROOM.replace("_", "."), "C2:C3", CellIsRule("notEqual", ['"X"'], fill=RED)),
        ("X X X X X\nX S _ G X\nX . _ . X\nX . . . X\nX X X X X", "A1:E5", 'A1=""'),
        (ROOM.replace("_", "./e"), "C2:C3", "Stock!C2>0"),
    ],
)
def test_a_rule_that_sets_some_floor_apart_is_asked_about(tmp_path, cells, ranges, rule):
    assert following_advice(ruled(tmp_path, cells, ranges, rule)) == BARRED


@pytest.mark.parametrize("floor", "_.")
@pytest.mark.parametrize("rule", ["Stock!A1>0", 'AND(A1<>"X",B1>0)', "COLUMN(A1)=3", "COUNTA($A1:A1)=2", "IsRack"])
def test_a_rule_over_the_whole_plan_is_asked_about_and_opens_no_wall(tmp_path, floor, rule):
    path = ruled(tmp_path, ROOM.replace("_", floor).replace("X", "/k"), "A1:E5", rule)
    assert "Put X in any cells that it shows as walls, and then add free=conditional" in refusal_of(path)
    assert "--legend" not in refusal_of(path)
    assert load_map(path, legend="free=conditional").walls.sum() == 16


@pytest.mark.parametrize(
    ("floor", "ranges", "rule"),
    [
        ("0", "A1:E5", ColorScaleRule("min", start_color="00FF00", end_type="max", end_color="FF0000")),
        ("0", "A1:E2 A3:E5", CellIsRule("equal", ["0"], fill=RED)),
        ("_", "A1:C3", CellIsRule("greaterThan", ["0"], fill=RED)),
        ("_", "A1:E5", "COUNTIF('Pick list'!$A$1:$A$9,A1)>0"),
    ],
)
def test_a_rule_that_only_repeats_what_cells_say_is_not_asked_about(tmp_path, floor, ranges, rule):
    assert length(load_map(ruled(tmp_path, ROOM.replace("_", floor), ranges, rule))) == 2


def test_a_rule_in_excels_extension_is_asked_about(tmp_path):
    extension = (
        '<extLst><ext uri="u" xmlns:x14="new" xmlns:xm="main"><x14:conditionalFormattings><x14:conditionalFormatting>'
        '<x14:cfRule type="expression"><xm:f>Stock!C2</xm:f><x14:dxf><fill/></x14:dxf></x14:cfRule>'
        "<xm:sqref>C2 C3</xm:sqref></x14:conditionalFormatting></x14:conditionalFormattings></ext></extLst></worksheet>"
    )
    with zipfile.ZipFile(saved(sheet_of(ROOM), tmp_path)) as draft, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as final:
        for name in draft.namelist():
            final.writestr(name, draft.read(name).decode().replace("</worksheet>", extension))
    assert following_advice(tmp_path / "a.xlsx") == BARRED


@pytest.mark.parametrize(
    ("cells", "legend", "shortest"),
    [("/b", "wall=blue,free=shape", 6), (">", "", 6), ("./e", "", 6), ("_", "free=shape", 2), ("_", "cost2=shape", 3)],
)
def test_a_shape_opens_no_rack_and_is_seen_over_any_floor(tmp_path, cells, legend, shortest):
    floor = "./e" if "/e" in cells else "."
    sheet = sheet_of(f"S {cells} G\n{floor} {cells} {floor}\n{floor} {floor} {floor}\nX X X")
    Image.new("RGB", (50, 35), "blue").save(picture := io.BytesIO(), "PNG")
    sheet.add_image(openpyxl.drawing.image.Image(picture), "B1")
    path = saved(sheet, tmp_path)
    assert length(load_map(path, legend=legend) if legend else following_advice(path)) == shortest


def test_a_rule_that_fills_the_floor_is_asked_about_unless_it_follows_the_cells_own_value(tmp_path):
    sheet = sheet_of(ROOM)
    sheet.conditional_formatting.add("A1:E5", CellIsRule(operator="equal", formula=['"X"'], fill=RED))
    sheet.conditional_formatting.add("A1:E5", FormulaRule(formula=['A1="S"'], fill=RED))
    assert length(load_map(saved(sheet, tmp_path))) == 2
    sheet.conditional_formatting.add("C2:C3", FormulaRule(formula=["Stock!C2>0"], fill=RED))
    assert following_advice(saved(sheet, tmp_path)) == BARRED


@pytest.mark.parametrize("has_two_corners", [False, True])
def test_a_shape_over_the_floor_is_asked_about(tmp_path, has_two_corners):
    from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor

    sheet, corners = sheet_of(ROOM), TwoCellAnchor(_from=AnchorMarker(2, 0, 1, 0), to=AnchorMarker(2, 9000, 3, 0))
    for anchor in ("H1", corners if has_two_corners else "C2"):  # the first is a logo beside the plan
        Image.new("RGB", (50, 35), "blue").save(picture := io.BytesIO(), "PNG")
        sheet.add_image(openpyxl.drawing.image.Image(picture), anchor)
    assert following_advice(saved(sheet, tmp_path)) == BARRED


@pytest.mark.parametrize(("recalculate", "result", "walls"), [("1", "0", None), ("0", "0", 0), ("1", "1", 1)])
def test_a_placeholder_result_is_refused_only_inside_the_plan(tmp_path, recalculate, result, walls):
    path = tmp_path / "final.xlsx"
    with (
        zipfile.ZipFile(saved(sheet_of("=TODAY()\n\nS =Z9 G"), tmp_path)) as draft,
        zipfile.ZipFile(path, "w") as final,
    ):
        for name in draft.namelist():
            xml = draft.read(name).decode().replace("<f>Z9</f>", f"<f>Z9</f><v>{result}</v>")
            final.writestr(name, xml.replace('fullCalcOnLoad="1"', f'fullCalcOnLoad="{recalculate}"'))
    if walls is None:
        assert "formula in B3 has no saved result but a placeholder" in refusal_of(path)
    else:
        assert load_map(path).walls.tolist() == [[0, walls, 0]]


def test_a_range_and_a_sheet_choose_the_plan(tmp_path):
    sheet = sheet_of("S G\nX Q")
    paint(sheet.parent.create_sheet("Upper floor"), "S X G _ S G", "B2")
    path = saved(sheet, tmp_path)
    assert "--sheet chooses another: 'Upper floor'" in refusal_of(path)
    assert load_map(path, sheet="upper floor", range="$d$3:b2") == parse_map("S#G\n...")
    assert "the sheets are 'Sheet', 'Upper floor'" in refusal_of(path, sheet="Top")
    assert "range K1:L2 is empty" in refusal_of(path, range="K1:L2")
    with pytest.raises(MapError, match="such as B3:Y16"):
        load_map(path, range="B3")
