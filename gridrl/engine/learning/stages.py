"""The stages of a step that are the same in every world. Each works on one lane."""

import numpy as np

from gridrl.agents.explorers.explorer import Indicator
from gridrl.agents.rules.step import Step
from gridrl.compile import rng
from gridrl.compile.draws import next_step, random_at
from gridrl.compile.jit import i64, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View, stage
from gridrl.compile.transposing import transpose_rows
from gridrl.compile.users.checks import require
from gridrl.compile.users.draws import random_for


@stage
def locate(row: View) -> None:
    row.start = row.table + row.state * row.stride + row.offset


@stage
def fetch(rows: View) -> None:
    """For a group of lanes at once."""
    transpose_rows(rows.copies, rows.lanes, rows.lane, rows.tables, rows.starts, rows.first_action)


@stage
def add_up_row(row: View) -> None:
    """Fetch the row of a state whose values are sums of tiles."""
    table, copies = row.table, row.copies
    for tiling in range(table.tilings):
        first = table.slot(i64(row.state), 0, tiling)
        for action in range(table.actions):
            place = row.lane + action * row.lanes
            copies[place] = table.weights.values[first + action] + (copies[place] if tiling else F(-0.0))


@stage
def pick_estimate(lane: View) -> None:
    """Which of Double Q-learning's two tables this step updates."""
    lane.offset = lane.actions * (random_at(lane.stream, rng.ESTIMATE).word() >> 31)
    lane.other_offset = lane.actions - lane.offset


@stage
def choose(explorer: View) -> None:
    random = random_at(explorer.stream, explorer.purpose)
    explorer.action = explorer.code(explorer.q, i64(explorer.state), explorer.settings, explorer.memory, random)


@stage
def choose_checked(explorer: View) -> None:
    """A user's explorer may keep count, so it is not asked about a state in which the episode has ended."""
    if not explorer.terminated:
        q, state, random = explorer.q, i64(explorer.state), random_at(explorer.stream, explorer.purpose)
        action = explorer.code(q, state, explorer.settings, explorer.memory, random_for(q, random))
        require(q.is_legal(state, action), ValueError, "it chose an illegal action", action)
        explorer.action = action


@stage
def find_probability(explorer: View) -> None:
    chosen = Indicator(i64(explorer.action))
    explorer.probability = explorer.mean(explorer.q, i64(explorer.state), explorer.settings, explorer.memory, chosen)


@stage
def find_expected_value(explorer: View) -> None:
    q = explorer.q
    explorer.expected_value = explorer.mean(q, i64(explorer.state), explorer.settings, explorer.memory, q)


@stage
def list_probabilities(explorer: View, policy: View) -> None:
    q, settings, memory = explorer.q, explorer.settings, explorer.memory
    for row in range(len(policy.states)):
        for action in range(q.actions):
            policy.chances[row, action] = explorer.mean(q, policy.states[row], settings, memory, Indicator(action))


@stage
def keep_time(lane: View) -> None:
    elapsed, terminated = lane.elapsed + 1, lane.terminated
    lane.elapsed, lane.stream = elapsed, next_step(lane.stream)
    overdue = lane.elapsed >= lane.time_limit
    lane.truncated, lane.ended = overdue > terminated, overdue | terminated


@stage
def add_reward(lane: View) -> None:
    reward = lane.reward
    lane.episode_return += reward
    lane.total_reward += reward


@stage
def spare_unless_trapped(lane: View) -> None:
    """In a world with no time limit of its own, only an episode that can no longer end is cut off."""
    if lane.first_trap >= 0:
        lane.ended = lane.truncated = lane.traps[lane.first_trap + lane.next_state]
        lane.cut_episodes += lane.truncated


@stage
def count_visit(entry: View) -> None:
    entry.table.visit(i64(entry.state), i64(entry.action))


@stage
def find_step_size(entry: View) -> None:
    """For a user's rule, once the visit is counted."""
    entry.step_size = entry.table.step_size(entry.table.visits(i64(entry.state), i64(entry.action)) - F(1))


@stage
def update(rule: View) -> None:
    step = Step(
        i64(rule.state),
        i64(rule.action),
        rule.reward,
        i64(rule.next_state),
        rule.terminated,
        rule.truncated,
        rule.time,
        i64(rule.next_action),
        np.float64(rule.expected_value),
        random_for(rule.q, random_at(rule.stream, rng.RULE)),
        np.float64(rule.probability),
    )
    if rule.code(rule.q, step, rule.settings, rule.memory) is not None:  # or it would silently learn nothing
        raise ValueError("a rule returns nothing: set q[state, action] to the new value instead")


@stage
def settle(entry: View) -> None:
    """Make the update that a rule asked of a staged row. The table is seen from the entry on."""
    entry.table.learn(0, 0, entry.target)


@stage
def follow(schedule: View) -> None:
    level = product(schedule.level, schedule.factor) + schedule.shift
    level = level if level > schedule.low else schedule.low
    schedule.level = schedule.rounded = level if level < schedule.high else schedule.high


@stage
def clear(memory: View) -> None:
    for position in range(memory.size):
        memory.items[position] = 0
