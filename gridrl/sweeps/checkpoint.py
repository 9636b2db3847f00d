"""A folder of finished blocks, from which an interrupted sweep carries on. Nothing in it is ever replaced."""

import dataclasses
import hashlib
import itertools
import json
import secrets
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gridrl.engine.records import TOTALS
from gridrl.errors import GridrlError, SavedFileError
from gridrl.files import FilePath, check_writable
from gridrl.storage import archive, codec
from gridrl.sweeps.blocks import Block, Plan
from gridrl.version import __version__

_MANIFEST, _LOCK = "gridrl-sweep.npz", "gridrl-sweep.lock"


class Checkpoint:
    """Claims `folder` for the plan, or refuses if another sweep has.

    With `any_seed`, `plan` takes the seed of the sweep that was begun there, so that an unseeded one resumes too.
    """

    def __init__(self, folder: FilePath, plan: Plan, any_seed: bool) -> None:
        from filelock import FileLock

        self._folder = Path(folder)
        if self._folder.exists() and not self._folder.is_dir():
            raise GridrlError(f"the checkpoint {folder} must be a folder, and it is a file")
        parts = {name: _digest(part) for name, part in _identity(plan).items()}
        self._folder.mkdir(parents=True, exist_ok=True)
        check_writable(manifest := self._folder / _MANIFEST)
        with FileLock(self._folder / _LOCK):  # of two sweeps that begin at once, the second must see the first's
            if not manifest.exists():
                archive.write(manifest, "sweep", {"seed": plan.seed, "parts": parts})
        seed, theirs = _manifest_at(manifest)
        differences = [name for name in parts if theirs.get(name) != parts[name]]
        if differences := differences + ["seed"] * (seed != plan.seed and not any_seed):
            raise SavedFileError(
                f"{folder} is the checkpoint of a different sweep, which differs in its {' and '.join(differences)}; "
                "use another folder"
            )
        self.plan, self._identity = dataclasses.replace(plan, seed=seed), _digest([seed, parts])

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
        plan, count = self.plan, len(block.jobs)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(
            ("steps", "episodes", "greedy", "gaps", "loops", "errors", "updates", "fingerprints"), (count,)
        )
        shapes["totals"] = (count, len(TOTALS), len(block.x))
        shapes["q"] = (count, *plan.setups[block.jobs[0] // plan.runs].table_shape) if plan.keep_tables else ()
        ordered = (np.diff(block.jobs, prepend=-1, append=plan.jobs) > 0).all()
        whole = all(len(array) == count for array in (block.memory or {}).values())
        if not (ordered and whole) or any(np.shape(getattr(block, name)) != shape for name, shape in shapes.items()):
            raise ValueError("its arrays don't fit the sweep")
        return block


def _manifest_at(path: Path) -> tuple[int, dict[str, str]]:
    with archive.reading(path) as (kind, contents):
        if kind != "sweep":
            raise SavedFileError(f"{path} holds {kind!r}, not a sweep's checkpoint; use another folder")
        return int(contents["seed"]), dict(contents["parts"])


def _identity(plan: Plan) -> dict[str, Any]:
    """What decides the numbers, beside the seed. Threads, devices and block sizes don't, so they may change."""
    setups, first = plan.setups, plan.setups[0]
    by_worlds = {id(setup.worlds): setup for setup in setups}
    worlds = {key: _digest([*map(_described, setup.worlds)]) for key, setup in by_worlds.items()}
    return {
        "gridrl version": [__version__, *(field.name for field in dataclasses.fields(Block))],
        "world": [worlds[key] for key, _ in itertools.groupby(id(setup.worlds) for setup in setups)],
        "settings": [[setup.agents, setup.agent_of] for setup in setups],
        "code": sorted(filter(None, plan.code)),
        "runs": plan.runs,
        "budget": [*dict.fromkeys(_digest(vars(budget)) for budget in plan.budgets)],
        "num_envs": first.num_envs,
        "discretiser": [setup.binning for setup in by_worlds.values() if setup.binning],
        "curve_points": first.curve_points,
        "eval_episodes": None if all(setup.worlds[0].finite for setup in setups) else plan.eval_episodes,
        "keep_tables": plan.keep_tables,
    }


def _described(world: Any) -> Any:
    return [type(world).__name__, world.model, world.gamma, world.max_episode_steps] if world.finite else world


def _digest(value: Any) -> str:
    arrays: codec.Arrays = {}
    digest = hashlib.sha256(json.dumps(codec.encode(value, arrays)).encode())
    for array in arrays.values():
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
