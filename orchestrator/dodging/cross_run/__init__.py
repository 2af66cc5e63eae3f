"""Shows dodging by running: the old tests on the new code, and the new tests on the old."""
