"""Sutton and Barto's examples for the planner: Jack's car rental (figure 4.2) and the gambler (figure 4.3)."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import factorial

from gridrl.reproduce.finding import Finding, Trial, every
from gridrl.solving import solve
from gridrl.worlds.finite.world import FiniteWorld

MOST_CARS, MOST_MOVED, RENT, COST_OF_A_MOVE = 20, 5, 10, 2
_LOTS = (3, 3), (4, 2)  # the mean requests and returns in a day
# From value iteration that shares no code with gridrl.
_RENTAL_VALUES = {(0, 0): 421.41406, (20, 20): 636.98961}

GOAL, HEADS = 100, 0.4


def car_rental_world() -> FiniteWorld:
    """A state is the cars at each lot in the evening. Action `a` moves `a - 5` from the first lot to the second."""
    lots, moved = np.arange(MOST_CARS + 1), np.arange(-MOST_MOVED, MOST_MOVED + 1)
    left, right = np.broadcast_arrays(lots[:, None, None] - moved, lots[None, :, None] + moved)
    legal = (left >= 0) & (right >= 0)
    (first, first_rents), (second, second_rents) = (_day_at(*means) for means in _LOTS)
    left, right = left.clip(0, MOST_CARS), right.clip(0, MOST_CARS)
    P = first[left][..., :, None] * second[right][..., None, :] * legal[..., None, None]
    R = RENT * (first_rents[left] + second_rents[right]) - COST_OF_A_MOVE * np.abs(moved)
    states = list(itertools.product(lots.tolist(), repeat=2))
    P, R = P.reshape(len(states), len(moved), -1), R.reshape(len(states), -1)
    return FiniteWorld.from_arrays(P, R, (0, 0), states=states, gamma=0.9, name="Jack's car rental")


def _day_at(requests: float, returns: float) -> tuple[Any, Any]:
    """By the cars at a lot in the morning: the chance of each number in the evening, and the mean number rented."""

    def poisson(mean: float, most: int) -> Any:
        chances = np.exp(-mean) * mean ** np.arange(most) / factorial(np.arange(most))
        return np.append(chances, 1 - chances.sum())  # any more count as the most

    evening, rents = np.zeros((MOST_CARS + 1, MOST_CARS + 1)), np.zeros(MOST_CARS + 1)
    for cars in range(MOST_CARS + 1):
        for rented, chance in enumerate(poisson(float(requests), cars).clip(0)):
            evening[cars, cars - rented :] += chance * poisson(float(returns), MOST_CARS - cars + rented).clip(0)
            rents[cars] += chance * rented
    return evening, rents


def car_rental(trial: Trial) -> Iterator[Finding]:
    solution = solve(world := car_rental_world())
    for cars, expected in _RENTAL_VALUES.items():
        yield every(f"rental: the value of {cars} cars", expected, solution.values[world.state_of(cars)], 5e-6)
    if trial.figures:
        from gridrl.view.charts import plots, style

        figure = plots.new_figure((9.5, 4.0))
        maps = {"Cars to move to the second lot": solution.policy - MOST_MOVED, "Value": solution.values}
        for axes, (title, by_state), colours in zip(
            figure.subplots(1, 2), maps.items(), ("RdBu", "viridis"), strict=True
        ):
            ends = (-MOST_MOVED - 0.5, MOST_MOVED + 0.5) if colours == "RdBu" else None
            figure.colorbar(axes.imshow(by_state.reshape(MOST_CARS + 1, -1), colours, origin="lower", clim=ends))
            style.dress(axes, title, "cars at the second lot", "cars at the first lot")
            axes.set(xticks=range(0, 21, 5), yticks=range(0, 21, 5))
            axes.grid(False)
        trial.keep("rental", figure)


def gambler(trial: Trial) -> Iterator[Finding]:
    """With the odds against the gambler, staking all that is of use is optimal (Dubins and Savage 1965)."""

    def bet(coins: int, stake: int) -> Any:
        won, lost = coins + stake, coins - stake
        tosses = [(HEADS, won, int(won == GOAL), won == GOAL), (1 - HEADS, lost, 0, lost == 0)]
        return tosses if 0 < stake <= min(coins, GOAL - coins) else None

    coins = np.arange(1, GOAL)
    solution = solve(FiniteWorld.from_function(GOAL + 1, GOAL // 2 + 1, bet, coins.tolist(), name="Gambler"))
    values, optimal = solution.values[coins], solution.optimal[coins]
    yield every("gambler: the chance of winning from 50", HEADS, values[49])
    yield every(
        "gambler: the largest difference from bold play", 0, np.abs(values - np.vectorize(_bold_play)(coins)).max()
    )
    bold = np.minimum(coins, GOAL - coins)
    yield every("gambler: the share of bold stakes that are optimal", 1, optimal[coins - 1, bold].mean())
    yield every("gambler: the smallest optimal stake at 51", 1, optimal[50].argmax())
    if trial.figures:
        from gridrl.view.charts import plots, style

        above, below = (figure := plots.new_figure((7.0, 5.0))).subplots(2, sharex=True)
        above.plot(coins, values, **style.line_style(0))
        below.bar(coins, optimal.argmax(axis=1), color=style.line_style(0)["color"])
        style.dress(above, f"The gambler, with heads at {HEADS:g}", "", "chance of winning")
        style.dress(below, "", "coins", "smallest optimal stake")
        trial.keep("gambler", figure)


def _bold_play(coins: int) -> float:
    """The chance of winning, summed over the binary digits of `coins / GOAL`."""
    chance, still_playing = 0.0, 1.0
    while still_playing > 1e-15:
        digit, coins = divmod(2 * coins, GOAL)
        chance += still_playing * HEADS * digit
        still_playing *= 1 - HEADS if digit else HEADS
    return chance
