"""Selection through the graphs of real rules and toolchains."""

from tests.languages.sample import LANGUAGES, LIBRARIES, SUMS, column


def selected(workspace, *arguments):
    done = workspace.testset("select", *arguments)
    assert done.code == 0, done.output
    return sorted(done.stdout.split())


def test_a_source_affects_only_its_own_test(sample):
    workspace = sample.workspace
    for language in LANGUAGES:
        assert selected(workspace, "--changed-files", LIBRARIES[language]) == [f"//{language}:test"]
    assert selected(workspace, "--changed-files", "cc/add.h") == ["//cc:test"]
    assert selected(workspace, "--diff-base", "HEAD") == []

    sample.edit("cc", "b + a")
    sample.break_libraries("python")
    done = workspace.run("--regression", "--diff-base", "HEAD", "--state", "all")
    assert (done.code, column(done, "result")) == (1, {"//cc:test": "passed", "//python:test": "failed"}), done.output
    assert done.json["tests"]["//python:test"]["failing_cases"] == SUMS["//python:test"]


def test_a_build_file_affects_the_tests_whose_rules_changed(sample):
    sample.add_rules("cc", "", attributes='copts = ["-DNDEBUG"]')
    sample.add_rules("java", "", attributes='jvm_flags = ["-Dcurrency=yen"]')
    sample.add_rules("python", "# A comment changes no rule.")
    assert selected(sample.workspace, "--diff-base", "HEAD") == ["//cc:test", "//java:test"]
