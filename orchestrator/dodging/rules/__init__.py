"""The rules. Each is written once, against the model."""
