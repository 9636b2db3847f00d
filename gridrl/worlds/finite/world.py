"""The base of every finite world, and the ways to make one of your own."""

import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.checks import real_number, whole_number
from gridrl.drawing.painter import Painter
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.errors import GridrlError
from gridrl.worlds.finite.drawn.labelled_cells import labelled_pairs
from gridrl.worlds.finite.model import Model, Outcome
from gridrl.worlds.finite.navigation import Navigation
from gridrl.worlds.finite.reading import (
    listed,
    look_up,
    model_of_function,
    numbering,
    rows_of,
    start_distribution,
    table_in,
)
from gridrl.worlds.observers import Observations, Output, by_state
from gridrl.worlds.world import World, time_limit


class FiniteWorld(World):
    """A world with finite states, made by `from_function`, `from_arrays`, `from_table` or `from_gymnasium`.

    Args:
        model: its outcomes, legal actions and start distribution, as read-only arrays.
        gamma: the discount under which returns are scored.
        max_episode_steps: the time limit, or None.
        labels: what each state index stands for, if the states have names.
        name: what reports and figures call the world; by default its class's name.

    Examples:
        >>> toss = [(0.5, 0, 1.0, True), (0.5, 0, 0.0, True)]
        >>> gridrl.FiniteWorld.from_table([[toss]], start=0, name="Coin").name
        'Coin'
    """

    finite = True
    reset_options = ("start",)
    render_modes = ("human", "rgb_array", "ansi")
    observation = "state"  # a grid has other kinds
    _name: str | None = None

    def __init__(
        self,
        model: Model,
        *,
        gamma: float = 1.0,
        max_episode_steps: int | None = None,
        labels: Sequence[Hashable] | None = None,
        name: str | None = None,
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise GridrlError(f"name must be some text, not {name!r}")
        self.model, self._name = model, name
        self.gamma = real_number("gamma", gamma, 0, 1)
        self.max_episode_steps = time_limit(max_episode_steps)
        self.labels = None if labels is None else list(labels)
        self.arguments = {
            "model": model,
            "gamma": self.gamma,
            "max_episode_steps": self.max_episode_steps,
            "labels": self.labels,
            "name": name,
        }

    @property
    def name(self) -> str:
        return self._name or super().name

    @staticmethod
    def from_function(
        states: int | Iterable[Hashable],
        actions: int | Iterable[Any],
        step: Callable[[Any, Any], Any],
        start: Any,
        *,
        gamma: float = 1.0,
        max_episode_steps: int | None = None,
        name: str | None = None,
    ) -> "FiniteWorld":
        """Build a world from what `step(state, action)` answers for every pair.

        It is asked twice, and must answer alike: a `step` that draws random numbers would be frozen on one draw.

        Args:
            states: how many there are, or the states themselves, numbered in the order given.
            actions: likewise.
            step: returns `(next_state, reward, terminal)`, or a list of
                `(probability, next_state, reward, terminal)`, or None where the action is illegal.
            start: a state, a list of equally likely states, every state's probability, or a mapping to them.
            gamma: the discount under which returns are scored.
            max_episode_steps: the time limit, or None.
            name: what reports and figures call the world.

        Examples:
            >>> def step(cell, move):
            ...     return min(max(cell + move, 0), 3), -1, cell + move == 3
            >>> corridor = gridrl.FiniteWorld.from_function(4, [-1, 1], step, start=0)
            >>> gridrl.solve(corridor).start_value
            -3.0
        """
        labels = listed("states", states)
        model = model_of_function(labels, listed("actions", actions), step, start)
        named = None if isinstance(states, numbers.Integral) else labels
        return FiniteWorld(model, gamma=gamma, max_episode_steps=max_episode_steps, labels=named, name=name)

    @staticmethod
    def from_arrays(
        P: Any,
        R: Any,
        start: Any,
        *,
        terminal: Iterable[Hashable] = (),
        states: Iterable[Hashable] | None = None,
        gamma: float = 1.0,
        max_episode_steps: int | None = None,
        name: str | None = None,
    ) -> "FiniteWorld":
        """Build a world from its transition probabilities and rewards.

        An action is illegal where its row of `P` is all zeros, or its reward is -inf.

        Args:
            P: `P[state, action, next_state]`. A SciPy sparse array may also be `(states * actions, states)`, with
                the row `state * actions + action`, or a list with a sparse `(states, states)` matrix for each action.
            R: `R[state, action]`, or `R[state, action, next_state]`.
            start: a state, a list of equally likely states, every state's probability, or a mapping to them.
            terminal: the states whose entry ends the episode, as a list or as one boolean for each state.
            states: the states' names, in order, which `start` and `terminal` then use.
            gamma: the discount under which returns are scored.
            max_episode_steps: the time limit, or None.
            name: what reports and figures call the world.

        Examples:
            >>> P, R = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [2, 2]]
            >>> gridrl.solve(gridrl.FiniteWorld.from_arrays(P, R, start=0, gamma=0.75)).values
            array([6., 8.])
        """
        from gridrl.worlds.finite import arrays  # which imports SciPy

        model, labels = arrays.model_and_labels(P, R, start, terminal, states)
        named = labels if isinstance(states, Iterable) else None
        return FiniteWorld(model, gamma=gamma, max_episode_steps=max_episode_steps, labels=named, name=name)

    @staticmethod
    def from_table(
        P: Any, start: Any, *, gamma: float = 1.0, max_episode_steps: int | None = None, name: str | None = None
    ) -> "FiniteWorld":
        """Build a world from a Gymnasium-style table.

        Args:
            P: `P[state][action]` lists `(probability, next_state, reward, terminal)`, and is empty or missing for an
                illegal action. An outcome that ends the episode may name -1 as its next state.
            start: a state, a list of equally likely states, every state's probability, or a mapping to them.
            gamma: the discount under which returns are scored.
            max_episode_steps: the time limit, or None.
            name: what reports and figures call the world.

        Examples:
            >>> gridrl.solve(gridrl.FiniteWorld.from_table([[[(1.0, -1, 5.0, True)]]], start=0)).start_value
            5.0
        """
        chances = start_distribution(start, numbering(range(len(P))))
        model = Model.from_outcomes(rows_of(P), chances)
        return FiniteWorld(model, gamma=gamma, max_episode_steps=max_episode_steps, name=name)

    @staticmethod
    def from_gymnasium(
        env: gym.Env[Any, Any] | str, *, start: Any = None, gamma: float = 1.0, name: str | None = None
    ) -> "FiniteWorld":
        """Build a world from an environment's `P` table, `initial_state_distrib` and time limit.

        Each is taken from the outermost wrapper that has one. Whatever `step` does beyond `P` is not carried over.

        Args:
            env: an environment, or the id of one.
            start: as for `from_table`; by default the environment's own.
            gamma: the discount under which returns are scored.
            name: what reports and figures call the world.

        Examples:
            >>> gridrl.FiniteWorld.from_gymnasium("FrozenLake-v1").max_episode_steps
            100
        """
        env = gym.make(env) if isinstance(env, str) else env
        P, start = table_in(env, start)
        limit = env.spec.max_episode_steps if env.spec else None
        return FiniteWorld.from_table(P, start, gamma=gamma, max_episode_steps=limit, name=name)

    @property
    def navigation(self) -> Navigation | None:
        """None for a world that is judged by its return alone."""
        return None

    @cached_property
    def is_judged_by_routes(self) -> bool:
        """Whether it is a grid without slip, on which every start's cheapest routes fit in the time limit."""
        grid, limit = self.navigation, self.max_episode_steps or np.inf
        return grid is not None and not grid.slips and grid.routes_fit(self.model.start > 0, limit)

    @cached_property
    def is_goal(self) -> NDArray[np.bool_]:
        """By state, whether a route is over on getting there, whatever the outcomes say."""
        return np.zeros(self.model.states, bool)

    @property
    def visible_states(self) -> int:
        """Environments show `state % visible_states`, so any higher states hide something."""
        return self.model.states

    def as_shown(self, by_state: NDArray[Any], axis: int) -> NDArray[Any]:
        """Each hidden state takes the entry of the one that it is shown as, since no policy can tell them apart."""
        states, visible = self.model.states, self.visible_states
        return by_state if visible == states else by_state.take(np.arange(states) % visible, axis)

    @property
    def reported_probability(self) -> NDArray[np.float64] | None:
        """What environments report as info["prob"], by outcome."""
        return None

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.visible_states)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.model.actions)

    @cached_property
    def P(self) -> dict[int, dict[int, list[Outcome]]]:
        """The transition table in Gymnasium's form. An illegal action shows what environments do with it."""
        model = self.model
        columns = [array.tolist() for array in (model.probability, model.successor, model.reward, model.terminal)]
        return {
            state: {
                action: [outcome for outcome in zip(*entry, strict=True) if outcome[0] > 0]
                for action, entry in enumerate(zip(*row, strict=True))
            }
            for state, row in enumerate(zip(*columns, strict=True))
        }

    @cached_property
    def action_mask(self) -> NDArray[np.int8] | None:
        """What environments report as info["action_mask"], by state."""
        return None if self.model.legal.all() else self.model.legal.astype(np.int8)

    def observations(self) -> Observations:
        states, visible = self.model.states, self.visible_states
        return super().observations() if visible == states else by_state(np.arange(states) % visible)

    def info(self) -> dict[str, Output]:
        return {} if self.action_mask is None else {"action_mask": by_state(self.action_mask)}

    def state_of(self, place: Any, role: str = "state") -> int:
        """The index of a state given as users name it: by label if there are labels, else by index."""
        if self.labels is None:
            return whole_number(f"the {role}", place, 0, self.model.states - 1)
        return look_up(self._number, place, f"the {role} is")

    def start_state(self, place: Any) -> int:
        """The index of a state in which an episode may be told to start."""
        return self.state_of(place, "start")

    def lists_places(self, given: Any) -> bool:
        """Whether this is a list of places, and not one place."""
        return isinstance(given, list | np.ndarray)

    @property
    def view(self) -> Hashable:
        """What worlds must have in common, beside their size, for one batch to show their states alike."""
        return None

    @property
    def has_map(self) -> bool:
        return labelled_pairs(self) is not None

    def painter(self) -> Painter:
        from gridrl.worlds.finite.drawn import pictures

        return pictures.painter(self)

    def value_map(self, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
        from gridrl.worlds.finite.drawn import pictures

        return pictures.labelled_value_map(self, values, actions)

    def place_of(self, state: int) -> Any:
        return int(state) if self.labels is None else self.labels[state]

    @cached_property
    def _number(self) -> dict[Hashable, int]:
        return numbering(self.labels or [])
