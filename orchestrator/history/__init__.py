"""Where the states and runs of tests are kept."""
