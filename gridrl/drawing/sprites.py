"""The small pictures that grids are made of. Each is drawn large and then shrunk, which smooths its edges."""

from collections.abc import Callable

from PIL import Image, ImageDraw

from gridrl.drawing import palette
from gridrl.maps.layout import ALL_EXITS

Pen = ImageDraw.ImageDraw
Sketch = Callable[[Pen], None]  # draws on a square of `SIDE` pixels; what has a front faces up

SIDE = 200
_PARCELS = ("#c79a62", "#b5844c")


def sprite(sketch: Sketch, size: int, degrees: float = 0) -> Image.Image:
    """Turned clockwise by `degrees`."""
    canvas = Image.new("RGBA", (SIDE, SIDE))
    sketch(ImageDraw.Draw(canvas))
    return canvas.rotate(-degrees, Image.Resampling.BICUBIC).resize((size, size), Image.Resampling.BOX)


def floor(exits: int, pen: Pen) -> None:
    pen.rectangle((0, 0, SIDE, SIDE), palette.FLOOR, palette.RULING, 3)
    corners = [(100, 22), (128, 66), (72, 66)]
    for action in range(4):
        if exits != ALL_EXITS and exits >> action & 1:
            pen.polygon(corners, palette.FAINT)
        corners = [(SIDE - y, x) for x, y in corners]


def wall(pen: Pen) -> None:
    pen.rectangle((0, 0, SIDE, SIDE), palette.WALL)


def shelf(pen: Pen) -> None:
    wall(pen)
    for number, (x, y) in enumerate([(32, 32), (108, 32), (108, 108), (32, 108)]):
        pen.rounded_rectangle((x, y, x + 60, y + 60), 6, ("#566170", "#4a5462")[number % 2])


def building(pen: Pen) -> None:
    wall(pen)
    pen.rectangle((20, 20, 180, 180), "#4a5462")
    pen.polygon([(20, 20), (180, 20), (100, 100)], "#626e7e")
    pen.polygon([(20, 20), (20, 180), (100, 100)], "#566170")


def goal(pen: Pen) -> None:
    pen.rounded_rectangle((8, 8, 192, 192), 28, palette.GOAL)
    pen.line((72, 44, 72, 160), palette.PAPER, 12)
    pen.polygon([(72, 42), (148, 74), (72, 106)], palette.PAPER)


def hazard(pen: Pen) -> None:
    pen.rounded_rectangle((8, 8, 192, 192), 28, palette.DANGER)
    pen.line((62, 62, 138, 138), palette.PAPER, 18)
    pen.line((62, 138, 138, 62), palette.PAPER, 18)


def start(pen: Pen) -> None:
    pen.ellipse((44, 44, 156, 156), None, palette.START, 16)


def stop(pen: Pen) -> None:
    pen.rounded_rectangle((36, 36, 164, 164), 14, _PARCELS[0], palette.DANGER, 12)
    pen.line((100, 48, 100, 152), palette.PAPER, 16)


def dot(pen: Pen) -> None:
    pen.ellipse((24, 24, 176, 176), palette.AGENT, palette.PAPER, 14)


def robot(pen: Pen) -> None:
    pen.rounded_rectangle((16, 62, 184, 146), 12, palette.INK)
    pen.rounded_rectangle((32, 22, 168, 178), 40, palette.AGENT)
    pen.rectangle((66, 92, 134, 158), _PARCELS[0])
    pen.line((100, 92, 100, 158), _PARCELS[1], 12)
    for x in (62, 110):
        pen.ellipse((x, 42, x + 28, 70), palette.PAPER)


def truck(pen: Pen) -> None:
    for y in (34, 136):
        pen.rounded_rectangle((40, y, 160, y + 34), 8, palette.INK)
    pen.rounded_rectangle((54, 10, 146, 84), 22, palette.AGENT)
    pen.rounded_rectangle((64, 28, 136, 48), 6, "#cfe9f7")
    pen.rounded_rectangle((48, 74, 152, 190), 8, palette.START, palette.INK, 5)
