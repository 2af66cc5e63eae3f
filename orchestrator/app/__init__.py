"""One function for each command, which puts the parts together. Nothing here knows of click."""
