"""`run` and burn-in on the tests of real frameworks."""

from tests.languages.sample import LANGUAGES, STEADY, SUMS, TESTS, column


def test_run_tells_a_pass_a_flake_and_a_breakage_apart(sample):
    workspace = sample.workspace
    sample.flake(*LANGUAGES)
    flaked = workspace.run("--effort", "converge")
    assert (flaked.code, column(flaked, "result")) == (0, dict.fromkeys(TESTS, "flake")), flaked.output
    assert column(flaked, "failing_cases") == STEADY

    green = workspace.run()
    assert (green.code, column(green, "result")) == (0, dict.fromkeys(TESTS, "passed")), green.output

    sample.break_libraries(*LANGUAGES)
    broken = workspace.run("--effort", "converge", "--max-reruns", "2")
    assert (broken.code, column(broken, "result")) == (1, dict.fromkeys(TESTS, "failed")), broken.output
    assert column(broken, "failing_cases") == SUMS
    assert all("-1" in error for error in column(broken, "error").values()), column(broken, "error")
