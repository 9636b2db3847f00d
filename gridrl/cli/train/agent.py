"""From the train command's words to an agent, a sweep's grid, and bins or tiles."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gridrl.agents import rules as methods
from gridrl.agents.agent import Agent
from gridrl.agents.encoders.discretiser import Discretiser
from gridrl.agents.encoders.tiles import TileCoder
from gridrl.agents.explorers import UCB, EpsilonGreedy, Follow, LeastTried, Noise, Softmax
from gridrl.agents.schedules import Linear, VisitCount
from gridrl.checks import one_of
from gridrl.errors import GridrlError
from gridrl.training.results.result import Result
from gridrl.training.setup.defaults import agent_for, defaults_for
from gridrl.training.setup.setup import fit_bins
from gridrl.worlds.world import World

RULES: dict[str, type[Agent]] = {
    "q-learning": methods.QLearning,
    "sarsa": methods.Sarsa,
    "expected-sarsa": methods.ExpectedSarsa,
    "double-q": methods.DoubleQLearning,
    "monte-carlo": methods.MonteCarlo,
    "dyna-q": methods.DynaQ,
    "prioritised-sweeping": methods.PrioritisedSweeping,
    "certainty-equivalence": methods.CertaintyEquivalence,
    "differential-q": methods.DifferentialQLearning,
    "retrace": methods.Retrace,
    "reinforce": methods.Reinforce,
    "actor-critic": methods.ActorCritic,
    "posterior-sampling": methods.PosteriorSampling,
}
EXPLORERS = {
    "epsilon-greedy": EpsilonGreedy,
    "softmax": Softmax,
    "ucb": UCB,
    "noise": Noise,
    "least-tried": LeastTried,
}
_AMOUNTS = {kind().parameter: name for name, kind in EXPLORERS.items() if kind().parameter}
_OWN = {
    name: [word for word, rule in RULES.items() if name in rule().settings()]
    for rule in RULES.values()
    for name in rule().settings()
}
_WORDS: dict[str, dict[str, Any]] = {
    "rule": RULES,
    "traces": {"replacing": "replacing", "accumulating": "accumulating"},
    **{name: {"yes": True, "no": False} for name in ("first_visit", "weighted", "baseline", "within_limit")},
    "exploring_starts": {"yes": True, "no": False, "in-turn": "in_turn"},
}
SETTINGS = ("rule", "explore", "alpha", "gamma", "initial", "exploring_starts", *_OWN, "amount", *_AMOUNTS)


class AgentReader:
    """Whatever isn't given is the world's default agent's. A decay lasts for the whole budget."""

    def __init__(
        self,
        world: World,
        steps: int | None,
        episodes: int | None,
        device: str = "cpu",
        bins: Discretiser | None = None,
    ) -> None:
        binned = fit_bins(world, bins) is not None
        self._world, self._choose = world, partial(agent_for, world, device, episodes is not None, binned)
        self._q_learning = (usual := defaults_for(world)).agent
        self._length = {"episodes": episodes} if episodes is not None else {"steps": steps or usual.steps}

    def read(self, options: dict[str, str | None], sweeps: list[str]) -> tuple[Agent, dict[str, list[Any]]]:
        given = {name: text for name, text in options.items() if text is not None}
        swept = _split(sweeps)
        if twice := given.keys() & swept.keys():
            raise GridrlError(f"give either --{_flag(min(twice))} or --sweep {_flag(min(twice))}=..., not both")
        amounts = [name for name in (*given, *swept) if name in _AMOUNTS or name == "amount"]
        if "follow" in given and (others := [*amounts, *({"explore"} & {*given, *swept})]):
            raise GridrlError(f"--follow says how to act, so leave out {others[0]}")
        if len(amounts) > 1:
            raise GridrlError(f"{' and '.join(amounts)} both set how much to explore; give one")
        if amounts and amounts[0] in _AMOUNTS and "explore" not in swept:
            given.setdefault("explore", _AMOUNTS[amounts[0]])
        changes = {name: self._value(name, text) for name, text in given.items()}
        grid = {name: [self._value(name, text) for text in texts] for name, texts in swept.items()}
        if "follow" in changes:
            changes["explore"] = changes.pop("follow")
        if "amount" in amounts:
            if "explore" in grid:
                raise GridrlError("each explorer measures its amount differently, so sweep one explorer at a time")
            if (parameter := changes.setdefault("explore", self._q_learning.explore).parameter) is None:
                raise GridrlError(f"{changes['explore']!r} has no amount to set")
            changes, grid = (
                {parameter if name == "amount" else name: value for name, value in each.items()}
                for each in (changes, grid)
            )
        return self._agent(changes, grid), grid

    def _agent(self, changes: dict[str, Any], grid: dict[str, list[Any]]) -> Agent:
        named, rule = [*changes, *grid], changes.pop("rule", None)
        # The method alone, with the other settings named and not yet set, so that a wrong one gets a flag's error.
        explore = {name: changes[name] for name in changes.keys() & {"explore"}}
        rules = grid.get("rule") or [rule or type(self._choose(settings=explore, swept=dict.fromkeys(named, ())))]
        for name in named:
            if name in _OWN and any(name not in each().settings() for each in rules):
                raise GridrlError(f"{_flag(name)} is a setting of --rule {' or '.join(_OWN[name])}")
        if "traces" in named and "lam" not in named and not all(each().settings()["lam"] for each in rules):
            raise GridrlError("there are no traces without --lam")
        if "weighted" in named and "target" not in named:
            raise GridrlError("there is nothing to weight without --target")
        return self._choose(rule=rule, settings=changes, swept=grid)

    def _value(self, name: str, text: str) -> Any:
        if name in _WORDS:
            return _WORDS[name][one_of(f"the {name.replace('_', ' ')}", text.lower(), _WORDS[name])]
        if name == "explore":
            kind = EXPLORERS[one_of("the explorer", text.lower(), EXPLORERS)]
            return self._q_learning.explore if isinstance(self._q_learning.explore, kind) else kind()
        if name == "follow":
            return Follow(self._policy(name, text))
        if name == "target":
            return "greedy" if text.lower() == "greedy" else self._policy(name, text)
        if name == "initial" and is_file_name(text):
            return _contents(Path(text))
        if name == "alpha" and text.lower() == "mean":
            return VisitCount(power=1)
        may_decay = name in ("alpha", "amount", *_AMOUNTS)
        try:
            numbers = [float(part) for part in text.split(":", 1 if may_decay else 0)]
        except ValueError:
            other = " or START:END" if may_decay else ", or an .npz or .npy file" * (name == "initial")
            raise GridrlError(f"{name} must be a number{other}, not {text!r}") from None
        if len(numbers) == 1:
            return numbers[0]
        if None in self._length.values():
            raise GridrlError(f"{name} {text} decays over the budget, so give --steps or --episodes")
        return Linear(*numbers, **self._length)

    def _policy(self, flag: str, text: str) -> Any:
        if is_file_name(text):
            saved = _contents(Path(text))
            return saved.policy() if isinstance(saved, Result) else saved
        if text.lower() != "random" or not self._world.finite:
            takes = "'greedy', " * (flag == "target") + "an .npz or .npy file, or in a finite world 'random'"
            raise GridrlError(f"--{flag} takes {takes}, not {text!r}")
        legal = self._world.model.legal  # type: ignore[attr-defined]
        return legal / legal.sum(axis=1, keepdims=True)


def discretiser_from(bins: str | None, tiles: str | None, tilings: int | None) -> Discretiser | None:
    if bins is None:
        tiling = {"tiles": None if tiles is None else _counts("tiles", tiles), "tilings": tilings}
        given: dict[str, Any] = {name: value for name, value in tiling.items() if value is not None}
        return TileCoder(**given) if given else None
    if tiles is not None or tilings is not None:
        raise GridrlError("give either --bins or --tiles and --tilings, not both")
    return Discretiser(_counts("bins", bins))


def is_file_name(text: str) -> bool:
    return Path(text).suffix.lower() in (".npz", ".npy")


def _counts(name: str, text: str) -> Any:
    try:
        counts = [int(each) for each in text.split(",")]
    except ValueError:
        raise GridrlError(
            f"--{name} takes a whole number, or one for each dimension such as 8,8, not {text!r}"
        ) from None
    return counts if len(counts) > 1 else counts[0]


def _contents(path: Path) -> Any:
    if path.suffix.lower() == ".npz":
        from gridrl.loading import load  # which imports routing and fleets

        if not isinstance(saved := load(path), Result):
            raise GridrlError(f"{path} holds routes to several goals, not the result of training")
        return saved
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise GridrlError(f"{path} is not a whole NumPy array of numbers: {error}") from None


def _flag(name: str) -> str:
    return name.replace("_", "-")


def _split(sweeps: list[str]) -> dict[str, list[str]]:
    swept = {}
    for text in sweeps:
        flag, _, values = (part.strip() for part in text.partition("="))
        if not values:
            raise GridrlError(f"--sweep takes NAME=VALUE,VALUE, such as alpha=0.1,0.5, not {text!r}")
        name = one_of("--sweep's name", _flag(flag), [*map(_flag, SETTINGS)]).replace("-", "_")
        if name in swept:
            raise GridrlError(f"--sweep names {flag} twice; list all of its values at once")
        swept[name] = [value.strip() for value in values.split(",")]
    return swept
