"""Pay a truck to move, and to move towards its goal, and the best that it can do is never to arrive.

The planner's exact policy is played here, so the fault is in the rewards and not in a learner.
"""

import gridrl


def drive_optimally(label, world):
    policy, env = gridrl.solve(world).policy, gridrl.Env(world)
    state, _ = env.reset(seed=0)
    cells, earned, delivered, out_of_time = [], 0.0, False, False
    while not (delivered or out_of_time):
        state, reward, delivered, out_of_time, _ = env.step(policy[state])
        cells.append(world.place_of(state))
        earned += reward
    print(f"{label}: {'delivered' if delivered else 'still driving'} after {len(cells)} moves, earning {earned:.0f}")
    print("  its last cells:", *cells[-6:])


drive_optimally("Naive rewards", gridrl.DeliveryTruck(move_reward=1, direction_reward=2, shaping="naive"))

# The move reward is less than the discount takes off a later delivery, and driving away costs what returning pays.
drive_optimally("Default rewards", gridrl.DeliveryTruck())
