"""Every public name is in the API reference, with its arguments and an example that runs."""

import doctest
import importlib
import inspect
import os
import pkgutil
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import gridrl

ROOT = Path(__file__).parent.parent
LISTED = re.findall(r"^   (gridrl\.\S+)$", (ROOT / "docs/reference.rst").read_text(encoding="utf-8"), re.MULTILINE)
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("gridrl/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
EXTRAS = {"gridrl.neural": "torch", "gridrl.envs.sb3": "stable_baselines3", "gridrl.envs.pettingzoo": "pettingzoo"}
# Users are given these and never make one, so their constructors' arguments are not public.
RETURNED = {"Curve", "Estimate", "Evaluation", "GoalResult", "Result", "SettingResult", "Solution", "SweepResult"}
RETURNED |= {"FleetPlan", "FleetRun", "FleetSizing", "Traffic"}


def is_installed(name):
    return all(find_spec(package) for prefix, package in EXTRAS.items() if name.startswith(prefix))


def entries(docstring, *sections):
    blocks = re.findall(rf"^(?:{'|'.join(sections)}):\n((?: .*\n?)+)", inspect.cleandoc(docstring or ""), re.MULTILINE)
    return {name for names in re.findall(r"^    (\w[\w, ]*):", "".join(blocks), re.M) for name in names.split(", ")}


def test_the_reference_lists_every_public_name():
    assert [name for name in gridrl.__all__ if f"gridrl.{name}" not in LISTED and name[0] != "_"] == []


@pytest.mark.parametrize("name", LISTED)
def test_arguments_and_an_example_are_given(name):
    if not is_installed(name):
        pytest.skip("needs an extra")
    public = pkgutil.resolve_name(name)
    assert re.search(r"^ +Examples:\n +>>> ", public.__doc__ or "", re.MULTILINE)
    if public.__name__ in RETURNED or (inspect.ismethoddescriptor(public.__init__) and inspect.isclass(public)):
        return
    taken = set(inspect.signature(public).parameters)
    inherited = [entries(each.__doc__, "Args", "Attributes") for each in getattr(public, "__mro__", [public])]
    assert taken.difference(*inherited) == set()
    if not any(each.kind is each.VAR_KEYWORD for each in inspect.signature(public).parameters.values()):
        assert entries(public.__doc__, "Args") - taken == set()


@pytest.mark.slow
def test_the_examples_run(tmp_path):
    """In a process with the JIT off: the examples are tiny, and compiling their kernels would take minutes."""
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, __file__], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[-1]) >= 100


if __name__ == "__main__":
    outcomes = [
        # Only `gridrl` is in scope, as it is for a reader.
        doctest.testmod(importlib.import_module(name), globs={"gridrl": gridrl}, optionflags=doctest.ELLIPSIS)
        for name in WITH_EXAMPLES
        if is_installed(name)
    ]
    print(sum(each.attempted for each in outcomes))
    sys.exit(any(each.failed for each in outcomes))
