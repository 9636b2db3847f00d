"""An agent is an update rule, an explorer and schedules, each a pure function of one transition."""
