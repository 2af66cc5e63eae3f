"""Runs a set's members from its runfiles, for where there is no Bazel to call."""
