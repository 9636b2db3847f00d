"""A folder of finished blocks, from which an interrupted sweep carries on. Nothing in it is ever replaced."""

import dataclasses
import hashlib
import json
import secrets
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gridrl.errors import GridrlError, SavedFileError
from gridrl.files import FilePath, check_writable
from gridrl.storage import archive, codec
from gridrl.sweeps.blocks import Block, Plan
from gridrl.version import __version__
from gridrl.worlds.finite.world import FiniteWorld

_MANIFEST = "gridrl-sweep.npz"


def seed_in(folder: FilePath) -> int | None:
    """The seed of the sweep that was begun in `folder`, so that an unseeded one can be resumed too."""
    manifest = _manifest_in(Path(folder))
    return None if manifest is None else manifest[0]


class Checkpoint:
    """Claims `folder` for the plan, or refuses if another sweep has."""

    def __init__(self, folder: FilePath, plan: Plan) -> None:
        self._folder, self._plan = Path(folder), plan
        parts = {name: _digest(part) for name, part in _identity(plan).items()}
        self._identity = _digest(parts)
        if self._folder.exists() and not self._folder.is_dir():
            raise GridrlError(f"the checkpoint {folder} must be a folder, and it is a file")
        self._folder.mkdir(parents=True, exist_ok=True)
        check_writable(self._folder / _MANIFEST)
        if (manifest := _manifest_in(self._folder)) is None:
            archive.write(self._folder / _MANIFEST, "sweep", {"seed": plan.shared.seed, "parts": parts})
        elif differences := [name for name in parts if manifest[1].get(name) != parts[name]]:
            raise SavedFileError(
                f"{folder} is the checkpoint of a different sweep, which differs in its {' and '.join(differences)}; "
                "use another folder"
            )

    def blocks(self) -> list[Block]:
        found = []
        for path in sorted(self._folder.glob(f"{self._prefix}*.npz")):
            try:
                with archive.reading(path) as (_, contents):
                    if contents.pop("sweep") == self._identity:
                        found.append(self._checked(Block(**contents)))
            except SavedFileError as error:
                warnings.warn(f"skipped a checkpoint file, so its runs are trained again: {error}", stacklevel=4)
        return found

    def add(self, block: Block) -> None:
        path = self._folder / f"{self._prefix}{block.jobs[0]}-{secrets.token_hex(4)}.npz"
        archive.write(path, "sweep block", {"sweep": self._identity, **vars(block)})

    @property
    def _prefix(self) -> str:
        return f"gridrl-block-{self._identity[:8]}-"

    def _checked(self, block: Block) -> Block:
        plan, count = self._plan, len(block.jobs)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(
            ("steps", "episodes", "greedy", "gaps", "loops", "updates", "fingerprints"), (count,)
        )
        shapes["totals"] = (count, 3, len(block.x))
        shapes["q"] = (count, *plan.shared.table_shape) if plan.keep_tables else ()
        ordered = (np.diff(block.jobs, prepend=-1, append=plan.jobs) > 0).all()
        if not ordered or any(np.shape(getattr(block, name)) != shape for name, shape in shapes.items()):
            raise ValueError("its arrays don't fit the sweep")
        return block


def _manifest_in(folder: Path) -> tuple[int, dict[str, str]] | None:
    if not (path := folder / _MANIFEST).exists():
        return None
    with archive.reading(path) as (kind, contents):
        if kind != "sweep":
            raise SavedFileError(f"{path} holds {kind!r}, not a sweep's checkpoint; use another folder")
        return int(contents["seed"]), dict(contents["parts"])


def _identity(plan: Plan) -> dict[str, Any]:
    """What decides the numbers. Threads, devices and block sizes don't, so they may change on resuming."""
    world, shared, budget = plan.world, plan.shared, plan.budget
    finite = isinstance(world, FiniteWorld)
    return {
        "gridrl version": [__version__, *(field.name for field in dataclasses.fields(Block))],
        "world": [type(world).__name__, world.model, world.gamma, world.max_episode_steps] if finite else world,  # type: ignore[attr-defined]
        "settings": plan.agents,
        "code": sorted(filter(None, plan.code)),
        "runs": plan.runs,
        "seed": shared.seed,
        "budget": [budget.steps, budget.episodes, budget.until_optimal],
        "num_envs": shared.num_envs,
        "discretiser": shared.binning,
        "curve_points": shared.curve_points,
        "eval_episodes": None if finite else plan.eval_episodes,
        "keep_tables": plan.keep_tables,
    }


def _digest(value: Any) -> str:
    arrays: codec.Arrays = {}
    digest = hashlib.sha256(json.dumps(codec.encode(value, arrays)).encode())
    for array in arrays.values():
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
