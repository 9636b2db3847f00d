"""The colours that pictures share. The strong ones are Okabe and Ito's, which colour-blind readers can tell apart."""

FLOOR, WALL, RULING = "#f6f4ee", "#39424e", "#ddd9cc"
INK, FAINT, PAPER = "#1d232b", "#98a0ab", "#ffffff"
AGENT, GOAL, START, DANGER = "#0072b2", "#009e73", "#e69f00", "#d55e00"
ROUTES = ("#d55e00", "#1d232b", "#e69f00", "#cc79a7", "#7b3294", "#8c510a")
