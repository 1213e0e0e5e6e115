"""Learning and evaluating if-then rules."""
