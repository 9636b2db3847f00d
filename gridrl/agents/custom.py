"""Users' own rules and explorers."""

import copy
import dataclasses
import inspect
import keyword
import numbers
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

from gridrl.agents.agent import Agent
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import NEEDS, Array, Memory, Part, Sizes
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Schedule
from gridrl.checks import one_of, real_number, whole_number
from gridrl.compile.stages.program import Code
from gridrl.compile.users.blame import located
from gridrl.compile.users.reading import ANY, fields_read
from gridrl.compile.users.snapshot import ByValue, Snapshot, checked_function, snapshot_of
from gridrl.compile.users.twins import Twin
from gridrl.errors import GridrlError

Given = TypeVar("Given", Agent, Explorer)

_KINDS = WeakValueDictionary[str, Any]()  # the classes made here, by a token that goes with them to other processes


def rule(function: Any = None, /, *, memory: Mapping[str, Memory] | None = None, **settings: Any) -> Any:
    """Turn a function of `(q, step, settings, memory)` into a kind of agent. It is called after every step.

    The function is ordinary Python that Numba compiles. It reads and sets `q[state, action]`, and may ask for
    `q.best(state)`. `step` has `state`, `action`, `reward`, `next_state`, `terminated`, `truncated`, `time`,
    `next_action`, `expected_value`, `random` and `probability`, in that order if it is unpacked.

    Args:
        function: given by the decorator, which may be used with or without brackets.
        memory: arrays for the rule to keep, by name.
        settings: the rule's own, with their defaults. It also has `alpha` and `gamma`. `policy="explorer"` is not a
            setting: it says that the agent is scored by what its explorer does, and not by its greedy policy.

    Examples:
        >>> @gridrl.rule(beta=0.1)
        ... def Hysteretic(q, step, settings, memory):
        ...     future = 0.0 if step.terminated else q.best(step.next_state)
        ...     error = step.reward + settings.gamma * future - q[step.state, step.action]
        ...     q[step.state, step.action] += (settings.alpha if error > 0 else settings.beta) * error
        >>> Hysteretic(alpha=0.5, beta=0.05).beta
        0.05
    """
    policy = settings.pop("policy") if isinstance(settings.get("policy"), str) else "greedy"
    arguments = "q", "step", "settings", "memory"
    return _decorate(
        CustomAgent, function, memory, settings, arguments, one_of("policy", policy, ("greedy", "explorer"))
    )


def explorer(function: Any = None, /, *, memory: Mapping[str, Memory] | None = None, **settings: float) -> Any:
    """Turn a function of `(q, state, settings, memory, random)`, which returns an action, into a kind of explorer.

    Args:
        function: given by the decorator, which may be used with or without brackets.
        memory: arrays for the explorer to keep, by name.
        settings: its own, with their defaults. The first may be given a schedule.

    Examples:
        >>> @gridrl.explorer(chance=0.1)
        ... def SometimesUp(q, state, settings, memory, random):
        ...     return 0 if random.uniform() < settings.chance else q.best_action(state, random)
        >>> gridrl.QLearning(explore=SometimesUp(0.2)).explore
        SometimesUp(chance=0.2)
    """
    return _decorate(CustomExplorer, function, memory, settings, ("q", "state", "settings", "memory", "random"))


@dataclass(frozen=True)
class Definition:
    """A user's part. Loaded from a file it has no `function`, and keeps what that `used`, and its `digest`."""

    name: str
    defaults: Mapping[str, float]
    memory: Mapping[str, Memory]
    function: Any = None
    used: Sequence[str] = ()
    digest: str = ""
    policy: str = "greedy"

    def part(self, snapshot: Snapshot | None, reads_step: bool) -> Part:
        """The function as it was in the snapshot, or with none, as it stands now."""
        facts: dict[str, Any] = {"memory": partial(_declared, self.memory), "checked": True, "name": self.name}
        if self.function is None:
            return Part(None, needs=NEEDS & {*self.used}, digest=self.digest or "unknown", **facts)
        snapshot = snapshot or snapshot_of(self.function)
        read = _read_of_step(snapshot) if reads_step else set()
        needs = NEEDS & (snapshot.names if ANY in read else read | (snapshot.names & {"visits"}))
        may_need = NEEDS - {"visits"} if ANY in read else ()
        code, place = Code(Twin(snapshot, 0), digest=snapshot.key), located(snapshot.copies[0])
        return Part(code, needs=needs, may_need=may_need, place=place, digest=snapshot.digest, **facts)


def _declared(memory: Mapping[str, Memory], sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    known = {**settings, "states": sizes.states, "actions": sizes.actions}
    return {
        name: Array(
            tuple(whole_number(f"{each}, a size of memory.{name},", known.get(each, each)) for each in array.shape),  # type: ignore[arg-type]
            array.dtype,
            array.per,
            public=True,
        )
        for name, array in memory.items()
    }


@lru_cache(1)  # a sweep asks for each of its settings
def _read_of_step(snapshot: Snapshot) -> set[str]:
    [function] = snapshot.copies
    return fields_read(function, [*inspect.getfullargspec(function).args, ANY, ANY][1], Step._fields)


def frozen(given: Given) -> Given:
    """A copy of an agent or an explorer that keeps its user's code, and all that this reads, as it stands now."""
    kept: dict[str, Any] = {}
    if isinstance(given, CustomAgent | CustomExplorer) and given.definition.function is not None:
        kept["_snapshot"] = snapshot_of(given.definition.function)
    if isinstance(given, Agent) and isinstance(given.explore, CustomExplorer):
        kept["explore"] = frozen(given.explore)
    if kept:
        vars(given := copy.copy(given)).update(kept)
    return given


def _check_settings(owner: Any, scheduled: str | None) -> None:
    """A whole number stays an int, for `range` and indices, unless its default is a float."""
    for name, default in owner.definition.defaults.items():
        value = getattr(owner, name)
        if not (isinstance(value, bool) or (name == scheduled and isinstance(value, Schedule))):
            number = real_number(name, value)
            whole = isinstance(default, numbers.Integral) and number.is_integer() and abs(number) < 2**53
            object.__setattr__(owner, name, int(number) if whole else number)


class _Pickled:
    """A class that can't be imported travels as its definition, and is itself again in a process that has it."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind = type(self)
        home = sys.modules.get(kind.__module__) if kind.__module__ != "__main__" else None
        if "_recipe" not in vars(kind) or getattr(home, kind.__qualname__, None) is kind:
            return super().__reduce_ex__(protocol)
        return _blank, (vars(kind)["_recipe"],), vars(self)


def _blank(recipe: ByValue) -> Any:
    return object.__new__(_KINDS.get(recipe[-1]) or subclass(*recipe))


class CustomAgent(_Pickled, Agent):
    definition: ClassVar[Definition]

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_settings(self, None)

    @property
    def rule(self) -> Part:
        return self.definition.part(vars(self).get("_snapshot"), reads_step=True)

    @property
    def stands_for(self) -> str:
        return self.definition.policy


class CustomExplorer(_Pickled, Explorer):
    definition: ClassVar[Definition]

    def __post_init__(self) -> None:
        _check_settings(self, self.parameter)

    @property
    def part(self) -> Part:
        return self.definition.part(vars(self).get("_snapshot"), reads_step=False)


def subclass(base: type[CustomAgent] | type[CustomExplorer], definition: Definition, token: str = "") -> Any:
    fields = [
        (name, float, dataclasses.field(default=default, kw_only=base is CustomAgent))
        for name, default in definition.defaults.items()
    ]
    token = token or secrets.token_hex(16)
    namespace = {"definition": definition, "_recipe": ByValue([base, definition, token])}
    _KINDS[token] = kind = dataclasses.make_dataclass(
        definition.name, fields, bases=(base,), namespace=namespace, frozen=True, repr=False
    )
    if definition.function is not None:  # so that pickle finds it where the function was
        kind.__module__, kind.__qualname__ = definition.function.__module__, definition.function.__qualname__
        kind.__doc__ = definition.function.__doc__
    return kind


def _decorate(
    base: Any, function: Any, memory: Any, settings: dict[str, Any], arguments: tuple[str, ...], policy: str = "greedy"
) -> Any:
    memory = {} if memory is None else memory
    if not isinstance(memory, Mapping) or not all(isinstance(each, Memory) for each in memory.values()):
        raise GridrlError(
            f"memory must map names to arrays, such as {{'counts': gridrl.Memory('states')}}, not {memory!r}"
        )
    for name in (*settings, *memory):
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise GridrlError(f"{name!r} can't be the name of a setting or an array")
    for name, default in settings.items():
        if name in (*dir(Agent), *dir(base), "explore", "definition", "states", "actions"):
            raise GridrlError(f"{name} can't be one of your own settings: gridrl already uses that name")
        isinstance(default, bool) or real_number(f"the default of {name}", default)
    for name, array in memory.items():
        if unknown := {each for each in array.shape if isinstance(each, str)} - {"states", "actions", *settings}:
            raise GridrlError(
                f'memory.{name} has the size {min(unknown)!r}, which is not "states", "actions" or a setting'
            )

    def decorate(function: Any) -> Any:
        function = checked_function("a rule" if base is CustomAgent else "an explorer", function, *arguments)
        return subclass(base, Definition(function.__name__, settings, dict(memory), function, policy=policy))

    return decorate if function is None else decorate(function)
