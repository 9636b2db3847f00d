"""Opening a saved file of any kind."""

from gridrl.errors import SavedFileError
from gridrl.files import FilePath
from gridrl.fleets.work.traffic import Traffic
from gridrl.routing.goals import GoalResult
from gridrl.storage import archive
from gridrl.training.results import saving
from gridrl.training.results.result import Result


def load(path: FilePath) -> Result | GoalResult | Traffic:
    """Open a file that `save` wrote. It runs no code from the file.

    Args:
        path: from `Result.save`, `GoalResult.save` or `Traffic.save`.

    Examples:
        >>> gridrl.train(gridrl.Warehouse(), steps=100, seed=7).save("floor.npz")
        >>> gridrl.load("floor.npz").seed
        7
    """
    with archive.reading(path) as (kind, contents):
        if kind == "goals":
            return GoalResult.from_saved(contents)
        if kind == "traffic":
            return Traffic.from_saved(contents)
        if kind != "result":
            raise SavedFileError(f"{path} holds {kind!r}, which is not a result")
        return Result(*saving.restore(contents))
