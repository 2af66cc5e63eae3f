"""Any commit, with files laid over it, and its own Bazel server."""
