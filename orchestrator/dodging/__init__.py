"""Finds changes that turn the build green by weakening the tests."""
