"""The stages that decide which runs and environments a block works on next, and that keep their totals.

A run stops when its `steps` reach its `stop`; its last episode pulls `stop` in. A *stretch* is some steps in which no
run of the block stops or passes a point of its curve. `cursor.done` counts them, and they join `steps` at its end.
"""

from gridrl.compile.jit import inlined
from gridrl.compile.stages.program import View, stage


@stage
def pick_runs(cursor: View, batch: View) -> bool:
    """It reorders the numbers, to hand the lane of a run that has stopped to one that is waiting."""
    numbers, first, place = cursor.numbers, cursor.first, cursor.first
    while place < cursor.first + batch.in_hand:
        run = numbers[place]
        if batch.runs[batch.steps_row, run] >= batch.runs[batch.stop_row, run]:
            numbers[place], numbers[first] = numbers[first], run
            first += 1
        place += 1
    cursor.first, cursor.going = first, True
    batch.in_hand = cursor.last - first if cursor.last - first < batch.room else batch.room
    return (first < cursor.last) & (cursor.allowance > 0) & (cursor.halt == 0)


@stage
def next_run(cursor: View) -> bool:
    """Each in turn, whether or not it has stopped."""
    cursor.first, cursor.count = cursor.first + cursor.count, 1
    return cursor.first < cursor.last


@stage
def next_stretch(cursor: View) -> bool:
    cursor.allowance -= cursor.done
    cursor.done, cursor.rounds = 0, cursor.allowance
    return cursor.going & (cursor.allowance > 0) & (cursor.halt == 0)


@stage
def shorten_stretch(cursor: View, run: View) -> None:
    to_point = (((run.steps >> run.shift) + 1) << run.shift) - run.steps
    room = run.stop - run.steps if run.by_episode or run.stop - run.steps < to_point else to_point
    cursor.rounds = room if room < cursor.rounds else cursor.rounds


@stage
def next_step(cursor: View) -> bool:
    if (cursor.done < cursor.rounds) & (cursor.halt == 0):
        cursor.done += 1
        return True
    return False


@stage
def end_stretch(cursor: View, run: View) -> None:
    run.steps += cursor.done
    cursor.going &= run.steps < run.stop
    if (cursor.done > 0) > run.by_episode:
        _record(run, run.steps, run.steps)


@stage
def end_episode(cursor: View, run: View, lane: View) -> None:
    run.episodes += 1
    run.length += lane.elapsed
    run.total_return += lane.episode_return
    if run.by_episode:
        _record(run, run.episodes, run.steps + cursor.done)
    if run.episodes == run.episode_stop:
        run.stop, cursor.rounds = run.steps + cursor.done, 0


@inlined
def _record(run: View, position: int, steps: int) -> None:
    point = run.curve[(position - 1) >> run.shift]
    point["steps"], point["episodes"], point["length"] = steps, run.episodes, run.length
    point["total_return"], point["reward"] = run.total_return, run.reward


@stage
def next_round(cursor: View, run: View, envs: View) -> bool:
    """Go to the next of a run's environments to step, which is the first unless the run stopped in mid-round."""
    cursor.first_env, cursor.position, cursor.count = envs.run * envs.count, run.steps % envs.in_step, 0
    return (run.steps < run.stop) & (cursor.allowance > 0) & (cursor.halt == 0)


@stage
def next_envs(cursor: View, envs: View) -> bool:
    cursor.position += cursor.count
    cursor.count = min(envs.count - cursor.position, cursor.width)
    return cursor.count > 0


@stage
def next_envs_to_step(cursor: View, run: View, envs: View) -> bool:
    """No more than the stretch has room for, even if every one ends an episode."""
    cursor.position += cursor.count
    room = min(cursor.rounds, run.episode_stop - run.episodes) if cursor.halt == 0 else 0
    cursor.count = min(min(envs.count - cursor.position, cursor.width), room)
    return cursor.count > 0


@stage
def count_step(cursor: View) -> None:
    cursor.done += 1


@stage
def note_failure(cursor: View, run: View, failure: View) -> None:
    failure.run, failure.steps = failure.number, run.steps + cursor.done
