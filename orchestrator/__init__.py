"""A test orchestrator for Bazel that tells you which red tests are real."""
