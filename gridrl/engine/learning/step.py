"""One learning step, as a list of loops over a block's lanes. It is written once, for every world, agent and device."""

import numpy as np

from gridrl.compile.stages.program import At, Constant, Copy, Each, Given, If, Node, Pointer, View, Where
from gridrl.engine.learning import progress, stages
from gridrl.engine.learning.block import Block
from gridrl.engine.learning.views import Views
from gridrl.engine.records import TOTALS

Loops = list[Each | Where]
_YES, _NO = Constant(True), Constant(False)


class LearningStep:
    """The pieces of a step. Those that return nodes are for one lane, and the rest are loops.

    An agent that needs the next action is *on-policy*: it chooses that before the update, and is then bound to it.
    """

    def __init__(self, block: Block) -> None:
        self.block, self.views, self._plan, self._source = block, Views(block), block.blueprint, block.blueprint.source
        self.on_policy = "next_action" in self._plan.needs
        self.lane = View(
            **{name: block.env(name) for name in ("elapsed", "episode_return", "ended")},
            **{name: block.outcome[name] for name in ("reward", "terminated")},
            truncated=block.step("truncated", bool),
            total_reward=block.run("reward"),
            time_limit=block.run("time_limit"),
            stream=block.stream,
        )
        self.run = View(
            **{name: block.run(name) for name in (*TOTALS, "stop", "episode_stop")},
            curve=At(Given("curves"), block.run_number),
            shift=At(Given("curve_shift"), 0),
            by_episode=Given("by_episode"),
        )

    def whole(self) -> Loops:
        """For lanes that are runs of their own."""
        return [
            *self.picking_estimate(),
            *([] if self.on_policy else self.choosing()),
            *self.moving(),
            *self.timing(),
            *self.learning(),
            *self.going_on(),
            Where(self.lane.ended, *self.ending(), *self.starting(), *(self.deciding() if self.on_policy else [])),
        ]

    def picking_estimate(self) -> Loops:
        return [Each(stages.pick_estimate(self.views.estimates), vectorised=True)] if self._plan.estimates > 1 else []

    def choosing(self) -> Loops:
        staged = self.views.stages_explorer
        fetching = self._fetching(self.block.env("state")) if staged else []
        return [*fetching, Each(*self._choice(self.views.explorer(staged, ahead=False)), vectorised=staged)]

    def deciding(self) -> list[Node]:
        """Bind the lane to an action."""
        return [*self._choice(self.views.explorer(False, ahead=False)), Copy(self.block.env("undecided"), _NO)]

    def moving(self) -> Loops:
        return [*self._source.moving(self.block)]

    def timing(self) -> Loops:
        return [Each(stages.keep_time(self.lane), vectorised=True), *self._sparing()]

    def learning(self) -> Loops:
        """All that the lanes of a shared table must do in turn."""
        block, views = self.block, self.views
        rounding = [Copy(block.step("rounded_reward", np.float32), self.lane.reward)] * views.stages_rule
        looks_ahead = self.on_policy or "expected_value" in self._plan.needs
        staged = looks_ahead and views.stages_explorer and (views.tiled or not block.shared)
        return [
            Each(stages.add_reward(self.lane), *rounding, vectorised=True),
            *(self._fetching(block.outcome["next_state"]) if staged or views.stages_rule else []),
            *([Each(*self._look_ahead(staged), vectorised=staged)] if looks_ahead else []),
            *self._updating(),
            *([Where(self.lane.ended, stages.update(views.rule(at_end=True)))] if self._plan.rule.at_end else []),
            *(Each(each, vectorised=True) for each in self._following("step")),
        ]

    def going_on(self) -> Loops:
        block = self.block
        carried = {"state": block.outcome["next_state"]}
        if self.on_policy:
            carried["action"] = block.step("next_action", np.int32)
            if "probability" in self._plan.needs:
                carried["probability"] = block.step("next_probability", np.float32)
        elif block.shared:
            carried["undecided"] = _YES
        return [Each(*(Copy(block.env(name), value) for name, value in carried.items()), vectorised=True)]

    def ending(self) -> list[Node]:
        return [progress.end_episode(self.block.cursor, self.run, self.lane), *self._following("episode")]

    def starting(self) -> list[Node]:
        block = self.block
        fresh = {"elapsed": Constant(0), "episode_return": Constant(0.0), "ended": _NO}
        clearing = [
            stages.clear(
                View(items=Pointer(self.views.memory(key)), size=Constant(size) if size else Given(f"size of {key}"))
            )
            for key, (per, _, size) in self._plan.memory.items()
            if per == "episode"
        ]
        resetting = [Copy(block.env(name), value) for name, value in fresh.items()]
        return [*self._source.starting(block), *resetting, Copy(block.env("undecided"), _YES), *clearing]

    def catching_up(self, deciding: bool) -> list[Node]:
        """For a lane whose episode has yet to begin, or that has yet to choose."""
        undecided = [If(self.block.env("undecided"), *self.deciding())] if deciding else []
        return [If(self.lane.ended, *self.starting()), *undecided]

    def _choice(self, explorer: View) -> list[Node]:
        choose = stages.choose_checked if self._plan.explorer.checked else stages.choose
        return [choose(explorer), *([stages.find_probability(explorer)] if "probability" in self._plan.needs else [])]

    def _fetching(self, state: At) -> list[Each]:
        return self.views.fetching(state, counts="visits" in self._plan.explorer.needs)

    def _look_ahead(self, staged: bool) -> list[Node]:
        explorer = self.views.explorer(staged, ahead=True)
        expecting = [stages.find_expected_value(explorer)] if "expected_value" in self._plan.needs else []
        return [*(self._choice(explorer) if self.on_policy else []), *expecting]

    def _sparing(self) -> Loops:
        block, lane, traps = self.block, self.lane, Given("traps")
        if not self._plan.has_traps:
            return []
        fields = {"traps": traps, "first_trap": block.run("first_trap"), "cut_episodes": block.run("cut_episodes")}
        trapped = View(**fields, next_state=block.outcome["next_state"], ended=lane.ended, truncated=lane.truncated)
        return [Where(lane.truncated, stages.spare_unless_trapped(trapped))]

    def _updating(self) -> Loops:
        plan, views = self._plan, self.views
        counting = [stages.count_visit(views.entry)] * ("counts" in plan.flat)
        counting += [stages.find_step_size(views.entry)] * (plan.alpha_by_visits and plan.rule.checked)
        if not views.stages_rule:
            return [Each(*counting, stages.update(views.rule()))]
        return [
            Each(stages.update(views.rule()), vectorised=True),
            *(Each(each) for each in counting),
            Each(stages.settle(views.asked), unrolled=True),
        ]

    def _following(self, unit: str) -> list[Node]:
        """The schedules that move on after each "step", or each "episode"."""
        block, nodes = self.block, []
        for name in self._plan.scheduled[unit]:
            terms = {term: block.run(f"{name}.{unit}.{term}") for term in ("factor", "shift")}
            terms |= {term: block.run(f"{name}.{term}") for term in ("low", "high")}
            nodes.append(stages.follow(View(level=block.run(name), rounded=block.rounded(name), **terms)))
        return nodes


def in_turn(loops: Loops) -> list[Node]:
    """What the loops do to one lane."""
    return [node for loop in loops for node in ([If(*loop.parts)] if isinstance(loop, Where) else loop.parts[1:])]
