"""Walking along the edges of a graph."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gridrl.checks import fits_in_memory, one_of
from gridrl.errors import GridrlError
from gridrl.worlds.finite.model import Model, Outcome, reward_value, spread
from gridrl.worlds.finite.reading import look_up, numbering, start_distribution
from gridrl.worlds.finite.world import FiniteWorld


class Graph(FiniteWorld):
    """An agent walks along directed edges.

    Nodes are numbered in the mapping's order, or as themselves if they are the numbers 0 to n - 1.
    Observation: the node's number. Action: the number of the node to enter. Only edges are legal, as
    `info["action_mask"]` says; in an environment any other action stays in place at the lowest reward.

    Args:
        edges: each node's neighbours, as a list, or as a mapping from neighbour to reward.
        goal: the node, or a list of nodes, whose entry ends the episode.
        step_reward: paid for edges that have no reward of their own.
        goal_reward: paid for such edges into a goal; by default `step_reward`.
        start: a node, a list, or a mapping to probabilities; by default any node that can reach a goal.
        goal_ends: false lets episodes go on from a goal, which then needs a `gamma` below 1.
        gamma: the discount under which returns are scored.
        max_episode_steps: the time limit; by default four steps a node, and at least 100.
        name: what reports and figures call the world.

    Examples:
        >>> roads = {"home": {"bridge": -1, "work": -9}, "bridge": {"work": -2}, "work": []}
        >>> gridrl.solve(gridrl.Graph(roads, goal="work", start="home")).start_value
        -3.0
    """

    def __init__(
        self,
        edges: Mapping[Any, Mapping[Any, float] | Iterable[Any]],
        goal: Any = None,
        *,
        step_reward: float = -1.0,
        goal_reward: float | None = None,
        start: Any = None,
        goal_ends: bool = True,
        gamma: float = 1.0,
        max_episode_steps: int | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(edges, Mapping) or not edges:
            raise GridrlError("edges must map each node to its neighbours, such as {'a': ['b'], 'b': []}")
        nodes = sorted(edges) if set(edges) == set(range(len(edges))) else list(edges)
        fits_in_memory("this graph", len(nodes) ** 2 * 128, "it has one action per node, so use fewer nodes")
        number = numbering(nodes)
        named_goals = [] if goal is None else goal if isinstance(goal, list | set) else [goal]
        goals = {look_up(number, node, "the goal is") for node in named_goals}
        ends = goals if one_of("goal_ends", goal_ends, (False, True)) else set()
        step_reward = reward_value("step_reward", step_reward)
        goal_reward = step_reward if goal_reward is None else reward_value("goal_reward", goal_reward)

        def row_of(node: Hashable) -> list[list[Outcome]]:
            row: list[list[Outcome]] = [[] for _ in nodes]
            neighbours = edges[node]
            if not isinstance(neighbours, Iterable):
                raise GridrlError(f"the neighbours of {node!r} must be a list or a mapping, not {neighbours!r}")
            for neighbour in neighbours:
                if not isinstance(neighbour, Hashable) or neighbour not in number:
                    raise GridrlError(f"{node!r} has an edge to {neighbour!r}, which is a missing node")
                entered = number[neighbour]
                default = goal_reward if entered in goals else step_reward
                reward = neighbours[neighbour] if isinstance(neighbours, Mapping) else default
                row[entered] = [(1.0, entered, reward, entered in ends)]
            return row

        table = [row_of(node) for node in nodes]
        others = [node for node in nodes if number[node] not in ends]
        if not others:
            raise GridrlError("every node is a goal, so no episode can start")
        chances = start_distribution(others if start is None else start, number)
        model = Model.from_outcomes(table, chances, nodes.__getitem__)
        if ends:
            arrives = (model.possible & model.terminal).any(axis=(1, 2))
            cut_off = (model.start > 0) & (spread(model.graph(model.possible).T, arrives) < 0)
            if cut_off.any() and (start is not None or cut_off.sum() == len(others)):
                raise GridrlError(f"the goal is unreachable from the start {nodes[int(np.argmax(cut_off))]!r}")
            chances = np.where(cut_off, 0.0, model.start)
            model = replace(model, start=chances / chances.sum())
        limit = max(100, 4 * len(nodes)) if max_episode_steps is None else max_episode_steps
        super().__init__(model, gamma=gamma, max_episode_steps=limit, labels=nodes, name=name)
        self.is_goal[list(goals)] = True
        self.goals = [nodes[entered] for entered in sorted(goals)]
        self.arguments = {
            "edges": {
                node: {nodes[outcomes[0][1]]: float(outcomes[0][2]) for outcomes in row if outcomes}
                for node, row in zip(nodes, table, strict=True)
            },
            "goal": self.goals,
            "start": start,
            "goal_ends": goal_ends,
            "gamma": self.gamma,
            "max_episode_steps": self.max_episode_steps,
            "name": name,
        }


class Rooms(Graph):
    """The six-room building, in which room 5 is outside. Entering it pays `goal_reward`.

    The defaults are those of the "Painless Q-learning" tutorial, except that room 5 ends the episode.
    `goal_ends=False` gives the tutorial's matrix.

    Args:
        step_reward: paid for entering any other room.
        goal_reward: paid for entering room 5.
        goal_ends: whether entering room 5 ends the episode.
        gamma: the discount under which returns are scored.
        max_episode_steps: the time limit; by default 100.

    Examples:
        >>> gridrl.solve(gridrl.Rooms()).values.round(6).tolist()[:5]
        [80.0, 100.0, 64.0, 80.0, 100.0]
    """

    def __init__(
        self,
        *,
        step_reward: float = 0.0,
        goal_reward: float = 100.0,
        goal_ends: bool = True,
        gamma: float = 0.8,
        max_episode_steps: int | None = None,
    ) -> None:
        doors = {0: [4], 1: [3, 5], 2: [3], 3: [1, 2, 4], 4: [0, 3, 5], 5: [1, 4, 5]}
        arguments: dict[str, Any] = {
            "step_reward": step_reward,
            "goal_reward": goal_reward,
            "goal_ends": goal_ends,
            "gamma": gamma,
            "max_episode_steps": max_episode_steps,
        }
        super().__init__(doors, 5, **arguments)
        self.arguments = arguments
