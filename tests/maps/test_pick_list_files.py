"""Pick lists as people export them give the right stops, or an error whose advice does."""

import re
import shlex

import numpy as np
import openpyxl
import pytest

import gridrl
from gridrl.maps.frame import Frame
from tests.maps.drawing import paint, sheet_of

WALLS = gridrl.parse_map(".......\n.#####.\n.#####.\n.......").walls
PLACES = {"DOCK": (0, 0), "PACK": (3, 0), "Bay 1": (3, 6), "A01": (1, 2), "A02": (1, 4), "B01": (2, 2), "B02": (2, 4)}
SHOP = gridrl.Layout(WALLS, places=PLACES)
HALL = gridrl.Layout(np.zeros((4, 7)), places={"Caf\u00e9": (3, 6)}, frame=Frame((4, 7), 0.5))
A01, A02, B01 = (0, 2), (0, 4), (3, 2)


@pytest.fixture
def read(tmp_path):
    def read(contents, layout=SHOP, **options):
        if hasattr(contents, "parent"):
            contents.parent.save(path := tmp_path / "picks.xlsx")
        else:
            (path := tmp_path / "picks.csv").write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return gridrl.load_pick_list(path, layout, **options)

    return read


def refusal(read, *arguments, **options):
    with pytest.raises(gridrl.MapError) as caught:
        read(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    "contents",
    [
        "A02\nB01\n",
        b"\xef\xbb\xbfPlace\r\n a02 \r\n\r\nB01,\r\n",
        "A02, B01",
        "A02,3\nB01,1",
        "Rack\nA02\nB01",
        "LOCATION\nA02\nB01",
        "Name;Location;Qty\nBolts, M6;A02;3\nNuts;B01;1\n;;\n",
        "Artikel;Lagerplatz;Gewicht\nK-1;A02;0,4\nK-2;B01;3,2",
        "SKU\tBin\n1\tA02\n2\tB01\n".encode("utf-16"),
        "sku|where\n1|A02\n2|B01",
        "0,4\n3,2\n",
        '"0,4"\n"(3, 2)"\n',
        'stop\n"0,4"\n"(3, 2)"\n',
        "column,row,name\n4,0,till\n2,3,door\n",
        "row,column\n0.0,4.0\n3.0,2e0\n",
        "name,row,column\ntill,0,4\ndoor,3,2\nTotal,3,6",
        "sep=;\nPick list, wave 7\n\nQty;Location\n1;A02\n2;B01\n",
        "Pick list\nLocation\nA02\nB01",
        "Printed,2024-05-01\nPicker,Kim\n\nslot,qty\nA02,1\nB01,2\nTotal,3\n\nPage 1 of 1",
        "slot,qty\nA02,1\nslot,qty\nB01,2",
        "slot,note\nA02,leave it at the DOCK door\nB01,",
        "slot,x,y\nA02,9,9\nB01,8,8",
        'slot,Order Qty,Order date\n="A02",1,May\nB01,2,June',
        *(f'qty,slots\n2,"A02{between}B01"' for between in (",", "; ", " ", "/", "\n", " and ", "|", " + ")),
        "qty,slots\n2,A02,B01",
        "qty,slots\n2,A02;B01",
        "slots\nA02;B01",
        "qty,slots\n2,\"['A02', 'B01']\"",
    ],
)
def test_one_list_however_it_is_saved(read, contents):
    assert read(contents).orders == {None: [A02, B01]}


def test_a_name_with_a_space_stays_whole_in_a_list(read):
    assert [pick.name for pick in read('slots\n"Bay 1, A01 A02"').picks] == ["Bay 1", "A01", "A02"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("A0l\nB01", "line 1: the place 'A0l' is not a place on this map; the nearest names are"),
        ("Z99\nB01", "line 1: the place 'Z99'"),
        ("DOK\nB01", "line 1: the place 'DOK'"),
        ("A01,B7", "line 1: the place 'B7'"),
        ("place\nSTAGING\nA01", "line 2: the place 'STAGING'"),
        ("sku,place\nbolts,STAGING\nnuts,A01", "line 2: the place 'STAGING'"),
        ("sku,place\nbolts,\nnuts,A01", "line 2: it gives no place"),
        ("place,qty\nnowhere,1\nA01,1", "line 2: the place 'nowhere'"),
        ("place\nA01\n\nB7", "line 4: the place 'B7'"),
        ("place,qty\nA01,1\nB7", "line 3: the place 'B7'"),
        ('place\n"A01,B7,C9"', "line 2: the place 'B7'"),
        ("qty,place\n1,A01,B7", "line 2: the place 'B7'"),
        ("sku,place\nK,A1", "nearest names are 'A01'"),
        ("sku,place\nK,Z9", r"none of the columns ('sku', 'place') holds a place of this map"),
        ("place,qty\nA01,1\nCold store", "line 3: the place 'Cold store'"),
        ("item,place\nTotal Cleaner,\nSoap,A01", "line 2: it gives no place"),
        ("item,place\nSoap,A01\nTotal,Cold", "line 3: the place 'Cold'"),
        ("place", "lists no places"),
        ("A01\nplace\nB01", "line 2: the place 'place'"),
        ("Picks\nplace\nB7", "line 3: the place 'B7'"),
        ("row,column\n1.5,0", "under 'row' there must be a whole number, not '1.5'"),
        ("name,row,column\ntill,,4", "line 2: under 'row' there must be a whole number, not ''"),
        ("order,place\n1,A01\n1,A02\n,B01", "line 4 has nothing under 'order'"),
    ],
)
def test_no_stop_is_lost_or_guessed(read, contents, message):
    assert message in refusal(read, contents)


@pytest.mark.parametrize(
    ("contents", "each_choice"),
    [
        ("Location,Bin,Qty\nPACK,A02,1", [{None: [(3, 0)]}, {None: [A02]}]),
        ("From bin,To bin\nA01,A02", [{None: [A01]}, {None: [A02]}]),
        ("bin,bin\nA01,A02", [{None: [A01]}, {None: [A02]}]),
        ("A01,A02,5", [{None: [A01]}, {None: [A02]}]),
        ("place,row,column\nA01,0,4", [{None: [A01]}, {None: [A02]}]),
        ("Pick order,Bin\n1,A01\n2,A02", [{"1": [A01], "2": [A02]}, {None: [A01, A02]}]),
        ("x,y\n4,0", [{None: [A02]}]),
        ("Wave,Order,Bin\n1,5,A01\n1,6,A02", [{"1": [A01, A02]}, {"5": [A01], "6": [A02]}]),
    ],
)
def test_each_choice_that_an_error_offers_works(read, contents, each_choice):
    offered = re.findall(r"--(\S*column) ('.*?'|\S+)", refusal(read, contents))
    followed = [read(contents, **{option.replace("-", "_"): shlex.split(value)[0]}) for option, value in offered]
    assert [each.orders for each in followed] == each_choice


@pytest.mark.parametrize("heading", ["order", "Order #", "ORDER_ID", "SalesOrderNo", "Pick ticket", "wave", "orderno"])
def test_a_heading_that_speaks_of_an_order_marks_them(read, heading):
    picks = read(f"{heading},bin,reorder level\n007,A01,1\n8,B01,2\n007,A02,3")
    assert (picks.orders, picks.other_columns) == ({"007": [A01, A02], "8": [B01]}, ("reorder level",))


@pytest.mark.parametrize("contents", ["order,bin\n1,A01\n,A02\n2,B01", "order,bin\n1,\n,A01\n,A02\n2,\n,B01"])
def test_a_report_may_give_each_order_once(read, contents):
    assert read(contents).orders == {"1": [A01, A02], "2": [B01]}


@pytest.mark.parametrize("headings", ["x;y", "x_pos;y_pos", "X (m);Y (m)", "PosX;PosY"])
def test_metres_may_have_decimal_commas_and_accents_either_form(read, headings):
    picks = read(f"name;{headings}\ntill;2,25;1,75\nCafe\u0301;;", HALL).picks
    assert [pick[:2] for pick in picks] == [((0, 4), "till"), ((3, 6), "Caf\u00e9")]


def test_numbered_places_and_orders_as_pandas_writes_them(read):
    numbered = gridrl.Layout([[0, 0]], places={"12": (0, 0), "120": (0, 1)})
    assert read("order,slot\n501.0,12.0", numbered).orders == {"501": [(0, 0)]}
    assert "--column slot or --column qty" in refusal(read, "slot,qty\n120,12", numbered)


def test_other_units_are_not_taken_for_metres(read):
    assert "x and y in metres, head them `x` and `y`" in refusal(read, "name,x_cm,y_cm\ntill,2,1", HALL)
    assert read("name,north,east\ntill,1.75,2.25", HALL, column="east,north").orders == {None: [(0, 4)]}


def test_a_workbook_with_a_title_merged_orders_and_other_sheets(read):
    book = sheet_of("Notes").parent
    sheet = paint(book.create_sheet("Today"), "Picks\n_\nOrder Bin\n_ A01\n_ A02\n_ B01")
    sheet["A4"], sheet["A6"] = 501.0, 502
    sheet.merge_cells("A4:A5")
    paint(book.create_sheet("Old"), "B01")
    picks = read(sheet)
    assert picks.orders == {"501": [A01, A02], "502": [B01]}
    assert "such as 'Old'" in picks.notes[0]
    assert read(sheet, sheet="old").orders == {None: [B01]}
    sheet.row_dimensions[5].hidden = True
    assert "row 5 is hidden" in refusal(read, sheet)


def test_a_formula_with_no_saved_result_is_not_an_empty_line(read):
    sheet = openpyxl.Workbook().active
    for text in ("Bin", "A01", '="A"&"02"'):
        sheet.append([text])
    assert "line 3" in refusal(read, sheet)
