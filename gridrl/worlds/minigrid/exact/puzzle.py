"""One episode with no chance, as a graph to search. Its edges come from the rules that environments run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gridrl.compile.jit import index, kernel
from gridrl.compile.rng import resolve_seed
from gridrl.worlds.minigrid import pcg64, states
from gridrl.worlds.minigrid.cells import EMPTY
from gridrl.worlds.minigrid.rules import Task, act
from gridrl.worlds.minigrid.scene import NOWHERE, Scene

Nodes = NDArray[np.uint8]  # a row for each: a grid with a margin of one, and then the `_AGENT`'s fields

ACTIONS = 7
X, Y, DIRECTION, CARRYING = range(-4, 0)
AT_ONCE = 2**12  # nodes to expand

_AGENT = ("x", "y", "direction", "carrying")


class Children(NamedTuple):
    """Child `i` is that of node `i // ACTIONS` by action `i % ACTIONS`."""

    nodes: Nodes
    outcomes: NDArray[np.uint8]
    differ: NDArray[np.bool_]  # from their parents


class Puzzle:
    """From the start of the episode of `seed`, or if that is None, from `state`."""

    def __init__(self, world: Any, seed: int | None, state: Any) -> None:
        self.world, self.seed = world, seed
        self._rules = rules = states.new_rules(self.world.family, world.max_steps, 1, margin=1)
        self.shape, self.task = rules.shape, rules.task
        if seed is None:
            states.write(self.world.family, rules, np.reshape(state, -1))
        else:
            pcg64.put(rules.envs, [0], pcg64.seeded_as_numpy([resolve_seed(seed)]))
            rules.envs["x"], rules.envs["carrying"] = NOWHERE, EMPTY
            self.world.family.lay_out(states.first_scene(rules))
        self.start, self.mission = self._node(rules), int(rules.envs["mission"][0])
        self.steps_left = world.max_steps - int(rules.envs["steps"][0])

    def children(self, nodes: Nodes) -> Children:
        count = ACTIONS * len(nodes)
        children = Children(nodes.repeat(ACTIONS, axis=0), np.empty(count, np.uint8), np.empty(count, bool))
        _act_on_all(states.first_scene(self._rules), self.task, nodes, children)
        return children

    def places(self, nodes: Nodes) -> NDArray[np.int64]:
        """Where in its grid each node's agent is."""
        return self.shape.origin + nodes[..., Y].astype(np.int64) * self.shape.stride + nodes[..., X]

    def region(self, passable: NDArray[np.bool_], places: Any) -> NDArray[np.bool_]:
        """By place, whether it is joined to any of `places` through the passable ones."""
        rows = ndimage.label(passable[:-1].reshape(-1, self.shape.stride))[0]  # the last place is a row's margin alone
        labels = np.append(rows, 0)
        return np.isin(labels, labels[places]) & passable

    def node_of(self, state: Any) -> Nodes:
        rules = states.new_rules(self.world.family, 1, 1, margin=1)
        states.write(self.world.family, rules, np.reshape(state, -1))
        return self._node(rules)

    def state_of(self, node: Nodes) -> np.void:
        rules = self._rules._replace(grids=node[None, :X], envs=self._rules.envs.copy())
        for name, value in zip(_AGENT, node[X:], strict=True):
            rules.envs[name] = value
        return states.read(self.world.family, rules)[0]

    def _node(self, rules: Any) -> Nodes:
        return np.append(rules.grids[0], [rules.envs[name][0] for name in _AGENT]).astype(np.uint8)


def keys_of(nodes: Nodes) -> list[bytes]:
    return np.ascontiguousarray(nodes).view(f"V{nodes.shape[1]}").ravel().tolist()


def nodes_of(keys: list[bytes]) -> Nodes:
    return np.frombuffer(bytearray().join(keys), np.uint8).reshape(len(keys), -1)


@kernel
def _act_on_all(scratch: Scene, task: Task, parents: Nodes, children: Children) -> None:
    env = scratch.env
    for child in range(len(children.nodes)):
        node, parent, differs = children.nodes[child], parents[child // ACTIONS], False
        env["x"], env["y"], env["direction"], env["carrying"] = node[X], node[Y], node[DIRECTION], node[CARRYING]
        children.outcomes[child] = act(Scene(node, env, scratch.notes, scratch.shape), task, child % ACTIONS)
        node[X], node[Y], node[DIRECTION], node[CARRYING] = env["x"], env["y"], env["direction"], env["carrying"]
        for place in range(len(node)):
            differs |= node[index(place)] != parent[index(place)]
        children.differ[child] = differs
