"""From an Excel plan to the number of robots that it needs, and the traffic rules for them."""

from openpyxl import Workbook
from openpyxl.styles import PatternFill

import gridrl

# Draw the plan, as one would by hand: black walls, blue racks with their names, and four green packing stations.
book = Workbook()


def paint(cells, colour):
    for row in book.active[cells]:
        for cell in row:
            cell.fill = PatternFill("solid", fgColor=colour)


for wall in ("A1:Z1", "A16:Z16", "A1:A16", "Z1:Z16"):
    paint(wall, "000000")
for letter, row in zip("ABCDEFGH", (3, 4, 6, 7, 10, 11, 13, 14), strict=True):
    for number, column in enumerate("GHIJKLMNPQRSTUVW", 1):
        paint(f"{column}{row}:{column}{row}", "4472C4")
        book.active[f"{column}{row}"] = f"{letter}{number:02}"
stations = ["PACK1", "PACK2", "PACK3", "PACK4"]
for name, row in zip(stations, (4, 7, 10, 13), strict=True):
    paint(f"B{row}:B{row}", "70AD47")
    book.active[f"B{row}"] = name
book.save("hall.xlsx")

# Each robot fetches from a rack, drives to a station, and sets off again.
layout = gridrl.load_map("hall.xlsx", legend="wall=black,wall=#4472C4,free=#70AD47")
sizing = gridrl.size_fleet(layout, [10, 20, 40, 60, 80, 100, 130], stations=stations, runs=8, seed=0)
for robots, run in sizing.runs.items():
    print(f"{robots} robots: {run.estimate} goals a step, standing {run.waiting:.0%} of the time")
print(f"Beyond {sizing.enough} robots, more add little.")

sizing.plot("fleet-sizes.png")
run = sizing.runs[sizing.enough]
run.plot("fleet-waits.png")
run.traffic.plot("fleet-rules.png")
