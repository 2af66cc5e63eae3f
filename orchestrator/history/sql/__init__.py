"""History in SQLite or PostgreSQL. Only these modules import SQLAlchemy."""
