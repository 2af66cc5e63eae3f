"""Reads CI files and scripts: which commands run tests, and whether their failure fails the job."""
