"""Which tests a change can break, and which change broke a test."""
