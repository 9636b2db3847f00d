"""Reading the functions, tables, states and starts that users give for a finite world."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gridrl.checks import real_number, whole_number
from gridrl.errors import GridrlError
from gridrl.worlds.finite.model import Model, Outcome


def model_of_function(labels: list[Any], moves: list[Any], step: Callable[[Any, Any], Any], start: Any) -> Model:
    number = numbering(labels)

    def outcomes(state: Hashable, action: Any) -> list[Outcome]:
        result = step(state, action)
        given: Any = [(1.0, *result)] if _is_certain(result) else result or []
        where = f"step({state!r}, {action!r})"
        if not isinstance(given, Sequence) or not all(_has_length(outcome, 4) for outcome in given):
            raise GridrlError(
                f"{where} returned {result!r}; expected (next_state, reward, terminal), "
                "a list of (probability, next_state, reward, terminal), or None"
            )
        return [(p, look_up(number, after, f"{where} leads to"), r, end) for p, after, r, end in given]

    table = [[outcomes(state, action) for action in moves] for state in labels]
    model = Model.from_outcomes(table, start_distribution(start, number), labels.__getitem__)
    for state, row in zip(labels, table, strict=True):
        for action, first in zip(moves, row, strict=True):
            if (second := outcomes(state, action)) != first and Counter(second) != Counter(first):
                raise GridrlError(
                    f"step({state!r}, {action!r}) answered differently when asked twice; where there is chance, "
                    "return every outcome, as a list of (probability, next_state, reward, terminal)"
                )
    return model


def rows_of(P: Any) -> list[list[Sequence[Outcome]]]:
    """A `P` of mappings or lists as nested lists. An action that a state doesn't list is illegal there."""
    if isinstance(P, Mapping) and set(P) != set(range(len(P))):
        raise GridrlError(f"the states of P must be numbered 0 to {len(P) - 1}")
    rows = []
    for state in range(len(P)):
        row = P[state] if isinstance(P[state], Mapping) else dict(enumerate(P[state]))
        last = max((whole_number("an action in P", action, 0, 2**16) for action in row), default=-1)
        rows.append([row.get(action, []) for action in range(last + 1)])
    return rows


def numbering(labels: Iterable[Hashable]) -> dict[Hashable, int]:
    number: dict[Hashable, int] = {}
    for position, label in enumerate(labels):
        if not isinstance(label, Hashable):
            raise GridrlError(f"states must be hashable, such as tuples, and {label!r} is not")
        if number.setdefault(label, position) != position:
            raise GridrlError(f"the state {label!r} is listed twice")
    return number


def look_up(number: Mapping[Hashable, int], label: Any, context: str) -> int:
    try:
        return number[label]
    except (KeyError, TypeError):
        raise GridrlError(f"{context} {label!r}, which is not one of the states") from None


def start_distribution(start: Any, number: Mapping[Hashable, int]) -> NDArray[np.float64]:
    if isinstance(start, list | np.ndarray) and _are_floats(start) and not _are_floats(list(number)):
        if len(start) != len(number):
            raise GridrlError(f"there are {len(start)} start probabilities for {len(number)} states")
        pairs = list(zip(number, start, strict=True))
    elif isinstance(start, list | set | range | np.ndarray):
        if len({look_up(number, label, "the start is") for label in start}) < len(start):
            raise GridrlError("the list of starts repeats a state; give probabilities as floats, or as a mapping")
        pairs = [(label, 1 / len(start)) for label in start]
    else:
        pairs = list(start.items()) if isinstance(start, Mapping) else [(start, 1.0)]
    chances = np.zeros(len(number))
    for label, chance in pairs:
        chances[look_up(number, label, "the start is")] += real_number("a start probability", chance, 0, 1)
    return chances


def terminal_mask(terminal: Any, number: Mapping[Hashable, int]) -> NDArray[np.bool_]:
    """From a list of states, one state, or a boolean for each state."""
    one = not isinstance(terminal, Iterable) or (isinstance(terminal, str | tuple) and terminal in number)
    given, mask = [terminal] if one else list(terminal), np.zeros(len(number), bool)
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        if len(given) != len(number):
            raise GridrlError(f"there are {len(given)} terminal flags for {len(number)} states")
        return np.array(given)
    mask[[look_up(number, label, "a terminal state is") for label in given]] = True
    return mask


def _are_floats(values: Any) -> bool:
    return any(isinstance(value, float | np.floating) for value in values)


def listed(name: str, things: Any) -> list[Any]:
    return list(things) if isinstance(things, Iterable) else list(range(whole_number(name, things)))


def _has_length(thing: Any, length: int) -> bool:
    return isinstance(thing, Sequence) and len(thing) == length


def _is_certain(result: Any) -> bool:
    return _has_length(result, 3) and not isinstance(result[1], Sequence)


def table_in(env: gym.Env[Any, Any], start: Any) -> tuple[Any, Any]:
    """An environment's `P`, and `start`, which is by default its own."""
    if not env.has_wrapper_attr("P"):
        raise GridrlError(f"{env.unwrapped} has no transition table P; gridrl.train takes it as it is")
    if getattr(env.unwrapped, "fickle_passenger", False):
        raise GridrlError("P leaves out the fickle passenger; use gridrl.Taxi(fickle_passenger=True)")
    if start is None and not env.has_wrapper_attr("initial_state_distrib"):
        raise GridrlError(f"{env.unwrapped} has no initial_state_distrib, so give start=")
    start = dict(enumerate(env.get_wrapper_attr("initial_state_distrib"))) if start is None else start
    return env.get_wrapper_attr("P"), start
