"""Plans rounds, records runs, moves tests between states, and judges the outcome."""
