"""The `dodging` commands."""
