"""Reads the single cases of a test out of its XML, JSON or log."""
