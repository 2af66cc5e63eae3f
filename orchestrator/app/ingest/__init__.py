"""`ingest`: saved event streams, and how they relate to this workspace."""
