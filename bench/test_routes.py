"""Learning a whole published scenario, beside planning it."""

import os
import tracemalloc
from pathlib import Path

import pytest
from scipy.sparse.csgraph import dijkstra

import gridrl
from gridrl.maps.moves import moves_on


@pytest.mark.parametrize("method", ["Dijkstra", "gridrl"])
@pytest.mark.parametrize(
    ("name", "limit"), [("warehouse-10-20-10-2-1", 1000), ("maze-128-128-1", 1000), ("Berlin_1_256", 64)]
)
def test_scenario(race, name, limit, method):
    if not os.environ.get("GRIDRL_MAPS"):
        pytest.skip("GRIDRL_MAPS does not name the folder of public maps")
    folder = Path(os.environ["GRIDRL_MAPS"]) / "movingai"
    layout = gridrl.load_map(folder / f"{name}.map")
    rows = gridrl.load_scenario(folder / f"{name}-random-1.scen", layout)[:limit]
    graph = moves_on(layout, 8).graph()

    def plan():
        return len(dijkstra(graph, indices=[layout.state(row.goal) for row in rows]))

    def learn():
        """Every route is also driven, cell by cell, which Dijkstra's distances are not."""
        result = gridrl.learn_goals(layout, [row.goal for row in rows], moves=8, seed=0)
        assert all(abs(result.route(row.start, row.goal).length - row.length) <= row.tolerance for row in rows)
        return len(rows)

    job = learn if method == "gridrl" else plan
    noted = race("scenarios", f"{name}, {limit:,} rows", method, job, rounds=3)
    tracemalloc.start()
    job()
    noted["bytes"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
