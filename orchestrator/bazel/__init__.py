"""The only code that knows Bazel."""
