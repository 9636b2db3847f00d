"""The inner loops of finding the best order of a few stops."""

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, kernel
from gridrl.routing.reorder import Floats


@kernel
def fill_subsets(least: Floats, legs: Floats, bits: NDArray[np.int64]) -> None:
    """`least[made, last]` becomes the least cost of making a set of stops, ending in the arrival `last`.

    It comes with the sets of one stop filled in, and inf elsewhere. `legs[last, previous]` is the cost between two
    arrivals, and `bits` has the bit of each one's stop.
    """
    for made in range(1, len(least)):
        for last in range(len(bits)):
            if made & bits[index(last)]:
                before, best = index(made ^ bits[index(last)]), least[index(made), index(last)]
                for previous in range(len(bits)):
                    via = least[before, index(previous)] + legs[index(last), index(previous)]
                    best = via if via < best else best
                least[index(made), index(last)] = best
