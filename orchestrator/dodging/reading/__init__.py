"""Reduces source code in any language to one model of tests and their checks."""
