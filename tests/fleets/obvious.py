"""A fleet's rules, written slowly and plainly, and random floors to try them on."""

import functools
import heapq
import itertools

import numpy as np

import gridrl

STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))


def floor(text, **arguments):
    return gridrl.parse_map(text.replace(" ", "\n"), **arguments)


def random_floor(random, shape, walls=0.2, one_way=False, costs=False):
    blocked = random.random(shape) < walls
    blocked[0, :2] = False
    return gridrl.Layout(
        blocked,
        exits=np.where(random.random(shape) < 0.2, random.integers(1, 16, shape), 15) if one_way else None,
        partitions=(random.random(shape) < 0.1) * random.integers(16, size=shape) if one_way else None,
        costs=random.choice([0.5, 1, 3.25], shape) if costs else None,
    )


def options(layout, cell):
    return _options(layout.walls.shape, layout.walls.tobytes(), layout.exits.tobytes(), cell)


@functools.cache
def _options(shape, walls, exits, cell):
    found = [cell]
    for action, (down, right) in enumerate(STEPS):
        there = cell[0] + down, cell[1] + right
        on_map = 0 <= there[0] < shape[0] and 0 <= there[1] < shape[1]
        if on_map and not walls[there[0] * shape[1] + there[1]] and exits[cell[0] * shape[1] + cell[1]] >> action & 1:
            found.append(there)
    return found


def is_legal(layout, now, then):
    moves = set(zip(now, then, strict=True))
    return (
        all(there in options(layout, here) for here, there in moves)
        and len(set(then)) == len(then)
        and not any(here != there and (there, here) in moves for here, there in moves)
    )


def as_tuples(cells):
    return [tuple(map(tuple, step)) for step in np.asarray(cells).tolist()]


def is_legal_throughout(layout, cells):
    return all(is_legal(layout, *pair) for pair in itertools.pairwise(as_tuples(cells)))


def price(layout, here, there):
    return 1 if here == there or layout.costs is None else layout.costs[there]


def cost_of(layout, cells):
    total = 0
    for path in map(list, zip(*as_tuples(cells), strict=True)):
        while len(path) > 1 and path[-1] == path[-2]:
            path.pop()
        total += sum(price(layout, *move) for move in itertools.pairwise(path))
    return total


def least_cost(layout, starts, goals):
    """Dijkstra's algorithm over all robots' cells, and which have stopped for good. None if there is no plan."""
    queue, seen = [(0, tuple(starts), (False,) * len(starts))], set()
    while queue:
        cost, now, stopped = heapq.heappop(queue)
        if all(stopped):
            return cost
        if (now, stopped) in seen:
            continue
        seen.add((now, stopped))
        for robot, cell in enumerate(now):
            if cell == goals[robot]:
                heapq.heappush(queue, (cost, now, (*stopped[:robot], True, *stopped[robot + 1 :])))
        choices = [[cell] if stays else options(layout, cell) for cell, stays in zip(now, stopped, strict=True)]
        for then in itertools.product(*choices):
            if (then, stopped) not in seen and is_legal(layout, now, then):
                paid = sum(price(layout, *move) for *move, stays in zip(now, then, stopped, strict=True) if not stays)
                heapq.heappush(queue, (cost + paid, then, stopped))
    return None


def goals_reached(cells, tasks, strategy):
    """The League's deal. Returns how many goals were reached, and the longest that any waited."""
    robots, tasks = cells.shape[1], list(map(tuple, tasks.tolist()))
    shared = iter(tasks)
    if strategy == "greedy":
        sources = [shared] * robots
    elif strategy == "roundrobin_fixed":
        sources = [iter(tasks[robot::robots]) for robot in range(robots)]
    else:
        sources = [itertools.islice(itertools.cycle(tasks), robot, None, robots) for robot in range(robots)]
    goals, since, waits = [next(source, None) for source in sources], [0] * robots, []
    for step, now in enumerate(as_tuples(cells)[1:], 1):
        for robot in range(robots):
            if now[robot] == goals[robot]:
                waits.append(step - since[robot])
                goals[robot], since[robot] = next(sources[robot], None), step
    still_open = [len(cells) - 1 - began for began, goal in zip(since, goals, strict=True) if goal]
    return len(waits), max(waits + still_open)
