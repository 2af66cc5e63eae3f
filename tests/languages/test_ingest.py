"""`ingest` on the streams of `bazel test` and `bazel coverage`."""

from tests.languages.sample import LANGUAGES, STEADY, SUMS, TESTS, column

# The stand-in Java toolchain cannot measure coverage.
COVERED = ["//cc:test", "//python:test", "//sh:test"]


def ingest(workspace, *command, flags=()):
    """Bazel's exit code for the command, and how `ingest` of its stream finished."""
    stream = workspace.outside / "bep.bin"
    stream.unlink(missing_ok=True)
    code = workspace.bazel(*command, "--keep_going", f"--build_event_binary_file={stream}").code
    return code, workspace.testset("ingest", stream, "--json", "-", *flags)


def test_a_flake_is_let_through_and_a_breakage_is_not(sample):
    workspace, converge = sample.workspace, ["--effort", "converge", "--max-reruns", "1"]
    sample.flake(*LANGUAGES)
    code, flaked = ingest(workspace, "test", "//...", flags=converge)
    assert (code, flaked.code, column(flaked, "result")) == (3, 0, dict.fromkeys(TESTS, "flake")), flaked.output
    assert column(flaked, "failing_cases") == STEADY
    assert [[run["passed"] for run in workspace.stored(test)["history"]] for test in TESTS] == [[False, True]] * 4

    sample.break_libraries(*LANGUAGES)
    workspace.commit()
    code, broken = ingest(workspace, "test", "//...", flags=converge)
    assert (code, broken.code, column(broken, "result")) == (3, 1, dict.fromkeys(TESTS, "failed")), broken.output
    assert column(broken, "failing_cases") == SUMS


def test_the_shards_of_a_framework_are_one_run(sample):
    for language in ("cc", "java"):
        sample.add_rules(language, "", attributes="shard_count = 2")
    sample.break_libraries("cc", "java")
    code, done = ingest(sample.workspace, "test", "//cc:test", "//java:test")
    assert (code, done.code, column(done, "runs")) == (3, 1, {"//cc:test": 1, "//java:test": 1}), done.output
    assert column(done, "failing_cases") == {test: SUMS[test] for test in ("//cc:test", "//java:test")}


def test_a_coverage_stream_is_judged_like_any_other(sample):
    workspace = sample.workspace
    code, green = ingest(workspace, "coverage", *COVERED)
    assert (code, green.code, column(green, "result")) == (0, 0, dict.fromkeys(COVERED, "passed")), green.output
    assert "SF:cc/add.cc" in (workspace.root / "bazel-testlogs/cc/test/coverage.dat").read_text()

    sample.break_libraries(*LANGUAGES)
    workspace.commit()
    code, broken = ingest(workspace, "coverage", *COVERED, flags=["--effort", "converge", "--max-reruns", "1"])
    assert (code, broken.code, column(broken, "result")) == (3, 1, dict.fromkeys(COVERED, "failed")), broken.output
    assert column(broken, "failing_cases") == {test: SUMS[test] for test in COVERED}


def test_a_flake_under_coverage_is_let_through_by_a_rerun_under_coverage(sample):
    workspace, converge = sample.workspace, ["--effort", "converge", "--max-reruns", "1"]
    # A rerun without coverage would pass, and must excuse nothing.
    uncovered = """sh_test(name = "uncovered", srcs = ["uncovered.sh"])"""
    workspace.write("sh/uncovered.sh", '#!/bin/sh\n[ -z "$COVERAGE" ]\n').chmod(0o755)
    sample.add_rules("sh", uncovered)
    workspace.commit()
    sample.flake(*LANGUAGES)
    code, flaked = ingest(workspace, "coverage", *COVERED, flags=converge)
    assert (code, flaked.code, column(flaked, "result")) == (3, 0, dict.fromkeys(COVERED, "flake")), flaked.output
    assert column(flaked, "failing_cases") == {test: STEADY[test] for test in COVERED}

    code, broken = ingest(workspace, "coverage", "//sh:uncovered", flags=converge)
    assert (code, broken.code, column(broken, "result")) == (3, 1, {"//sh:uncovered": "failed"}), broken.output
