"""The train command's files, checked before any work, and what it writes and says once the work is done."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from gridrl.cli import options
from gridrl.cli.console import INTERRUPTED, Outputs, print_json, say
from gridrl.errors import GridrlError
from gridrl.storage.tables import write_rows

if TYPE_CHECKING:
    from gridrl.sweeps.result import SweepResult
    from gridrl.training.results.result import Result


class Files(NamedTuple):
    output: Path | None
    curves: Path | None
    plot: Path | None
    sensitivity: Path | None


def check_files(files: Files, sweeping: bool, inputs: list[Any], resume: Path | None) -> None:
    kinds = [
        (files.output, *((".csv", "a sweep's runs") if sweeping else (".npz", "a result"))),
        (files.curves, ".csv", "curves"),
    ]
    for path, suffix, what in kinds:
        if path is not None and path.suffix.lower() != suffix:
            raise GridrlError(f"can't write {what} to {path}: its name must end in {suffix}")
    for figure in filter(None, (files.plot, files.sensitivity)):
        from gridrl.view.charts.plots import check_path

        check_path(figure)
    options.check_outputs(list(files), inputs)
    options.check_outputs(list(files[1:]), [resume])  # a resumed result may take its own file's place


def finish(result: "Result", stopped: BaseException | None, files: Files, as_json: bool, of: str | None) -> None:
    with Outputs(as_json) as outputs:
        outputs.write(files.output, result.save)  # first, so that nothing that follows can cost it
        if stopped:
            saved = str(files.output) if outputs.written else None
            kept = f"saved to {saved}, which --resume carries on from" if saved else "not saved"
            kept += " (no --output)" * (files.output is None)
            say(f"interrupted after {result.updates:,} updates; what was learned is {kept}", errors=True)
            if as_json:
                print_json({"interrupted": True, "seed": result.seed, "updates": result.updates, "output": saved})
            raise typer.Exit(INTERRUPTED)

        from gridrl.cli.train import report as train_report

        _write_made(outputs, files.curves, lambda: result.curve(of or "return").rows(), write_rows)
        _write_made(outputs, files.plot, lambda: result.plot(of=of), _write_figure)
        facts = train_report.facts_of(result)
        if as_json:
            print_json(facts | {"interrupted": False} | _written(files, outputs))
        else:
            train_report.tell(facts)


def finish_sweep(
    result: "SweepResult",
    stopped: BaseException | None,
    files: Files,
    as_json: bool,
    of: str | None,
    parameter: str,
    checkpoint: Path | None,
) -> None:
    with Outputs(as_json) as outputs:
        if result:
            from gridrl.training.results.runs import RECORDED

            outputs.write(files.output, result.to_csv)
            of = of if not stopped or of in RECORDED else "return"  # a rerun would keep Ctrl-C waiting
            _write_made(outputs, files.curves, lambda: list(result.rows("curves", of=of or "return")), write_rows)
            _write_made(outputs, files.plot, lambda: result.plot(of=of), _write_figure)
            outputs.write(files.sensitivity, lambda path: result.plot_sensitivity(parameter, path))

        from gridrl.cli.train import report as train_report

        if as_json:
            print_json(train_report.facts_of_sweep(result) | {"interrupted": bool(stopped)} | _written(files, outputs))
        else:
            say(result.summary())
        if isinstance(stopped, Exception):
            raise stopped
        if stopped:
            advice = (
                f"the same command carries on from {checkpoint}" if checkpoint else "--checkpoint DIR keeps such runs"
            )
            say(f"interrupted after {result.finished_runs:,} finished runs; {advice}", errors=True)
            raise typer.Exit(INTERRUPTED)


def _write_made(
    outputs: Outputs, path: Path | None, make: Callable[[], Any], write: Callable[[Path, Any], None]
) -> None:
    """Ctrl-C waits for a file that is being written, so a rerun, which may be long, is made before that begins."""
    if path is not None:
        try:
            made = make()
        except GridrlError as error:
            outputs.fail(path, error)
        else:
            outputs.write(path, lambda path: write(path, made))


def _write_figure(path: Path, figure: Any) -> None:
    from gridrl.view.charts.plots import written

    written(figure, path)


def _written(files: Files, outputs: Outputs) -> dict[str, str | None]:
    return {kind: str(path) if path in outputs.written else None for kind, path in files._asdict().items()}
