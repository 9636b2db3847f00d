import zipfile

import openpyxl
import pytest

from gridrl.errors import MapError
from gridrl.maps.read.load import load_map, parse_map


def workbook(**cells):
    book = openpyxl.Workbook()
    for name, value in cells.items():
        book.active[name] = value
    return book


def read(tmp_path, book, old=b"", new=b""):
    """Save and load `book`, changing its XML in ways that openpyxl would not write."""
    book.save(tmp_path / "draft.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "draft.xlsx") as draft,
        zipfile.ZipFile(tmp_path / "a.XLSX", "w") as final,
    ):
        for name in draft.namelist():
            final.writestr(name, draft.read(name).replace(old, new))
    return load_map(tmp_path / "a.XLSX")


def test_a_plan_under_a_title_and_away_from_the_corner(tmp_path):
    book = workbook(A1="Ground floor", B3="s", C3=1.0, D3=0, B4=0, C4="0", D4="G")
    book.active.merge_cells("A1:F1")
    layout = read(tmp_path, book)
    assert layout == parse_map("S#.\n..G")
    assert layout.notes[0] == "Skipped the text above the grid on row 1: 'Ground floor'."
    assert "Skipped 1 empty column on the left." in layout.notes


def test_a_merged_rack_blocks_all_that_it_covers(tmp_path):
    book = workbook(A1="S", B1="X", D3="G")
    book.active.merge_cells("B1:C2")
    assert read(tmp_path, book) == parse_map("S##.\n.##.\n...G")


def test_a_cover_sheet_is_passed_over(tmp_path):
    book = workbook(A1="Read me first")
    book.create_sheet("Plan").append(["S", "X"])
    layout = read(tmp_path, book)
    assert layout == parse_map("S#")
    assert "'Plan'" in layout.notes[0]


def test_formulas_are_read_by_their_saved_results(tmp_path):
    book = workbook(A1=0, B1="=A1+1")
    with pytest.raises(MapError, match="formula in B1 has no saved result"):
        read(tmp_path, book)
    assert read(tmp_path, book, b"<f>A1+1</f>", b"<f>A1+1</f><v>1</v>") == parse_map(".#")


def test_ranges_past_the_limit_are_refused_before_they_are_filled(tmp_path):
    book = workbook(A1="X", C3="X")
    book.active.merge_cells("A1:B2")
    with pytest.raises(MapError, match="over the limit"):
        read(tmp_path, book, b"A1:B2", b"A1:XFD1048576")
    with pytest.raises(MapError, match="over the limit"):
        read(tmp_path, workbook(A1="S", XFD1048576="G"), b"A1:XFD1048576", b"A1")


def test_a_small_file_that_unpacks_past_the_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(65 * 2**20))
    with pytest.raises(MapError, match="unpacks to over the limit"):
        load_map(tmp_path / "a.xlsx")


def test_empty_and_damaged_workbooks(tmp_path):
    with pytest.raises(MapError, match="workbook is empty"):
        read(tmp_path, workbook())
    with pytest.raises(MapError, match="damaged"):
        read(tmp_path, workbook(A1="S"), b"</sheetData>", b"")
