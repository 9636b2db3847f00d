"""Learn the way to a depot from every street of a generated town, and draw three of the routes."""

import gridrl
from gridrl.view.route_picture import save_routes

[town] = gridrl.generate_layouts("city_blocks", 1, (41, 101), seed=3)
world = gridrl.Warehouse(town)  # its dock is marked in the bottom right corner
result = gridrl.train(world, seed=0)

routes = [result.route(start) for start in [(0, 0), (40, 0), (0, 100)]]
for route in routes:
    print(f"from {route.start}: {route.length} moves, optimal: {route.optimal}")
print(f"right at every cell: {result.optimal}, after {result.updates:,} updates")

save_routes("route.png", town, routes, result.q[0].max(axis=1).reshape(town.shape))
