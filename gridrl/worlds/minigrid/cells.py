"""What a cell can hold, as one byte: a kind, plus a colour in the lowest three bits."""

import numpy as np

RED, GREEN, BLUE, PURPLE, YELLOW, GREY = range(6)
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
ALPHABETICAL = np.array([BLUE, GREEN, GREY, PURPLE, RED, YELLOW])  # the order in which MiniGrid draws colours
COLOUR, KIND = 0b111, 0b11111000  # the bits

# The order makes ranges of what can be walked on, and of what can be carried. A `KEY_BOX` is grey, and its bits are
# the colour of the key inside.
UNSEEN, EMPTY, GOAL, LAVA = range(4)  # these have no colour
OPEN_DOOR, KEY, BALL, BOX, KEY_BOX = range(8, 48, 8)
OPAQUE = 64  # this bit
WALL, CLOSED_DOOR, LOCKED_DOOR, CELLS = range(OPAQUE, OPAQUE + 32, 8)  # every cell is below the last

AGENT_TYPE = 10
_PLAIN = {EMPTY: (1, 0, 0), WALL: (2, GREY, 0), GOAL: (8, GREEN, 0), LAVA: (9, RED, 0)}
_COLOURED = {OPEN_DOOR: (4, 0), CLOSED_DOOR: (4, 1), LOCKED_DOOR: (4, 2), KEY: (5, 0), BALL: (6, 0), BOX: (7, 0)}

# MiniGrid's type, colour and state for each cell that there can be. Only a state shows what a box holds.
TRIPLES = (
    _PLAIN
    | {kind + colour: (code, colour, state) for kind, (code, state) in _COLOURED.items() for colour in range(6)}
    | {KEY_BOX + colour: (7, GREY, 1 + colour) for colour in range(6)}
)
IN_STATES = np.zeros((CELLS, 3), np.uint8)
IN_STATES[list(TRIPLES)] = list(TRIPLES.values())
IN_IMAGES = IN_STATES.copy()
IN_IMAGES[KEY_BOX : KEY_BOX + 6, 2] = 0

EAST, SOUTH, WEST, NORTH = range(4)
ACROSS, DOWN = np.array([1, 0, -1, 0]), np.array([0, 1, 0, -1])  # by direction
