"""One file for each language: how its frameworks declare, skip and parameterise a test."""
