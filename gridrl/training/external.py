"""Training on any Gymnasium environment: Python steps it, and the kernels' own rules do the learning."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from gridrl.agents.tables.values import ILLEGAL
from gridrl.engine.cpu.training import WIDTH, kernel_for
from gridrl.engine.learners import Learners
from gridrl.engine.learning import programs
from gridrl.engine.learning.programs import program_for
from gridrl.engine.records import NEVER
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.training.setup.setup import Setup
from gridrl.worlds.outside import OutsideWorld

_SECONDS_BETWEEN_REPORTS = 0.1
_NEVER_HALT = np.zeros(1, np.int64)


def describe(env: gym.Env[Any, Any] | VectorEnv[Any, Any, Any], num_envs: int, device: str) -> tuple[OutsideWorld, int]:
    """The environment as a world, and how many of it there are."""
    count = env.num_envs if isinstance(env, VectorEnv) else 1
    if num_envs not in (1, count):
        raise GridrlError(f"num_envs={num_envs}, but the environment given is {count}; make a vector environment")
    if device != "cpu":
        raise GridrlError("a Gymnasium environment steps in Python, so it trains on the CPU only; give a gridrl world")
    label = env.spec.id if env.spec else type(env.unwrapped).__name__
    if isinstance(env, VectorEnv):
        world = OutsideWorld(label, env.single_observation_space, env.single_action_space)
    else:
        world = OutsideWorld(label, env.observation_space, env.action_space)
    if env.spec:  # `make_vec` notes a limit that it was given among the arguments, where -1 is none
        limit = env.spec.kwargs.get("max_episode_steps") or env.spec.max_episode_steps
        world.max_episode_steps = None if limit == -1 else limit
    return world, count


class _Borrowed(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a vector environment from closing the caller's environment, or changing its metadata."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.metadata = dict(env.metadata)

    def close(self) -> None:
        pass


class External:
    """A back end. Runs take turns with the one environment, each from a seed of its own."""

    def __init__(
        self, env: gym.Env[Any, Any] | VectorEnv[Any, Any, Any], setup: Setup, learners: Learners, debug: bool
    ) -> None:
        self._envs: VectorEnv[Any, Any, Any] = (
            env
            if isinstance(env, VectorEnv)
            else SyncVectorEnv([lambda: _Borrowed(env)], autoreset_mode=AutoresetMode.DISABLED)
        )
        self._mode = AutoresetMode(self._envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._encoding, self._learners = setup.encoding(setup.worlds[0]), learners
        self._relay, self._debug = SimpleNamespace(**learners.task.source.data), debug
        # A mask may forbid an action that was already taken in its state, and that a rule has yet to learn from.
        self._taken = np.zeros(learners.values[:, :, 0].shape, bool)
        self._withdrawn: list[set[tuple[int, int]]] = [set() for _ in range(len(learners))]
        self._to_forget: set[tuple[int, int]] = set()
        self._agent = setup.agents[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def advance(self, steps: Counts, episodes: Counts, report: Callable[[], object]) -> None:
        for run in range(len(self._learners)):
            self._train(run, np.where(np.arange(len(steps)) == run, steps, 0), episodes, report)

    def _train(self, run: int, steps: Counts, episodes: Counts, report: Callable[[], object]) -> None:
        learners, envs, relay, count = self._learners, self._envs, self._relay, self._learners.num_envs
        self._own = {name: column[run * count : (run + 1) * count] for name, column in learners.envs.items()}
        self._run, self._table, made, stops = run, learners.values[run], learners.runs["steps"], learners.runs["stop"]
        self._begin(np.ones(count, bool), *envs.reset(seed=int(self._own["stream.1"][0] >> 2)))
        restarting, reported = np.zeros(count, bool), time.monotonic()
        self._enforce_masks(~restarting)
        while len(numbers := learners.aim(steps, episodes, NEVER // 2)):
            choose, learn = (
                kernel_for(program_for(half, learners, WIDTH, True, numbers=numbers, halt=_NEVER_HALT), self._debug)
                for half in (programs.relayed_choosing, programs.relayed_learning)
            )
            # A round can't be left half done, so aim again before a stride's end would cut one.
            pause = stops[run] - count if stops[run] < steps[run] else NEVER
            while made[run] < stops[run]:
                choose(0, 1, NEVER)
                observations, rewards, terminated, truncated, info = envs.step(
                    self._encoding.actions_of(self._own["action"])
                )
                relay.reward[:], relay.terminated[:] = rewards, terminated
                if self._encoding.binning is None:
                    self._taken[run, self._own["state"][~restarting], self._own["action"][~restarting]] = True
                ended = np.logical_or(terminated, truncated)
                relay.next_state[:] = self._states_reached(observations, info, ended, relay.terminated | restarting)
                if not np.isfinite(relay.reward).all():
                    raise GridrlError("the environment gave a reward that is NaN or infinite")
                relay.stepped[:], relay.time_limit[:] = ~restarting, np.where(truncated, 0, NEVER)
                learn(0, 1, NEVER)
                if self._mode == AutoresetMode.NEXT_STEP:
                    ended, restarting = restarting, ended
                    self._own["ended"][restarting] = self._own["undecided"][restarting] = False  # any action will do
                elif self._mode == AutoresetMode.DISABLED and ended.any():
                    observations, info = envs.reset(options={"reset_mask": ended})
                if ended.any():
                    self._begin(ended, observations, info)
                self._enforce_masks(~restarting)
                if time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                    report()
                    reported = time.monotonic()
                if made[run] > pause:
                    break

    def _begin(self, envs: NDArray[np.bool_], observations: Any, info: dict[str, Any]) -> None:
        states = self._encoding.states_of(observations)
        self._apply_masks(states, info, envs)
        self._own["state"][envs] = states[envs]
        self._own["ended"][envs] = self._own["undecided"][envs] = True

    def _states_reached(
        self, observations: Any, info: dict[str, Any], ended: NDArray[np.bool_], no_future: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        states = self._encoding.states_of(observations)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            states[ended] = [self._encoding.states_of(final) for final in info["final_obs"][ended]]
            self._apply_masks(states, info["final_info"], ended & ~no_future)
            self._apply_masks(states, info, ~ended)
        else:
            self._apply_masks(states, info, ~no_future)
        return states

    def _apply_masks(self, states: NDArray[np.intp], info: dict[str, Any], envs: NDArray[np.bool_]) -> None:
        """Rule out, for good, what `info["action_mask"]` forbids in a discrete state."""
        if "action_mask" not in info or self._encoding.binning is not None:
            return
        given, actions = envs & info.get("_action_mask", True), self._table.shape[-1]
        masks = [np.asarray(mask) for mask in info["action_mask"][given]]  # lists arrive as objects
        for mask in masks:
            if mask.shape != (actions,):
                raise GridrlError(f'info["action_mask"] has shape {mask.shape}, and there are {actions} actions')
        env, action = np.nonzero(np.reshape(masks, (-1, actions)) == 0)
        state = states[given][env]
        late = self._taken[self._run, state, action]
        self._to_forget.update(zip(state[late].tolist(), action[late].tolist(), strict=True))
        self._rule_out(state[~late], action[~late])

    def _enforce_masks(self, acting: NDArray[np.bool_]) -> None:
        """Rule out the withdrawn actions, which learning may have given a value again, and free whoever chose one."""
        withdrawn = self._withdrawn[self._run]
        for entry in sorted(self._to_forget - withdrawn):
            self._agent.forget(self._rules_memory(), *entry)
            withdrawn.add(entry)
        self._to_forget.clear()
        if withdrawn:
            self._rule_out(*np.transpose(list(withdrawn)))
            self._own["undecided"] |= acting & (self._table[self._own["state"], 0, self._own["action"]] == ILLEGAL)

    def _rules_memory(self) -> dict[str, NDArray[Any]]:
        arrays = self._learners.memory.changing().items()
        return {key.removeprefix("rule."): each[self._run] for key, each in arrays if key.startswith("rule.")}

    def _rule_out(self, states: NDArray[np.intp], actions: NDArray[np.intp]) -> None:
        self._table[states, :, actions] = ILLEGAL
        if (self._table[states, 0] == ILLEGAL).all(axis=1).any():
            raise GridrlError("the action masks leave a state that is not terminal with no legal action")
