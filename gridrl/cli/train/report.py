"""What the train command says about a result or a sweep: one set of facts, as JSON or as text."""

from typing import Any

import numpy as np

from gridrl.cli.console import say
from gridrl.envs.registry import spec_of, world_named
from gridrl.sweeps.result import SweepResult
from gridrl.training.estimate import Estimate
from gridrl.training.results.figures import by_gain, optimum_of, predicts
from gridrl.training.results.regret import why_no_regret
from gridrl.training.results.result import Result
from gridrl.training.results.scored import EVALUATION_EPISODES, scores_of
from gridrl.worlds.catalogue import ENTRIES
from gridrl.worlds.world import World


def facts_of(result: Result) -> dict[str, Any]:
    world, scores = result.world, scores_of(result, EVALUATION_EPISODES)
    mean, margin = Estimate.of(scores.returns)
    facts = _shared_facts(result) | {
        "method": result.label,
        "agent": repr(result.agent),
        "steps": result.steps,
        "episodes": result.episodes,
        "cut_episodes": result.cut_episodes,
        "returns": scores.returns,
        "mean_return": mean,
        "margin": margin,
        "looping_runs": int(scores.loops.sum()),
        "exact": world.finite,
        "by_gain": False,
        "policy": result.agent.stands_for if isinstance(result.agent.stands_for, str) else "target",
        **dict.fromkeys(("optimum", "gap", "optimal_runs", "reason", "prediction_error", "regret")),
    }
    if world.finite:
        optimal = result.optimal_runs
        facts |= {"optimal_runs": int(optimal.sum()), "reason": result.verdict(int(optimal.argmin())).reason}
    if world.finite and len(result.worlds) == 1:
        facts |= {"optimum": optimum_of(world), "gap": Estimate.of(scores.gaps).mean}
    if predicts(result.setup):
        facts["prediction_error"] = result.estimate("error").mean
    if by_gain(world):
        facts |= {"by_gain": True, "looping_runs": 0}
        facts["regret"] = None if why_no_regret(result.setup) else result.estimate("regret").mean
    return facts


def facts_of_sweep(result: SweepResult) -> dict[str, Any]:
    best = result.best.label if result else None
    return _shared_facts(result) | {"optimum": result.optimum, "best": best, "settings": list(result.rows("settings"))}


def tell(facts: dict[str, Any]) -> None:
    runs, optimum, threshold = facts["runs"], facts["optimum"], facts["threshold"]
    how = "exact" if facts["exact"] else f"over {EVALUATION_EPISODES} episodes"
    how += f", discounted by {facts['gamma']:.6g}" * (facts["gamma"] < 1)
    how += f"; mean of {runs:,} runs, 95% interval" * (runs > 1)
    work = f"{facts['updates']:,} updates, {facts['episodes'].sum():,} episodes, {facts['seconds']:.1f} s"
    say(f"{facts['method']} on {facts['world']}, {runs:,} run{'s' * (runs > 1)}, seed {facts['seed']}", "bold")
    _line("agent", facts["agent"])
    _line("training", work)
    if cut := facts["cut_episodes"].sum():
        _line("cut episodes", f"{cut:,} might never have ended, and the world has no time limit", False)
    if facts["prediction_error"] is not None:
        _line("prediction", f"RMS error {facts['prediction_error']:.3g} from the policy's exact values")
        return
    greedy = facts["policy"] == "greedy"
    how = (
        "reward a step in the long run, " * facts["by_gain"]
        + how
        + f"; of the {facts['policy']}'s policy" * (not greedy)
    )
    _line("greedy " * greedy + ("gain" if facts["by_gain"] else "return"), f"{Estimate.of(facts['returns'])} ({how})")
    if looping := facts["looping_runs"]:
        _line("loops", _share(looping, runs, "the policy may never end the episode"), False)
    if optimum is not None:
        # A verdict compares with other tables, and none of those knows the time.
        timed = facts["optimal_runs"] == runs and facts["gap"] > 0 and facts["max_episode_steps"]
        whose = ", to a policy that may know the time left" if timed else ""
        _line("optimum", f"{Estimate(optimum, np.nan)} (gap {Estimate(facts['gap'], np.nan)}{whose})")
    if facts["regret"] is not None:
        _line("regret", f"{Estimate(facts['regret'], np.nan)} while learning")
    if threshold is not None and (optimum is None or threshold <= optimum):  # Taxi's is out of any policy's reach
        reached = int((facts["returns"] >= threshold).sum())
        _line("threshold", f"{threshold:g}, {_share(reached, runs, 'reached')}", reached == runs)
    if facts["optimal_runs"] is not None:
        reason = f": {facts['reason']}" if facts["reason"] else ""
        _line("verdict", _share(facts["optimal_runs"], runs, "optimal") + reason, facts["optimal_runs"] == runs)


def _shared_facts(result: Result | SweepResult) -> dict[str, Any]:
    own = {name: getattr(result, name) for name in ("seed", "runs", "updates", "seconds")}
    own |= {"gamma": result.world.gamma, "max_episode_steps": result.world.max_episode_steps}
    return {"world": result.world.name, **own, "threshold": _threshold(result.world)}


def _threshold(world: World) -> float | None:
    """Gymnasium's, which holds only for the environment as it is registered."""
    for name, entry in ENTRIES.items():
        if entry.ported and entry.world == type(world).__name__ and world_named(name).arguments == world.arguments:
            return spec_of(name).reward_threshold
    return None


def _share(count: int, runs: int, word: str) -> str:
    return f"{word} in {count:,} of {runs:,} runs" if runs > 1 else word if count else f"not {word}"


def _line(name: str, text: str, good: bool | None = None) -> None:
    say(f"{name:<15}{text}", {None: "", True: "green", False: "yellow"}[good])
