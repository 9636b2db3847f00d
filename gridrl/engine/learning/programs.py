"""Putting runs and their environments through a block. Every device runs these same programs.

A kernel is called with the first and the last position in its `numbers`, and the most steps that each run may make.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gridrl.compile.stages.program import (
    At,
    Constant,
    Copy,
    Each,
    Given,
    If,
    Node,
    Program,
    View,
    Where,
    While,
    variable,
)
from gridrl.engine.learners import Learners
from gridrl.engine.learning import progress, stages
from gridrl.engine.learning.block import Block
from gridrl.engine.learning.blueprint import Blueprint, data_of
from gridrl.engine.learning.step import LearningStep, in_turn


def program_for(make: Callable[[Block], Program], learners: Learners, width: int, shared: bool, **more: Any) -> Program:
    """One of the programs below, with the learners' arrays as they are now, and `more` data."""
    learners.check_code()
    return _made(make, Blueprint.of(learners, width, shared)).given(data_of(learners, **more))  # type: ignore[arg-type]


@functools.lru_cache(16)
def _made(make: Callable[[Block], Program], blueprint: Blueprint) -> Program:
    return make(Block(blueprint))


def training(block: Block) -> Program:
    return (_train_shared_table if block.shared else _train_independent_runs)(LearningStep(block))


def _train_independent_runs(step: LearningStep) -> Program:
    block, cursor, run = step.block, step.block.cursor, step.run
    catching_up, stepping = step.catching_up(deciding=step.on_policy), step.whole()
    stretches = While(
        progress.next_stretch(cursor),
        Each(progress.shorten_stretch(cursor, run)),
        While(progress.next_step(cursor), *stepping),
        Each(progress.end_stretch(cursor, run)),
    )
    picking = _picking(block, block.width, cursor.count)
    return _program(step, While(picking, Each(*block.loads), Each(*catching_up), stretches, Each(*block.stores)))


def _train_shared_table(step: LearningStep) -> Program:
    """In each round, all of a run's environments choose on the table as it stands, and then learn in order."""
    block, envs = step.block, _envs(step.block, in_step=True)
    if step.on_policy or not step.views.stages_explorer:
        choosing: Node = Where(block.env("undecided"), *step.catching_up(deciding=True))
    else:  # all have chosen, if the run stopped in mid-round, or else none has
        deciding = Each(Copy(block.env("undecided"), Constant(False)), vectorised=True)
        starting = Where(step.lane.ended, *step.starting())
        choosing = If(block.env("undecided"), starting, *step.picking_estimate(), *step.choosing(), deciding)
    next_round = progress.next_round(block.cursor, step.run, envs)
    moving = *step.picking_estimate(), *step.moving(), *step.timing()
    learning = _stretches(step, envs, *moving, Each(*_learning_in_turn(step)), *step.going_on())
    rounds = While(next_round, While(progress.next_envs(block.cursor, envs), choosing), next_round, *learning)
    return _program(step, While(_picking(block, 1, variable(np.int64)), *block.loads, rounds, *block.stores))


def relayed_choosing(block: Block) -> Program:
    """With `relayed_learning`, the halves of one run's round, for environments that Python steps in between."""
    step, envs = LearningStep(block), _envs(block, in_step=False)
    choosing = While(progress.next_envs(block.cursor, envs), Each(*step.catching_up(deciding=True)))
    return _program(step, *block.loads, progress.next_round(block.cursor, step.run, envs), choosing)


def relayed_learning(block: Block) -> Program:
    step, envs = LearningStep(block), _envs(block, in_step=False)
    moving = in_turn([*step.picking_estimate(), *step.moving(), *step.timing()])
    whole = If(At(Given("stepped"), block.env_in_run), *moving, *_learning_in_turn(step), *in_turn(step.going_on()))
    learning = _stretches(step, envs, Each(whole))
    return _program(step, *block.loads, progress.next_round(block.cursor, step.run, envs), *learning, *block.stores)


def listing_probabilities(block: Block) -> Program:
    """By run, `listed` state and action, the explorer's probabilities as the tables stand."""
    step, policy = LearningStep(block), View(states=Given("listed"), chances=At(Given("chances"), block.cursor.first))
    listing = stages.list_probabilities(step.views.explorer(staged=False, ahead=False), policy)
    return _program(step, While(progress.next_run(block.cursor), *block.loads, listing))


def _learning_in_turn(step: LearningStep) -> list[Node]:
    ending = If(step.lane.ended, *step.ending(), Copy(step.block.env("undecided"), Constant(True)))
    return [progress.count_step(step.block.cursor), *in_turn(step.learning()), ending]


def _stretches(step: LearningStep, envs: View, *stepping: Node) -> list[Node]:
    """Step the rest of a round's environments, a block at a time."""
    cursor, run = step.block.cursor, step.run
    measuring = progress.next_stretch(cursor), progress.shorten_stretch(cursor, run)
    stretch = *stepping, progress.end_stretch(cursor, run), *measuring
    return [*measuring, While(progress.next_envs_to_step(cursor, run, envs), *stretch)]


def _envs(block: Block, in_step: bool) -> View:
    """If they are `in_step`, each takes its turn in every round, so the run's steps say whose turn it is."""
    count = Given("num_envs")
    return View(run=block.run_number, count=count, in_step=count if in_step else Constant(1))


def _picking(block: Block, room: int, in_hand: At) -> Node:
    (runs, steps_row, _), (_, stop_row, _) = (block.blueprint.columns[f"runs.{name}"] for name in ("steps", "stop"))
    rows = {"steps_row": Constant(steps_row), "stop_row": Constant(stop_row)}
    batch = View(runs=Given(runs), **rows, room=Constant(room), in_hand=in_hand)
    return progress.pick_runs(block.cursor, batch)


def _program(step: LearningStep, *nodes: Node) -> Program:
    block, cursor = step.block, step.block.cursor
    failure = View(run=At(Given("failure"), 0), steps=At(Given("failure"), 1), number=block.run_number)
    on_error = progress.note_failure(cursor, step.run, failure) if block.blueprint.has_users_code else None
    return Program(nodes, block.width, cursor.count, (cursor.first, cursor.last, cursor.allowance), on_error)
