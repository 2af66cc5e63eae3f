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


def test_burn_in_promotes_the_steady_and_catches_the_flaky(sample):
    workspace = sample.workspace
    # Five passes make a test stable, and one early failure makes it flaky.
    workspace.write(".test_set_config", {"min_reliability": 0.9})
    workspace.commit()
    assert workspace.testset("burn-in", "//...").code == 0
    sample.flake("cc", "java")
    assert workspace.run().code == 1

    burnt = workspace.run("--effort", "converge")
    assert burnt.code == 0, burnt.output
    assert column(burnt, "state") == dict(zip(TESTS, ["flaky", "flaky", "stable", "stable"], strict=True))

    assert workspace.testset("deflake", "//cc:test", "//java:test").code == 0
    again = workspace.run("--effort", "converge")
    assert (again.code, column(again, "state")) == (0, dict.fromkeys(TESTS, "stable")), again.output
    histories = [[run["passed"] for run in workspace.stored(test)["history"]] for test in TESTS]
    assert histories == [[True] * 35] * 2 + [[True] * 5] * 2, "a fix must rule out a rate of 10%"


def test_code_that_does_not_compile_blocks_and_the_other_tests_run(sample):
    sample.edit("cc", "a + nothing")
    sample.edit("java", "a + nothing")
    done = sample.workspace.run("--effort", "converge")
    assert done.code == 1, done.output
    assert column(done, "result") == dict(zip(TESTS, ["build_failed", "build_failed", "passed", "passed"], strict=True))
