"""Worlds with known answers, which several tests and the benchmarks share."""

import numpy as np
from scipy import stats

import gridrl


def take_or_wait():
    P = [[[(1, 0, 90, True)], [(0.001, 0, 100, True), (0.999, 0, 0, False)]]]
    return gridrl.FiniteWorld.from_table(P, 0, max_episode_steps=100)


def take_or_walk(approach=0):
    """After `approach` steps, take 1 or walk 21 more steps to 100. The limit is 10, or 25 with an approach."""
    last = approach + 20

    def step(at, walks):
        if not walks:
            return (at, 1, True) if at == approach else None
        return min(at + 1, last), 100 * (at == last), at == last

    return gridrl.FiniteWorld.from_function(last + 1, 2, step, 0, max_episode_steps=25 if approach else 10)


def earn_or_invest(wait, limit, pay=2):
    """Earn 1 a step, or nothing for `wait` steps and then `pay` a step."""

    def step(at, invest):
        return (at, pay, False) if at == wait else (at + 1, 0, False) if invest else (at, 1, False)

    return gridrl.FiniteWorld.from_function(wait + 1, 2, step, 0, max_episode_steps=limit)


def car_rental_arrays(most=20):
    """Sutton and Barto, example 4.2, with the Poisson tails kept. Action `a` moves `a - 5` cars to the second lot."""
    cars = np.arange(most + 1)

    def capped(mean, cap):
        return np.append(stats.poisson.pmf(cars[:cap], mean), stats.poisson.sf(cap - 1, mean))

    def lot(requests, returns):
        rented, returned = np.zeros((2, most + 1, most + 1))
        for held in cars:
            rented[held, : held + 1], returned[held, held:] = capped(requests, held)[::-1], capped(returns, most - held)
        return rented @ returned, 10 * (cars - rented @ cars)

    (first_moves, first_pay), (second_moves, second_pay) = lot(3, 3), lot(4, 2)
    first, second, moved = np.meshgrid(cars, cars, np.arange(-5, 6), indexing="ij")
    legal = (moved <= first) & (-moved <= second)
    first, second = np.clip(first - moved, 0, most), np.clip(second + moved, 0, most)
    P = first_moves[first][..., None] * second_moves[second][..., None, :]
    R = np.where(legal, first_pay[first] + second_pay[second] - 2 * np.abs(moved), -np.inf)
    return P.reshape(len(cars) ** 2, 11, -1), R.reshape(-1, 11)
