"""The statistics behind every decision, as pure functions."""
