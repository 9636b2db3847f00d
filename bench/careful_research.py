"""More careful loops, in the manner of `careful.py`: average reward, policy gradients, off-policy and Bayesian."""

import math

import numpy as np
from numba import prange

from bench.careful import (
    ALPHA,
    EPSILON,
    GAMMA,
    LAM,
    F,
    U,
    apply_traces,
    below,
    best_value,
    choose,
    helper,
    parallel,
    seeded,
    xorshift,
)


@parallel
def differential_q_learning(tables, steps, successor, reward, starts, dock, eta):
    for run in prange(len(tables)):
        q, word, here, rate = tables[run], seeded(run), U(starts[run % len(starts)]), 0.0
        for _ in range(steps):
            word = xorshift(word)
            move = choose(q, here, word)
            there = U(successor[here, move])
            if there == U(dock):
                there = U(starts[below(word, len(starts))])
            change = ALPHA * (F(reward[here, move] - rate) + best_value(q, there) - q[here, move])
            q[here, move] += change
            here, rate = there, rate + eta * change


@helper
def softmax(preferences, state):
    best = best_value(preferences, state)
    a, b = math.exp(preferences[state, 0] - best), math.exp(preferences[state, 1] - best)
    c, d = math.exp(preferences[state, 2] - best), math.exp(preferences[state, 3] - best)
    share = F(1) / (a + b + c + d)
    return a * share, b * share, c * share, d * share


@helper
def draw(chances, word):
    drawn, (a, b, c, _) = F(np.int32(word >> U(40))) * F(2**-24), chances
    return U(drawn >= a) + U(drawn >= a + b) + U(drawn >= a + b + c)


@helper
def climb(preferences, state, move, chances, change):
    for action in range(4):
        preferences[state, action] -= change * chances[action]
    preferences[state, move] += change


@parallel
def actor_critic(tables, steps, successor, reward, starts, dock, alpha, beta):
    """One softmax serves the choice and the update."""
    for run in prange(len(tables)):
        preferences, word, here = tables[run], seeded(run), U(starts[run % len(starts)])
        critic = np.zeros(len(preferences), F)
        for _ in range(steps):
            word, chances = xorshift(word), softmax(preferences, here)
            move = draw(chances, word)
            there = U(successor[here, move])
            error = F(reward[here, move]) + GAMMA * critic[there] - critic[here]  # the dock's value stays 0
            critic[here] += F(beta) * error
            climb(preferences, here, move, chances, F(alpha) * error)
            here = U(starts[below(word, len(starts))]) if there == U(dock) else there


@parallel
def reinforce(tables, steps, successor, reward, starts, dock, limit, alpha, beta):
    for run in prange(len(tables)):
        preferences, word, here = tables[run], seeded(run), U(starts[run % len(starts)])
        entries, returns, baseline, time = np.zeros(limit, U), np.zeros(limit, F), np.zeros(len(preferences), F), 0
        for _ in range(steps):
            word = xorshift(word)
            move = draw(softmax(preferences, here), word)
            entries[U(time)], returns[U(time)] = here * U(4) + move, reward[here, move]
            here, time = U(successor[here, move]), time + 1
            if here == U(dock) or time == limit:
                for past in range(time - 2, -1, -1):
                    returns[U(past)] += GAMMA * returns[U(past + 1)]
                for past in range(time):
                    state, move = entries[U(past)] >> U(2), entries[U(past)] & U(3)
                    advantage = returns[U(past)] - baseline[state]
                    baseline[state] += F(beta) * advantage
                    climb(preferences, state, move, softmax(preferences, state), F(alpha) * advantage)
                here, time = U(starts[below(word, len(starts))]), 0


@helper
def chance_of(q, state, move):
    """Under `choose`, which takes the first of tied actions."""
    return F(EPSILON / 4) + (F(1 - EPSILON) if move == choose(q, state, ~U(0)) else F(0))


@parallel
def importance_sampling(tables, steps, successor, reward, starts, dock, limit, target):
    """Weighted, from first visits."""
    for run in prange(len(tables)):
        q, word, here = tables[run], seeded(run), U(starts[run % len(starts)])
        flat, entries, rewards, ratios = q.reshape(-1), np.zeros(limit, U), np.zeros(limit, F), np.zeros(limit, F)
        pending, weights, time = np.zeros(q.size, np.int32), np.zeros(q.size), 0
        for _ in range(steps):
            word = xorshift(word)
            move = choose(q, here, word)
            entries[U(time)], rewards[U(time)] = here * U(4) + move, reward[here, move]
            ratios[U(time)] = target[here, move] / chance_of(q, here, move)
            pending[here * U(4) + move] += 1
            here, time = U(successor[here, move]), time + 1
            if here == U(dock) or time == limit:
                following, weight = F(0), 1.0
                for past in range(time - 1, -1, -1):
                    following, entry = rewards[U(past)] + GAMMA * following, entries[U(past)]
                    pending[entry] -= 1
                    if pending[entry] == 0 and weight > 0:
                        weights[entry] += weight
                        flat[entry] += F(weight / weights[entry]) * (following - flat[entry])
                    weight *= ratios[U(past)]
                here, time = U(starts[below(word, len(starts))]), 0


@parallel
def retrace(tables, steps, successor, reward, starts, dock, alpha, target):
    """Accumulating traces need no search, since an entry may be listed twice."""
    for run in prange(len(tables)):
        q, word, here = tables[run], seeded(run), U(starts[run % len(starts)])
        flat, entries, strengths, live = q.reshape(-1), np.zeros(q.size, U), np.zeros(q.size, F), 0
        move = choose(q, here, word)
        for _ in range(steps):
            word = xorshift(word)
            there, ahead = U(successor[here, move]), F(0)
            for action in range(4):
                ahead += target[there, action] * q[there, action]  # the dock's values stay 0
            following = choose(q, there, word)
            decay = GAMMA * LAM * min(F(1), target[there, following] / chance_of(q, there, following))
            change = F(alpha) * (F(reward[here, move]) + GAMMA * ahead - q[here, move])
            entries[U(live)], strengths[U(live)] = here * U(4) + move, 1
            here, move, live = there, following, apply_traces(flat, entries, strengths, live + 1, change, decay)
            if there == U(dock):
                here, live = U(starts[below(word, len(starts))]), 0
                move = choose(q, here, word)


@helper
def gamma(shape):
    """By the method of Marsaglia and Tsang."""
    mode = shape + (shape < 1) - 1 / 3
    while True:
        normal, share = np.random.standard_normal(), np.random.random()
        cube = (1 + normal / math.sqrt(9 * mode)) ** 3
        if cube > 0 and (
            share < 1 - 0.0331 * normal**4 or math.log(share) < normal**2 / 2 + mode * (1 - cube + math.log(cube))
        ):
            return mode * cube * (np.random.random() ** (1 / shape) if shape < 1 else 1.0)


@parallel
def posterior_sampling(tables, episodes, horizon, probability, successor, reward):
    """With dense Dirichlet draws, in a world of two actions whose episodes all start in state 0 and last `horizon`."""
    states = tables.shape[1]
    for run in prange(len(tables)):
        counts, chances = np.zeros((2, 2 * states, states), F)
        tries, paid, rewards, plan = np.ones(2 * states), np.zeros(2 * states), np.zeros(2 * states, F), tables[run]
        policy, values, word = np.zeros((horizon, states), U), np.zeros(states, F), seeded(run)
        for _ in range(episodes):
            for entry in range(2 * states):
                rewards[entry] = paid[entry] / tries[entry] + np.random.standard_normal() / math.sqrt(tries[entry])
                total = F(0)
                for there in range(states):
                    chances[entry, there] = gamma(counts[entry, there] + 1 / states)
                    total += chances[entry, there]
                for there in range(states):
                    chances[entry, there] /= total
            values[:] = 0
            for time in range(horizon - 1, -1, -1):
                for entry in range(2 * states):
                    value = rewards[entry]
                    for there in range(states):
                        value += chances[entry, there] * values[there]
                    plan[entry >> 1, entry & 1] = value
                for state in range(states):
                    policy[time, state] = plan[state, 1] > plan[state, 0]
                    values[state] = max(plan[state, 0], plan[state, 1])
            here = U(0)
            for time in range(horizon):
                word, move, outcome = xorshift(word), policy[time, here], 0
                drawn = np.float64(word >> U(11)) * 2.0**-53 - probability[here, move, 0]
                while drawn > 0 and outcome + 1 < probability.shape[2]:
                    outcome += 1
                    drawn -= probability[here, move, outcome]
                entry, there = here * U(2) + move, U(successor[here, move, outcome])
                counts[entry, there] += 1
                tries[entry] += 1
                paid[entry] += reward[here, move, outcome]
                here = there
