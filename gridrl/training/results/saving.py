"""What a file or a pickle keeps of a result. It names every array, so the kernels' records are free to change."""

import dataclasses
from typing import Any

from gridrl.checks import whole_number
from gridrl.engine.learners import Learners
from gridrl.training.setup.setup import Budget, Setup


def contents_of(setup: Setup, learners: Learners, budget: Budget, seconds: float) -> dict[str, Any]:
    contents = {f"budget.{name}": value for name, value in _fields_of(budget).items()}
    contents |= {"seconds": seconds, "curve_shift": learners.curves.shift}
    return _fields_of(setup) | contents | learners.state()


def restore(contents: dict[str, Any]) -> tuple[Setup, Learners, Budget, float]:
    setup = Setup(**{field.name: contents[field.name] for field in dataclasses.fields(Setup)})
    whole_number("num_envs", setup.num_envs)
    learners = setup.new_learners()
    learners.restore(contents, whole_number("curve_shift", contents["curve_shift"], 0, 62))
    budget = Budget(**{field.name: contents[f"budget.{field.name}"] for field in dataclasses.fields(Budget)})
    return setup, learners, budget, float(contents["seconds"])


def _fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
