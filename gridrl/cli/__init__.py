"""The `gridrl` command. Commands import the library inside their bodies, so that `--help` is instant."""

import gc

import typer

from gridrl.cli import reproduce, run
from gridrl.cli.console import reporting_errors, show_notices
from gridrl.cli.fleet import command as fleet
from gridrl.cli.route import command as route
from gridrl.cli.route import distances
from gridrl.cli.train import command as train
from gridrl.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (route.route, distances.distances, fleet.fleet, train.train, run.run, reproduce.reproduce):
    app.command()(reporting_errors(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gridrl {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Fast, checked tabular reinforcement learning."""


def main() -> None:
    # Imports make objects that live to the end. Searching them for garbage would take a quarter of a short job.
    gc.set_threshold(200_000)
    show_notices()
    try:
        app(prog_name="gridrl")
    finally:
        gc.freeze()
