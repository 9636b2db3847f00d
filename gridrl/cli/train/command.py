"""`gridrl train`: train, evaluate, save and plot, for one agent or for a sweep."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gridrl.cli import options
from gridrl.cli.console import progress_bar, say
from gridrl.cli.train.outputs import Files, check_files, finish, finish_sweep
from gridrl.envs.registry import world_named
from gridrl.errors import GridrlError, Interrupted
from gridrl.worlds.catalogue import SHORT_NAMES

if TYPE_CHECKING:
    from gridrl.checks import Progress

Outcome = TypeVar("Outcome")


def _option(panel: str, metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_AGENT, _BUDGET, _FILES, _SWEEP = "Agent (by default the world's own)", "Work", "Files", "Sweeps"
_METHOD, _REAL = "Settings of one rule", "Real-valued observations (by default the world's bins)"
_RULES = (
    "q-learning, sarsa, expected-sarsa, double-q, monte-carlo, dyna-q, prioritised-sweeping, certainty-equivalence, "
    "differential-q, retrace, reinforce, actor-critic or posterior-sampling."
)
_OF_AGENT = (
    *("rule", "explore", "amount", "epsilon", "follow", "alpha", "gamma", "initial", "exploring_starts"),
    *("n", "lam", "traces", "first_visit", "planning", "bonus", "threshold", "batch", "within_limit"),
    *("target", "weighted", "eta", "beta", "baseline", "horizon", "prior", "noise"),
)


def train(
    name: Annotated[str | None, typer.Argument(metavar="WORLD", help=f"{', '.join(SHORT_NAMES)}, or an id.")] = None,
    rule: Annotated[str | None, _option(_AGENT, "NAME", _RULES)] = None,
    explore: Annotated[
        str | None, _option(_AGENT, "NAME", "epsilon-greedy, softmax, ucb, noise or least-tried.")
    ] = None,
    amount: Annotated[str | None, _option(_AGENT, "X", "The explorer's epsilon, temperature, c or scale.")] = None,
    epsilon: Annotated[str | None, _option(_AGENT, "X", "Short for --explore epsilon-greedy --amount X.")] = None,
    follow: Annotated[
        str | None, _option(_AGENT, "POLICY", "Learn the values of 'random', or of a saved policy (.npz or .npy).")
    ] = None,
    alpha: Annotated[
        str | None, _option(_AGENT, "X", "The step size, or 'mean' to average. START:END decays it, or an amount.")
    ] = None,
    gamma: Annotated[str | None, _option(_AGENT, "X", "The discount.")] = None,
    initial: Annotated[
        str | None, _option(_AGENT, "X", "The value that tables start with, or a saved table (.npz or .npy).")
    ] = None,
    exploring_starts: Annotated[
        str | None, _option(_AGENT, "HOW", "Begin training episodes anywhere: yes, no or in-turn.")
    ] = None,
    n: Annotated[str | None, _option(_METHOD, "N", "sarsa, expected-sarsa: rewards summed in a target.", "--n")] = None,
    lam: Annotated[str | None, _option(_METHOD, "X", "q-learning, sarsa, retrace: lambda, for traces.")] = None,
    traces: Annotated[str | None, _option(_METHOD, "KIND", "With --lam: replacing or accumulating.")] = None,
    first_visit: Annotated[str | None, _option(_METHOD, "yes|no", "monte-carlo: no learns from every visit.")] = None,
    planning: Annotated[str | None, _option(_METHOD, "N", "dyna-q, prioritised-sweeping: planning a step.")] = None,
    bonus: Annotated[str | None, _option(_METHOD, "X", "dyna-q: Dyna-Q+'s bonus for moves long untried.")] = None,
    threshold: Annotated[
        str | None, _option(_METHOD, "X", "prioritised-sweeping: the least change that is passed on.")
    ] = None,
    batch: Annotated[str | None, _option(_METHOD, "N", "prioritised-sweeping: steps before it first plans.")] = None,
    within_limit: Annotated[
        str | None, _option(_METHOD, "yes|no", "prioritised-sweeping: whether it plans for the time limit.")
    ] = None,
    target: Annotated[
        str | None,
        _option(_METHOD, "POLICY", "retrace, monte-carlo: 'greedy', 'random' or a saved policy."),
    ] = None,
    weighted: Annotated[str | None, _option(_METHOD, "yes|no", "monte-carlo: no is ordinary sampling.")] = None,
    eta: Annotated[str | None, _option(_METHOD, "X", "differential-q: the rate's step size, over alpha.")] = None,
    beta: Annotated[str | None, _option(_METHOD, "X", "reinforce, actor-critic: the values' step size.")] = None,
    baseline: Annotated[str | None, _option(_METHOD, "yes|no", "reinforce: whether it learns a baseline.")] = None,
    horizon: Annotated[str | None, _option(_METHOD, "N", "posterior-sampling: the steps that a plan lasts.")] = None,
    prior: Annotated[str | None, _option(_METHOD, "X", "posterior-sampling: the prior's worth in samples.")] = None,
    noise: Annotated[str | None, _option(_METHOD, "X", "posterior-sampling: a reward's assumed deviation.")] = None,
    bins: Annotated[str | None, _option(_REAL, "N", "Equal bins, for all dimensions or for each: 20,10.")] = None,
    tiles: Annotated[str | None, _option(_REAL, "N", "Tile coding: tiles across each dimension (8).")] = None,
    tilings: Annotated[int | None, _option(_REAL, "N", "Tile coding: how many offset grids (8).")] = None,
    runs: Annotated[int | None, _option(_BUDGET, "N", "Independent learners: 1, or 32 a setting in a sweep.")] = None,
    num_envs: Annotated[int | None, _option(_BUDGET, "N", "Environments that feed each run's table.")] = None,
    steps: Annotated[float | None, _option(_BUDGET, "N", "For each run, such as 1e6. By default the world's.")] = None,
    episodes: Annotated[float | None, _option(_BUDGET, "N", "For each run, instead of or as well as steps.")] = None,
    device: Annotated[str, _option(_BUDGET, "NAME", "cpu (the default) or cuda.")] = "cpu",
    output: Annotated[
        Path | None, _option(_FILES, "FILE", "Save the result (.npz), or a sweep's runs (.csv).", "--output", "-o")
    ] = None,
    plot: Annotated[Path | None, _option(_FILES, "FILE", "Draw what was learned (.png, .svg or .pdf).")] = None,
    curves: Annotated[Path | None, _option(_FILES, "FILE", "Write the mean learning curves (.csv).")] = None,
    curve_of: Annotated[
        str | None, _option(_FILES, "WHAT", "return, length, reward, regret, gap, optimal, error or memory.NAME.")
    ] = None,
    resume: Annotated[
        Path | None, _option(_FILES, "FILE", "Finish a saved result, or train it for --steps or --episodes more.")
    ] = None,
    changed: Annotated[
        bool, _option(_FILES, "", "With --resume: go on in WORLD, a changed world of the same size.", "--changed")
    ] = False,
    sweep: Annotated[
        list[str] | None, _option(_SWEEP, "NAME=A,B", "Compare values of an agent's option or a --set. Repeatable.")
    ] = None,
    sensitivity: Annotated[
        Path | None, _option(_SWEEP, "FILE", "Draw greedy return against the first --sweep.")
    ] = None,
    scheduler: Annotated[str | None, _option(_SWEEP, "ADDRESS", "Train on this Dask scheduler's workers.")] = None,
    checkpoint: Annotated[Path | None, _option(_SWEEP, "DIR", "Keep finished runs here, and reuse them.")] = None,
    map_file: options.MapFile = None,
    legend: options.Legend = None,
    cell_size: options.CellSize = None,
    cell_range: options.Range = None,
    sheet: options.Sheet = None,
    resolution: options.Resolution = None,
    radius: options.Radius = None,
    block: options.Block = None,
    settings: options.Settings = None,
    threads: options.Threads = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Train an agent, and score it beside the optimum or Gymnasium's threshold."""
    given = locals().copy()
    files = Files(output, curves, plot, sensitivity)
    of_agent = {each: given[each] for each in _OF_AGENT}
    if resume is None:
        _refuse(given, ("changed",), "there is no --resume")
    else:
        fixed = (*_OF_AGENT, "bins", "tiles", "tilings", "runs", "num_envs", "sweep", "seed")
        _refuse(given, fixed, "--resume takes the agent and seed from its file")
        if not changed:
            naming = "name", "map_file", *options.MAP_OPTIONS, "settings"
            _refuse(given, naming, "without --changed, --resume takes the world from its file")
    if name is None and (resume is None or changed):
        raise GridrlError(f"name a world ({', '.join(SHORT_NAMES)})" + ", or give --resume FILE" * (resume is None))
    if not sweep:
        _refuse(given, ("sensitivity", "scheduler", "checkpoint"), "there is no --sweep")
    if not (plot or curves):
        _refuse(given, ("curve_of",), "there is no --plot or --curves")
    tables = [Path(each) for each in (initial, follow, target) if each is not None]  # if they are files
    check_files(files, bool(sweep), [map_file, *tables], resume)

    import gridrl
    from gridrl.checks import whole_number
    from gridrl.cli.train.agent import AgentReader, discretiser_from
    from gridrl.training.results.regret import why_no_regret
    from gridrl.training.results.runs import checked_curve

    budget = {unit: None if given[unit] is None else whole_number(unit, given[unit]) for unit in ("steps", "episodes")}
    work: dict[str, Any] = {**budget, "threads": threads, "device": device}
    world: Any = None
    if name is not None:
        world = world_named(name, **options.world_arguments(name, map_file, settings, **options.of_map(given)))
    if resume is not None:
        saved = gridrl.load(resume)
        if not isinstance(saved, gridrl.Result):
            raise GridrlError(f"{resume} holds routes to several goals, which can't be resumed")
        checked_curve(curve_of or "return", saved.world)
        if curve_of == "regret" and (why := why_no_regret(saved.setup, changed)):
            raise GridrlError(why)
        result, stopped = _watch(
            saved.world.name, lambda progress: saved.resume(**work, world=world, progress=progress)
        )
        if result.updates == saved.updates and not stopped:
            say(f"note: {resume} has used its whole budget; give --steps or --episodes to train more", errors=True)
        finish(result, stopped, files, as_json, curve_of)
        return

    checked_curve(curve_of or "return", world)
    work["discretiser"] = discretiser = discretiser_from(bins, tiles, tilings)
    of_world = _worlds_axes(world, sweep or [], settings or [])

    def agent_for(world: Any) -> tuple[Any, dict[str, list[Any]]]:
        reader = AgentReader(world, budget["steps"], budget["episodes"], device, discretiser)
        agent, grid = reader.read(of_agent, [text for text in sweep or [] if _name_in(text) not in of_world])
        if curve_of == "regret" and any(grid.get("exploring_starts", [agent.exploring_starts])):
            raise GridrlError(
                "regret is measured from the world's own starts, and this agent has exploring starts; "
                "use --rule posterior-sampling, or another --rule with --exploring-starts no"
            )
        return agent, grid

    agent, grid = agent_for(world)
    if of_world:  # each world has its own defaults
        agent, grid = lambda world: agent_for(world)[0], of_world | grid
        grid = {name: grid[name] for name in (*map(_name_in, sweep or []), *grid) if name in grid}
    work |= {each: given[each] for each in ("runs", "num_envs", "seed") if given[each] is not None}
    if grid:
        work |= {"client": scheduler, "checkpoint": checkpoint}
        swept, stopped = _watch(
            world.name, lambda progress: gridrl.sweep(world, agent, grid, **work, progress=progress)
        )
        finish_sweep(swept, stopped, files, as_json, curve_of, next(iter(grid)), checkpoint)
    else:
        result, stopped = _watch(world.name, lambda progress: gridrl.train(world, agent, **work, progress=progress))
        finish(result, stopped, files, as_json, curve_of)


def _refuse(given: dict[str, Any], names: tuple[str, ...], why: str) -> None:
    flags = {"name": "WORLD", "map_file": "--map", "settings": "--set", "cell_range": "--range"}
    for name in names:
        if given[name] not in (None, []) and given[name] is not False:
            raise GridrlError(f"{why}, so leave out {flags.get(name, '--' + name.replace('_', '-'))}")


def _name_in(text: str) -> str:
    return text.partition("=")[0].strip().replace("-", "_")


def _worlds_axes(world: Any, sweeps: list[str], settings: list[str]) -> dict[str, list[Any]]:
    """The values of each --sweep that names an argument of the world, and no option of the agent."""
    from gridrl.checks import one_of
    from gridrl.cli.train.agent import SETTINGS

    axes: dict[str, list[Any]] = {}
    known = dict.fromkeys(name.replace("_", "-") for name in (*SETTINGS, *inspect.signature(type(world)).parameters))
    for text in sweeps:
        if "=" in text and (name := _name_in(text)) not in SETTINGS:
            one_of("--sweep's name", name.replace("_", "-"), known)
            if name in (*axes, *map(_name_in, settings)):
                raise GridrlError(f"{name} is given twice; list all of its values in one --sweep")
            listed = text.partition("=")[2].split(",")
            axes[name] = [options.assignment("--sweep", f"{name}={value}")[1] for value in listed]
    return axes


def _watch(label: str, work: Callable[["Progress"], Outcome]) -> tuple[Outcome, BaseException | None]:
    """What the work leaves, and what stopped it: Ctrl-C, or an error in mid-sweep."""
    try:
        with progress_bar(label) as progress:
            return work(progress), None
    except (Interrupted, OSError, GridrlError) as stop:
        if not isinstance(stop, Interrupted) and not getattr(stop, "result", None):
            raise
        return stop.result, stop  # type: ignore[union-attr]
