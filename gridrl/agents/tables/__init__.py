"""Q-tables as rules and explorers see them: `q[state, action]`, `q.best(state)` and so on.

An illegal action holds -inf, so no maximum picks it. Every run's table lies in one flat array, shaped
`(runs, rows, estimates, actions)`. A state's value is the sum of its tiles' rows, and the mean of its estimates.
"""
