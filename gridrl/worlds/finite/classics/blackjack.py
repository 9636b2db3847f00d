"""Gymnasium's Blackjack-v1 (Sutton and Barto, example 5.1). Gymnasium has no table for it, so this works one out."""

import itertools
from collections import defaultdict
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.checks import one_of
from gridrl.drawing.painter import Painter
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.worlds.finite.model import Model, Outcome
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.observers import Observations, by_state
from gridrl.worlds.port_painter import PortPainter

Hand = tuple[int, int]  # its sum, and 1 if an ace in it counts as 11

_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # an endless deck; 1 is the ace
_SHAPE = (32, 11, 2)
_SEEN = list(itertools.product(*map(range, _SHAPE)))
_NATURAL: Hand = (21, 1)  # if it has only two cards


class Blackjack(FiniteWorld):
    """Blackjack-v1: draw cards to beat the dealer's sum without passing 21. The dealer draws to 17 or more.

    Actions: 0 stick, 1 hit. Observation: the player's sum, the dealer's face-up card (1 is the ace), and 1 if the
    player has an ace that counts as 11. Rewards: 1 for a win, 0 for a draw and -1 for a loss.

    A *natural*, 21 from the first two cards, looks like any other 21 with an ace. So the model has 1,408 states, of
    which the upper 704 are naturals. `state_of((sum, card, ace))` gives an observation's state.

    Args:
        natural: without `sab`, a win with a natural pays 1.5.
        sab: the book's rule, that a natural wins unless the dealer has one too. As in Blackjack-v1, it is on.

    Examples:
        >>> world = gridrl.Blackjack()
        >>> to_twenty = [int(world.place_of(state)[0] < 20) for state in range(704)]
        >>> print(gridrl.evaluate(world, to_twenty).values[world.state_of((13, 2, 1))].round(5))
        -0.2772
    """

    gymnasium_id = "Blackjack-v1"
    render_modes: Any = ("human", "rgb_array")
    has_map = True

    def __init__(self, natural: bool = False, sab: bool = True) -> None:
        rules = {"natural": one_of("natural", natural, (False, True)), "sab": one_of("sab", sab, (False, True))}
        super().__init__(_model(**rules), labels=[*_SEEN, *((*seen, "natural") for seen in _SEEN)])
        self.arguments = rules

    @property
    def visible_states(self) -> int:
        return len(_SEEN)

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Tuple(map(spaces.Discrete, _SHAPE))

    def observations(self) -> Observations:
        return tuple(by_state(np.array(part, np.int64)) for part in zip(*_SEEN * 2, strict=True))

    def painter(self) -> Painter:
        return PortPainter(gym.make(self.gymnasium_id).unwrapped, _pose)

    def value_map(self, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
        hard = np.arange(len(_SEEN)).reshape(_SHAPE)[4:22, 1:, 0]
        x, y = np.arange(0.5, 11), np.arange(3.5, 22)
        names = "dealer's card", "player's sum, with no ace as 11"
        return ValueMap(values[hard], actions[hard], None, hard < 0, x, y, axis_names=names)


def _pose(original: Any, state: Any, last_action: float | None) -> None:
    """A state has no suits or court cards, and only the hand's sum is drawn."""
    total, shown, ace = _SEEN[int(state) % len(_SEEN)]
    original.player, original.dealer = [1, total - 11] if ace else [total], [shown]
    original.dealer_top_card_suit, original.dealer_top_card_value_str = "S", {1: "A", 10: "K"}.get(shown, str(shown))


@cache
def _model(natural: bool, sab: bool) -> Model:
    def stick(state: int, total: int, shown: int) -> list[Outcome]:
        chances: dict[float, float] = defaultdict(float)
        for hidden, first in _CARDS.items():
            dealt = _add(_add((0, 0), shown), hidden)
            for score, then in _dealer_scores(dealt).items():
                reward = float(np.sign(total - score))
                if state >= len(_SEEN) and sab:
                    reward = float(dealt != _NATURAL)
                elif state >= len(_SEEN) and natural:
                    reward *= 1.5
                chances[reward] += first * then
        return [(chance, state, reward, True) for reward, chance in chances.items()]

    def hit(hand: Hand, shown: int) -> list[Outcome]:
        hands = [(chance, _add(hand, card)) for card, chance in _CARDS.items()]
        return [(chance, _state(new, shown), -float(new[0] > 21), new[0] > 21) for chance, new in hands]

    start = np.zeros(2 * len(_SEEN))
    for shown, first, second in itertools.product(_CARDS, repeat=3):
        hand = _add(_add((0, 0), first), second)
        start[_state(hand, shown) + len(_SEEN) * (hand == _NATURAL)] += _CARDS[shown] * _CARDS[first] * _CARDS[second]
    table: list[list[list[Outcome]]] = [[[], []] for _ in start]
    for state, (total, shown, ace) in enumerate(_SEEN * 2):
        if start[state] or (state < len(_SEEN) and shown and (12 if ace else 4) <= total <= 21):
            table[state] = [stick(state, total, shown), hit((total, ace), shown)]
    return Model.from_outcomes(table, start)


def _state(hand: Hand, shown: int) -> int:
    return (hand[0] * _SHAPE[1] + shown) * _SHAPE[2] + hand[1]


def _add(hand: Hand, card: int) -> Hand:
    lowest = hand[0] - 10 * hand[1] + card
    return (lowest + 10, 1) if (hand[1] or card == 1) and lowest <= 11 else (lowest, 0)


@cache
def _dealer_scores(hand: Hand) -> dict[int, float]:
    """The chance of each sum that the dealer ends on. Passing 21 scores 0."""
    if hand[0] >= 17:
        return {hand[0] if hand[0] <= 21 else 0: 1.0}
    scores: dict[int, float] = defaultdict(float)
    for card, chance in _CARDS.items():
        for score, then in _dealer_scores(_add(hand, card)).items():
            scores[score] += chance * then
    return scores
