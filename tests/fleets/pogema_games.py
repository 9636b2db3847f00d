"""Record games of the real pogema, in its own environment: `python pogema_games.py ON_TARGET FILE`."""

import sys

import numpy as np
from pogema import GridConfig, pogema_v0

ROBOTS, RADIUS = 12, 3


def state_of(grid):
    cells, goals = (np.array(each(ignore_borders=True)).T for each in (grid.get_agents_xy, grid.get_targets_xy))
    return [*cells, *goals, [grid.is_active[robot] for robot in range(ROBOTS)]]


def record(on_target, path):
    random, floors, steps = np.random.default_rng(0), [], []
    for seed in range(30):
        settings = {"on_target": on_target, "obs_radius": RADIUS, "collision_system": "soft", "num_agents": ROBOTS}
        env = pogema_v0(GridConfig(seed=seed, size=8, density=0.03 * (seed % 8), **settings))
        env.reset()
        grid, ended = env.unwrapped.grid, False
        floors.append(grid.get_obstacles(ignore_borders=True))
        while not ended:
            before = state_of(grid)
            down, right = before[2] - before[0], before[3] - before[1]
            nearer = np.select([down < 0, down > 0, right < 0, right > 0], [1, 2, 3, 4])
            actions = np.where(random.random(ROBOTS) < 0.25 * (seed % 3), random.integers(5, size=ROBOTS), nearer)
            if on_target == "nothing" and seed % 5 == 0 and len(steps) % 7 == 0:  # chance would never end a game
                grid.finishes_xy, actions[:] = list(grid.positions_xy), 0
                before = state_of(grid)
            seen, rewards, terminated, truncated, _ = env.step(actions.tolist())
            # pogema marks a robot's new cell before the robot ahead unmarks it, and so can lose a close follower.
            for robot, cell in enumerate(grid.positions_xy):
                grid.positions[cell] = max(grid.positions[cell], grid.is_active[robot])
            steps.append((seed, before, actions, state_of(grid), rewards, all(terminated), seen, env.unwrapped._obs()))
            ended = all(terminated) or all(truncated)
    names = "layout", "before", "actions", "after", "rewards", "terminated", "seen", "seen_with_followers"
    np.savez(path, floors=floors, **{name: [step[place] for step in steps] for place, name in enumerate(names)})


if __name__ == "__main__":
    record(*sys.argv[1:])
