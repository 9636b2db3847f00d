"""`gridrl reproduce`: published results beside ours."""

import dataclasses
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from gridrl.checks import one_of
from gridrl.cli.console import MISSED, console, print_json, progress_bar, say
from gridrl.cli.options import Json, Seed, Threads
from gridrl.files import check_writable

if TYPE_CHECKING:
    from gridrl.reproduce.finding import Finding

_NAMES = (
    "warehouse, rooms, truck, testbed, ucb, rental, gambler, blackjack, cliff, windy, bias, walk, dyna, blocking, "
    "shortcut, sweeping, tiles, queue, corridor, river, deepsea, taxi, lake, cartpole, mountaincar, pendulum, "
    "explorers, pibt"
)


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=f"{_NAMES}; by default all.")] = None,
    figures: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Draw each experiment's figure here.")] = None,
    seed: Seed = None,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Measure published and exact results afresh. Exits with 1 if any is missed."""
    from gridrl.compile.rng import resolve_seed
    from gridrl.reproduce import EXPERIMENTS, Trial

    chosen = dict.fromkeys(one_of("an experiment's name", name.lower(), EXPERIMENTS) for name in names or EXPERIMENTS)
    seed, began, findings = resolve_seed(seed), time.perf_counter(), []
    if figures is not None:
        figures.mkdir(parents=True, exist_ok=True)
        check_writable(figures / "figure.png")
    for name in chosen:
        with progress_bar(name) as progress:
            findings += list(EXPERIMENTS[name](Trial(seed, threads, figures, progress)))
    seconds, passed = time.perf_counter() - began, sum(finding.ok for finding in findings)
    if json:
        results = [dataclasses.asdict(finding) | {"ok": finding.ok} for finding in findings]
        print_json({"results": results, "seed": seed, "seconds": seconds})
    else:
        _print_table(findings)
        say(f"{passed} of {len(findings)} reproduced in {seconds:.0f} s, seed {seed}", "bold")
    if passed < len(findings):
        raise typer.Exit(MISSED)


def _print_table(findings: list["Finding"]) -> None:
    table = Table("result", "expected", "ours", "range over seeds", "", box=box.SIMPLE_HEAD, pad_edge=False)
    for finding in findings:
        relation = "" if finding.relation == "=" else f"{finding.relation} "
        margin = f" ± {finding.tolerance:.2g}" if finding.statistic == "mean" and finding.tolerance else ""
        spread = f"{finding.low:.4g} to {finding.high:.4g}" if finding.low < finding.high else "all alike"
        table.add_row(
            finding.name,
            f"{relation}{finding.expected:.6g}{margin}",
            f"{finding.measured:.6g}",
            f"{finding.statistic} of {finding.seeds:,}: {spread}" if finding.seeds > 1 else "exact",
            "ok" if finding.ok else "MISS",
            style=None if finding.ok else "red",
        )
    console().print(table, soft_wrap=False)
    for finding in findings:
        if finding.note:
            say(finding.note)
