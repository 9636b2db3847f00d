"""`gridrl run`: play episodes, with random actions or a saved policy."""

import functools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from rich.live import Live
from rich.text import Text

from gridrl.checks import whole_number
from gridrl.cli import options
from gridrl.cli.console import Outputs, console, print_json, say
from gridrl.errors import GridrlError
from gridrl.text import printable

if TYPE_CHECKING:
    from gridrl.envs.single import Env
    from gridrl.view.frames.film import Film
    from gridrl.view.frames.screen import Screen

Viewer = Callable[[Any, Any], object]  # takes a batch of one state, and of the action that led to it

_STEPS_IF_UNLIMITED = 10_000  # a policy may go round in a loop


class Place(StrEnum):
    WINDOW = "window"
    TERMINAL = "terminal"


def run(
    name: options.WorldName,
    episodes: Annotated[int, typer.Option(help="How many to play.")] = 5,
    policy: Annotated[Path | None, typer.Option(help="A saved result to play, in place of random actions.")] = None,
    run: Annotated[int, typer.Option(help="Which of the result's runs to play.")] = 0,
    max_steps: Annotated[
        int | None,
        typer.Option(help=f"Cut episodes off here. By default the world's limit, or {_STEPS_IF_UNLIMITED:,}."),
    ] = None,
    observations: Annotated[bool, typer.Option("--observations", help="Print every observation.")] = False,
    show: Annotated[Place | None, typer.Option(help="Where to watch the episodes.")] = None,
    gif: Annotated[Path | None, typer.Option(help="Write the episodes to this GIF. Long ones are sped up.")] = None,
    map_file: options.MapFile = None,
    legend: options.Legend = None,
    cell_range: options.Range = None,
    sheet: options.Sheet = None,
    resolution: options.Resolution = None,
    cell_size: options.CellSize = None,
    radius: options.Radius = None,
    block: options.Block = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Play episodes with random legal actions, or with a saved policy. Several robots' rewards are summed."""
    from gridrl.compile.rng import resolve_seed
    from gridrl.envs.registry import world_named
    from gridrl.envs.single import Env
    from gridrl.view.frames.film import Film

    episodes, seed = whole_number("--episodes", episodes), resolve_seed(seed)
    if gif is not None and gif.suffix.lower() != ".gif":
        raise GridrlError(f"--gif needs a name that ends in .gif, not {gif}")
    if run and policy is None:
        raise GridrlError("--run picks one of a saved result's runs, so it needs --policy")
    options.check_outputs([gif], [policy, map_file])
    arguments = options.world_arguments(name, map_file, settings, **options.of_map(locals()))
    if policy:
        from gridrl.cli.saved_policy import policy_and_world  # which imports all of training

        act, world = policy_and_world(policy, run, name, arguments)
    else:
        act, world = None, world_named(name, **arguments)
    limit = world.max_episode_steps or max(_STEPS_IF_UNLIMITED, 1 + (world.arguments.get("max_steps") or 0))
    env = Env(world, max_episode_steps=limit if max_steps is None else whole_number("--max-steps", max_steps))
    env.action_space.seed(seed)
    film, played = Film(world.frames_per_second) if gif else None, []
    with _viewers(env, show, film, as_json) as (viewers, tell):
        if not as_json:
            tell(f"{world.name}, {f'the policy in {policy}' if policy else 'random actions'}, seed {seed}")
        for number in range(1, episodes + 1):
            seen: list[Any] = []
            note = seen.append if as_json else lambda observation: tell(f"  {observation}")
            episode = _play(env, act, seed if number == 1 else None, viewers, note if observations else None)
            played.append(episode | ({"observations": seen} if observations else {}))
            if not as_json:
                steps, ending = episode["steps"], "ended" if episode["terminated"] else "cut off"
                tell(
                    f"episode {number}: {ending} after {steps:,} step{'s' * (steps > 1)}, return {episode['return']:g}"
                )
    if film and film.stride > 1:
        say(f"the GIF shows one step in {film.stride:,}", errors=True)
    means = {f"mean_{key}": float(np.mean([episode[key] for episode in played])) for key in ("steps", "return")}
    if as_json:
        print_json({"world": world.name, "policy": policy and str(policy), "seed": seed, "episodes": played} | means)
    elif episodes > 1:
        say(f"mean: {means['mean_steps']:,.1f} steps, return {means['mean_return']:g}", "bold")
    if film:
        with Outputs(as_json) as outputs:
            outputs.write(gif, film.save)


def _play(
    env: "Env",
    act: Callable[[Any], Any] | None,
    seed: int | None,
    viewers: list[Viewer],
    note: Callable[[Any], object] | None,
) -> dict[str, Any]:
    observation, info = env.reset(seed=seed)
    steps, total, action, terminated, truncated = 0, 0.0, math.nan, False, False
    while True:
        if note is not None:
            note(observation)
        for viewer in viewers:
            viewer(np.array([env.state]), np.array(action, float).ravel()[:1])
        if terminated or truncated:
            return {"steps": steps, "return": total, "terminated": terminated, "truncated": truncated}
        action = act(observation) if act else env.action_space.sample(info.get("action_mask"))
        observation, reward, terminated, truncated, info = env.step(action)
        steps, total = steps + 1, total + float(np.sum(reward))


@contextmanager
def _viewers(
    env: "Env", show: Place | None, film: "Film | None", as_json: bool
) -> Iterator[tuple[list[Viewer], Callable[[str], None]]]:
    """What watches each step, and a way to print a line that doesn't disturb it."""
    from gridrl.view.frames.screen import Screen

    viewers: list[Viewer] = []
    world, output = env.world, console(errors=as_json)
    with ExitStack() as stack:
        if show is Place.WINDOW:
            window = stack.enter_context(closing(Screen([world], "human")))
            window.check_display()
            viewers.append(window.render)
        elif show is Place.TERMINAL:
            if "ansi" not in env.metadata["render_modes"]:
                raise GridrlError(f"{world.name} can't be drawn as text; use --show window, --gif or --observations")
            live = stack.enter_context(Live(console=output, auto_refresh=False))
            viewers.append(functools.partial(_show_text, Screen([world], "ansi"), live, 1 / world.frames_per_second))
        if film is not None:
            camera: Any = Screen([world], "rgb_array")
            viewers.append(lambda states, actions: film.offer(lambda: camera.render(states, actions)[0]))
        yield viewers, lambda line: output.print(printable(line, keep="\n"))


def _show_text(screen: "Screen", live: Live, seconds: float, states: Any, actions: Any) -> None:
    """A terminal gets an animation, and a file or a pipe gets every frame at once."""
    [frame] = screen.render(states, actions) or ()
    text = Text.from_ansi(frame, no_wrap=True, overflow="crop")
    if live.console.is_interactive:
        live.update(text, refresh=True)
        time.sleep(seconds)
    else:
        live.console.print(text)
