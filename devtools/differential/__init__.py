"""Compares our exit codes with plain Bazel's, on generated workspaces, changes and flags."""
