"""Programs of stages, apart from learning: what each node means, compiled and interpreted, and what is kept on disk."""

import os
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import event

from gridrl.compile import jit
from gridrl.compile.stages import linker, store
from gridrl.compile.stages.interpreter import Interpreter
from gridrl.compile.stages.program import (
    LANE,
    At,
    Code,
    Constant,
    Copy,
    Each,
    If,
    Items,
    Local,
    Pointer,
    Program,
    ReadOnly,
    Sum,
    View,
    Where,
    While,
    stage,
    variable,
)
from gridrl.compile.transposing import GROUP, SIDE
from gridrl.engine.learning import progress, stages

both_ways = pytest.mark.parametrize("link", [Interpreter, linker.linked], ids=["interpreted", "compiled"])
compiling = pytest.mark.skipif(not jit.ENABLED, reason="needs the JIT")


@stage
def append(log):
    log.items[log.length] = log.item
    log.length += 1


@stage
def count_down(counter):
    counter.left -= 1
    return counter.left >= 0


@stage
def swap(lane):
    lane.pair = lane.pair[1], lane.pair[0]


@stage
def apply(lane):
    lane.number = lane.function(lane.number)


def program(*nodes, width=1, count=None, **more):
    """It is called with the number of lanes in use."""
    count = count or variable(np.int64)
    return Program(nodes, width, count, [count], **more)


def logging(item):
    items, length = np.zeros(200, int), np.zeros(1, int)
    return append(View(items=items, length=At(length, 0), item=item)), lambda: items[: length[0]].tolist()


@both_ways
@pytest.mark.parametrize("width", [1, 16, 64])
def test_where_and_if_visit_the_flagged_lanes_in_use_in_order(link, width):
    flags, (log, logged) = np.zeros(width, bool), logging(LANE)
    run, expected = link(program(Where(At(flags, LANE), log), Each(If(At(flags, LANE), log)), width=width)), []
    for count, flagged in [(width, []), (width, [0, -1]), (width * 2 // 3 or 1, slice(None))]:
        flags[:] = False
        flags[flagged] = True
        run(count)
        expected += 2 * np.flatnonzero(flags[:count]).tolist()
        assert logged() == expected


@both_ways
def test_while_copy_and_sum_and_locals_that_begin_as_zeros(link):
    count, left, total = variable(np.int64), variable(np.int32), At(Local(np.int64, 4), LANE)
    log, logged = logging(total)
    adding = While(count_down(View(left=left)), Each(Copy(total, Sum(total, LANE)), vectorised=True))
    run = link(program(Copy(left, count), adding, Each(log), width=4, count=count))
    run(4), run(2)
    assert logged() == [0, 4, 8, 12, 0, 2]


@both_ways
def test_items_are_read_and_set_whole_and_keep_their_types(link):
    whole, real = np.array([1, 2, 3], np.int8), np.array([4.0, 5.0, 6.5], np.float32)
    link(program(Each(swap(View(pair=Items(At(whole, LANE), At(real, LANE))))), width=4))(2)
    assert (whole.tolist(), real.tolist()) == ([4, 5, 3], [1, 2, 6.5])


@both_ways
def test_a_read_only_view_cannot_be_set(link):
    with pytest.raises((AttributeError, TypeError), match="left can't be set"):
        link(program(count_down(ReadOnly(left=variable(np.int64)))))(1)


@both_ways
def test_an_error_stops_the_program_and_says_in_which_lane(link):
    @jit.inlined
    def halve(number):
        if number % 2:
            raise ValueError("odd")
        return number // 2

    numbers, (log, logged) = np.array([2, 4, 5, 6]), logging(LANE)
    with pytest.raises(ValueError, match="odd"):
        link(program(Each(apply(View(function=Code(halve), number=At(numbers, LANE)))), width=4, on_error=log))(4)
    assert (numbers.tolist(), logged()) == ([1, 2, 5, 6], [2])


@both_ways
def test_fetched_rows_become_columns(link):
    width, source = 3 * GROUP, np.arange(1, 1000, dtype=np.float32)
    starts, copies = np.random.default_rng(0).integers(900, size=width), np.zeros(2 * SIDE * width, np.float32)
    arrays = {"tables": source, "copies": copies, "starts": starts}
    fields = {name: Pointer(At(array, 0)) for name, array in arrays.items()}
    fetch = stages.fetch(View(**fields, lanes=Constant(width), lane=LANE, first_action=Constant(SIDE)))
    link(program(Each(fetch, stride=GROUP), width=width))(GROUP + 1)
    expected = np.zeros((2 * SIDE, width))
    expected[SIDE:, : 2 * GROUP] = source[starts[: 2 * GROUP] + np.arange(SIDE, 2 * SIDE)[:, None]]
    np.testing.assert_array_equal(copies, expected.ravel())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_folder", lambda: tmp_path / "stages")
    monkeypatch.setattr(linker, "_kernels", {})
    monkeypatch.setattr(linker, "_stages", {})
    return tmp_path / "stages"


def count_to(times, forgetting=True, view=View, **fields):
    """Run a program of one of gridrl's own stages, as a new process would. Returns how many functions were compiled."""
    if forgetting:
        linker._kernels.clear(), linker._stages.clear()
    done = np.zeros(1, np.int64)
    with event.install_recorder("numba:compile") as compiled:
        linker.linked(program(*[progress.count_step(view(done=At(done, 0), **fields))] * times))(1)
    assert done[0] == times
    return sum(each.is_start for _, each in compiled.buffer)


@compiling
def test_a_new_combination_compiles_no_stage_and_an_old_one_nothing(folder):
    assert [count_to(1), count_to(1), count_to(2), count_to(2)] == [2, 0, 1, 0]


@compiling
def test_damaged_files_are_compiled_again(folder):
    count_to(1)
    one, other = files = list(folder.iterdir())
    for contents in [(b"", other.read_bytes()[:-9]), (other.read_bytes(), one.read_bytes())]:
        for file, spoilt in zip(files, contents, strict=True):
            file.write_bytes(spoilt)
        assert [count_to(1), count_to(1)] == [2, 0]


@compiling
def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.touch()
    assert [count_to(1), count_to(1, forgetting=False)] == [2, 0]


@compiling
def test_classes_from_outside_never_reach_the_disk(folder):
    class Mine(View):
        pass

    class Pair(NamedTuple):
        left: int
        right: int

    count_to(1, view=Mine), count_to(1, pair=Pair(1, 2))
    linker.linked(program(count_down(View(left=variable(np.int64)))))(1)
    assert not folder.exists()


@compiling
def test_two_functions_of_one_name_are_told_apart(folder):
    def adding(amount):
        number, function = np.zeros(1, int), jit.inlined(lambda number: number + amount)
        linker.linked(program(apply(View(function=Code(function), number=At(number, 0)))))(1)
        return number[0]

    assert [adding(1), adding(2)] == [1, 2]


@compiling
def test_only_so_many_kernels_stay_in_memory(folder, monkeypatch):
    monkeypatch.setattr(linker, "_MOST_KEPT", 1)
    assert [count_to(times, forgetting=False) for times in (1, 2, 1)] == [2, 1, 0]
    assert len(linker._kernels) == 1


def test_the_store_keeps_what_was_used_last_up_to_its_bound(folder, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        store.write(key, bytes(1000))
        os.utime(folder / key, (age, age))
    assert store.read("a") == bytes(1000)
    store.write("d", bytes(1000))
    assert sorted(file.name for file in folder.iterdir()) == ["a", "c", "d"]
    assert store.read("b") is None
