"""Finds the commit that broke a test, or made it flaky, when any one run may mislead."""
