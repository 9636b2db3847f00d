"""Learning jobs, by name. They use only the public API, so that an earlier release can do them too.

Run as a script, it does each job whose name it reads, and answers with the steps that it made.
"""

import sys

import gridrl
from bench import own_parts
from gridrl import EpsilonGreedy, QLearning, Sarsa

ALPHA, GAMMA, EPSILON, RUNS, METHOD_RUNS, STEPS = 0.9, 0.9, 0.1, 1024, 256, 16_000
WORLD, CART = gridrl.Warehouse(), gridrl.CartPole()
PLAIN = QLearning(ALPHA, GAMMA, EpsilonGreedy(EPSILON))
SCHEDULED = PLAIN.replace(epsilon=gridrl.Linear(1, EPSILON, steps=STEPS))
TILES = "SARSA with 8 tilings, MountainCar"


def ours(world, agent, runs=RUNS, steps=STEPS, **settings):
    return lambda: gridrl.train(world, agent, runs=runs, steps=steps, seed=0, **settings).steps.sum()


AGENTS = {
    "4-step SARSA": Sarsa(ALPHA, GAMMA, n=4),
    "4-step Expected SARSA": gridrl.ExpectedSarsa(ALPHA, GAMMA, n=4),
    "SARSA(0.8)": Sarsa(ALPHA, GAMMA, lam=0.8),
    "Q(0.8)": QLearning(ALPHA, GAMMA, lam=0.8),
    "Monte Carlo": gridrl.MonteCarlo(gamma=GAMMA),
    "Dyna-Q, 10 planned a step": gridrl.DynaQ(ALPHA, GAMMA, planning=10),
    "Dyna-Q+, 10 planned a step": gridrl.DynaQ(ALPHA, GAMMA, planning=10, bonus=1e-3),
    "prioritised sweeping": gridrl.PrioritisedSweeping(gamma=GAMMA),
}
METHODS = {name: ours(WORLD, agent, METHOD_RUNS) for name, agent in AGENTS.items()} | {
    TILES: ours(
        gridrl.MountainCar(max_episode_steps=10**6),
        Sarsa(0.5, 1.0, EpsilonGreedy(0)),
        METHOD_RUNS,
        discretiser=gridrl.TileCoder(8, 8),
    )
}
JOBS = {
    "classic floor": ours(WORLD, PLAIN),
    "a schedule for ε": ours(WORLD, SCHEDULED),
    "slip, and a schedule": ours(gridrl.Warehouse(slip=0.1), SCHEDULED),
    "SARSA": ours(WORLD, PLAIN.with_rule(Sarsa)),
    "Expected SARSA": ours(WORLD, PLAIN.with_rule(gridrl.ExpectedSarsa)),
    "Double Q": ours(WORLD, PLAIN.with_rule(gridrl.DoubleQLearning)),
    "softmax": ours(WORLD, PLAIN.replace(explore=gridrl.Softmax())),
    "UCB": ours(WORLD, PLAIN.replace(explore=gridrl.UCB())),
    "noise": ours(WORLD, PLAIN.replace(explore=gridrl.Noise())),
    "8 moves": ours(gridrl.Warehouse(moves=8), PLAIN),
    "FrozenLake": ours(gridrl.FrozenLake(), PLAIN),
    "Taxi": ours(gridrl.Taxi(), PLAIN),
    "a user's rule": ours(WORLD, own_parts.Hysteretic(ALPHA, GAMMA)),
    "CartPole, 64 runs": ours(CART, None, 64, 16 * STEPS),
    "MountainCar, 64 runs": ours(gridrl.MountainCar(), None, 64, 16 * STEPS),
    "CartPole as a user's Simulator, 64 runs": ours(
        own_parts.CARTPOLE, gridrl.default_agent(CART), 64, 16 * STEPS, discretiser=CART.defaults().discretiser
    ),
    "classic floor, one thread": ours(WORLD, PLAIN, threads=1),
    "one run": ours(WORLD, PLAIN, 1, 256 * STEPS),
    "one run of 4,096 environments": ours(WORLD, PLAIN, 1, 256 * STEPS, num_envs=4096),
    **METHODS,
}

if __name__ == "__main__":
    print(gridrl.__version__, flush=True)
    for line in sys.stdin:
        print(JOBS[line.strip()](), flush=True)
