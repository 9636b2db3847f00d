"""A slow solver in exact fractions, which tries every policy. It shares no code with the planner.

A table is `P[state][action]`, a list of `(chance, next state, reward, terminal)` in fractions, empty if illegal.
Values are fractions, or the floats inf, -inf and NaN.
"""

import itertools
import math
from fractions import Fraction


def solve_linear(matrix, right):
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for column in range(len(rows)):
        pivot = next(number for number in range(column, len(rows)) if rows[number][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        top = rows[column] = [Fraction(each) / rows[column][column] for each in rows[column]]
        for number, row in enumerate(rows):
            if number != column and row[column]:
                rows[number] = [mine - row[column] * theirs for mine, theirs in zip(row, top, strict=True)]
    return [row[-1] for row in rows]


def reach(P, actions, state):
    """The states that can follow, this one included, when each state may take any of its `actions`."""
    found, stack = {state}, [state]
    while stack:
        here = stack.pop()
        new = {after for action in actions[here] for _, after, _, ends in P[here][action] if not ends} - found
        found |= new
        stack += new
    return found


def legal(P):
    return [[action for action, outcomes in enumerate(row) if outcomes] for row in P]


def backup(outcomes, values, gamma):
    return sum(p * (r + (0 if ends or not gamma else gamma * values[after])) for p, after, r, ends in outcomes)


def endless_classes(P, policy):
    ahead = [frozenset(reach(P, [[action] for action in policy], state)) for state in range(len(P))]
    ending = {state for state, action in enumerate(policy) if any(ends for *_, ends in P[state][action])}
    return ahead, {group for group in ahead if not group & ending and all(ahead[each] == group for each in group)}


def chain_of(P, policy):
    states = range(len(P))
    steps = [P[state][policy[state]] for state in states]
    reward = [sum(p * r for p, _, r, _ in outcomes) for outcomes in steps]
    move = [
        [sum(p for p, after, _, ends in outcomes if after == to and not ends) for to in states] for outcomes in steps
    ]
    return reward, move


def gain_in(group, reward, move):
    balance = [[move[i][j] - (i == j) for i in group] for j in group][1:]
    shares = solve_linear([[1] * len(group), *balance], [1] + [0] * len(balance))
    return sum(share * reward[i] for share, i in zip(shares, group, strict=True))


def policy_gains(P, policy):
    reward, move = chain_of(P, policy)
    known = {state: gain_in(group, reward, move) for group in endless_classes(P, policy)[1] for state in group}
    free = [state for state in range(len(P)) if state not in known]
    into = [sum(move[i][j] * gain for j, gain in known.items()) for i in free]
    known |= dict(zip(free, solve_linear([[(i == j) - move[i][j] for j in free] for i in free], into), strict=True))
    return [known[state] for state in range(len(P))]


def every_policy(P):
    return itertools.product(*legal(P))


def best_gains(P):
    return [max(each) for each in zip(*(policy_gains(P, policy) for policy in every_policy(P)), strict=True)]


def policy_values(P, policy, gamma):
    states, (reward, move) = range(len(P)), chain_of(P, policy)
    known = {}
    if gamma == 1:
        ahead, classes = endless_classes(P, policy)
        worth = {}
        for group in classes:
            gain = gain_in(group, reward, move)
            worth[group] = math.copysign(math.inf, gain) if gain else math.nan if any(reward[i] for i in group) else 0
        for state in states:
            met = [value for group, value in worth.items() if group <= ahead[state]]
            if any(met) or ahead[state] in classes:
                known[state] = sum([value for value in met if math.isinf(value)] or met)
    free = [state for state in states if state not in known]
    solved = solve_linear([[(i == j) - gamma * move[i][j] for j in free] for i in free], [reward[i] for i in free])
    known |= dict(zip(free, solved, strict=True))
    return [known[state] for state in states]


def optimal_values(P, gamma):
    """inf wherever a cycle that pays can be reached. A policy whose rewards have no sum is no candidate."""
    every = [policy_values(P, policy, gamma) for policy in every_policy(P)]
    best = [max((value for value in each if value == value), default=-math.inf) for each in zip(*every, strict=True)]
    return [math.inf if math.inf in map(best.__getitem__, reach(P, legal(P), s)) else best[s] for s in range(len(P))]


def values_within(P, actions, gamma, limit):
    values = [0] * len(P)
    for _ in range(limit):
        values = [max(backup(row[each], values, gamma) for each in own) for row, own in zip(P, actions, strict=True)]
    return values
