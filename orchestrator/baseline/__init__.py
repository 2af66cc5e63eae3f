"""Stores a known state of the tests and the build, and says what has changed since."""
