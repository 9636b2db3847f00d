"""The learning step, as stages over a block of lanes. Each lane is one environment of one run."""
