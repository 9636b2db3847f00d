"""What `gridrl fleet` prints."""

from typing import Any

import numpy as np
from rich import box
from rich.table import Table

from gridrl.cli.console import console, print_json, say
from gridrl.fleets import checker
from gridrl.fleets.plans.plan import FleetPlan
from gridrl.fleets.work.problem import FleetProblem
from gridrl.fleets.work.run import FleetRun
from gridrl.fleets.work.sizing import FleetSizing
from gridrl.maps.layout import Layout
from gridrl.maps.source import counted

_NO_HEADINGS = "played with no headings, so turns are free: don't compare the figures with the League's own records"
_CHECKED = "checked: no collision, and every move is one that the map allows"


def plan(result: FleetPlan, as_json: bool) -> None:
    if as_json:
        print_json(_fields(result, "robots cost bound makespan optimal first_cost seed seconds"))
        return
    verdict = (
        "optimal"
        if result.optimal
        else f"{result.cost / result.bound:.3f} times the lower bound of {result.bound:,.10g}"
    )
    say(f"planned for {counted(result.robots, 'robot')}: sum of costs {result.cost:,.10g}, {verdict}", "bold")
    first = f"; the first plan cost {result.first_cost:,.10g}" if result.first_cost > result.cost else ""
    say(f"the last robot arrives at step {result.makespan:,}{first}")
    say(f"{_CHECKED}\n{result.seconds:.2f} s, seed {result.seed}")


def run(result: FleetRun, is_problem: bool, as_json: bool) -> None:
    _preface(result, is_problem, as_json)
    if as_json:
        print_json(_run_fields(result, is_problem))
        return
    practice = ", ".join(f"{kind} {rate:.3g}" for kind, rate in result.traffic.practice.items())
    say(f"traffic: {result.traffic.kind}" + (f" (goals a step in practice: {practice})" if practice else ""))
    say(f"{counted(result.robots, 'robot')}: {result.estimate} goals a step, with {_basis(result)}", "bold")
    say(f"robots stood still for {result.waiting:.1%} of their steps")
    say(f"the longest that any goal waited was {counted(result.longest_wait, 'step')}")
    if 2 * result.longest_wait > result.steps:
        say("note: that is most of the run, so the floor is jammed or the run is too short to judge", "yellow")
    say(f"{_CHECKED}\n{result.seconds:.2f} s, seed {result.seed}")


def sizing(result: FleetSizing, shown: FleetRun, is_problem: bool, as_json: bool) -> None:
    """`shown` is the run that the files hold."""
    _preface(shown, is_problem, as_json)
    seconds = sum(each.seconds for each in result.runs.values())
    if as_json:
        sizes = {"sizes": result.rows(), "enough": result.enough, "alone": result.alone, "seconds": seconds}
        print_json(_run_fields(shown, is_problem) | sizes)
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("robots", "goals a step", "a robot adds", "standing", "longest wait", "traffic"):
        table.add_column(heading, justify="right")
    for row, each in zip(result.rows(), result.runs.values(), strict=True):
        shares = f"{row['added']:.0%}", f"{each.waiting:.0%}"
        table.add_row(f"{each.robots:,}", str(each.estimate), *shares, f"{each.longest_wait:,}", each.traffic.kind)
    console().print(table, soft_wrap=False)
    say(f"± is {_basis(shown)}")
    say(f"what each further robot adds is a share of the {result.alone:.3g} goals a step that one does alone")
    if result.enough is None:
        say(f"throughput is still rising at {counted(shown.robots, 'robot')}: try larger fleets", "bold")
    else:
        smallest = ", and fewer may do" if result.enough == min(result.runs) else ""
        say(f"beyond {counted(result.enough, 'robot')}, more add little{smallest}", "bold")
    say(f"any paths, rules and pictures of the floor are for {counted(shown.robots, 'robot')}")
    say(f"{_CHECKED}\n{seconds:.2f} s, seed {shown.seed}")


def check(layout: Layout, cells: Any, starts: Any, goals: Any, problem: FleetProblem | None, as_json: bool) -> bool:
    """Returns whether the paths pass."""
    verdict = checker.check_fleet(layout, cells, problem.starts if problem else starts, goals)
    found = {"valid": not verdict.fault, "fault": verdict.fault, "robots": cells.shape[1], "steps": len(cells) - 1}
    fleet = counted(cells.shape[1], "robot")
    if verdict.fault:
        summary = f"not valid: {verdict.fault}"
    elif problem:
        paths, tasks = (np.ascontiguousarray(each, np.int32) for each in (cells, problem.tasks[:, None]))
        reached, longest = checker.goals_reached(paths, tasks, *problem.order)
        found |= {"throughput": reached.sum() / max(1, len(reached)), "longest_wait": longest}
        summary = f"valid: {fleet}, {found['throughput']:.4g} goals a step"
    else:
        found |= {"cost": verdict.cost, "makespan": verdict.makespan}
        summary = f"valid: {fleet}, sum of costs {verdict.cost:,.10g}, makespan {verdict.makespan:,}"
        summary += "" if goals else "\nthe goals were not checked: --scen or --goal gives them"
    print_json(found) if as_json else say(summary, "red" if verdict.fault else "")
    return not verdict.fault


def _preface(result: FleetRun, is_problem: bool, as_json: bool) -> None:
    say(f"goals: {result.source}", errors=as_json)
    if is_problem:
        say(f"note: {_NO_HEADINGS}", "yellow", errors=as_json)


def _basis(result: FleetRun) -> str:
    over = f"{result.runs:,} runs of" if result.runs > 1 else "stretches of one run of"
    return f"a 95% interval over {over} {counted(result.steps, 'step')}"


def _run_fields(result: FleetRun, is_problem: bool) -> dict[str, Any]:
    estimate = result.estimate
    return (
        _fields(result, "robots steps runs throughput waiting longest_wait seed seconds")
        | {"mean": estimate.mean, "interval": estimate.interval}
        | {"traffic": result.traffic.kind, "practice": result.traffic.practice}
        | ({"headings": False} if is_problem else {})
    )


def _fields(result: Any, names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names.split()}
