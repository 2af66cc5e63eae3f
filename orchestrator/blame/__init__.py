"""Whether a change is to blame for a failure, by comparison with its base."""
