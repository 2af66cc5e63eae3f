"""The tasks behind `./dev`."""
