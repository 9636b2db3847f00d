"""A world of your own in plain Python: Sutton and Barto's windy gridworld (example 6.5)."""

import itertools

import gridrl

WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)  # how far each column blows you upwards
START, GOAL = (3, 0), (3, 7)


def step(cell, move):
    row = min(max(cell[0] + move[0] - WIND[cell[1]], 0), 6)
    column = min(max(cell[1] + move[1], 0), 9)
    return (row, column), -1, (row, column) == GOAL


cells, moves = itertools.product(range(7), range(10)), [(-1, 0), (0, 1), (1, 0), (0, -1)]
world = gridrl.FiniteWorld.from_function(cells, moves, step, START)

# That is all that the planner, training and the environments need.
print("The planner's best return:", gridrl.solve(world).start_value)

route = gridrl.train(world, seed=0).route()
print(f"Learned a route of {route.length} moves (optimal: {route.optimal}):", *route.cells)

env = gridrl.Env(world, render_mode="ansi")
env.reset(seed=0)
for _ in range(5):
    env.step(1)
print("Five moves to the right, with the wind:", env.render(), sep="\n")
