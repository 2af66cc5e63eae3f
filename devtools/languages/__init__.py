"""Real C++, Python, Java and shell tests, for the tests of the orchestrator."""
