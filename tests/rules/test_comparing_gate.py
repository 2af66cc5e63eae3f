"""A `ci_gate` that asks for `testset gate`."""

import json

TARGETS = """
load("@rules_test_set//rules:defs.bzl", "ci_gate")
test_set(name = "set", tests = [":old", ":t"])
ci_gate(name = "gate", test_set = ":set", compare_with_base = True, effort = "converge", max_reruns = 1, variant = "v")
ci_gate(name = "pinned", test_set = ":set", compare_with_base = True, base = "no-such-base", time_budget = "5m")
"""


def test_bazel_run_blames_and_bazel_test_keeps_the_other_attributes(sets):
    def blame(report):
        return {label: test["blame"] for label, test in report["tests"].items()}

    workspace = sets.workspace
    workspace.package("pkg", TARGETS, old="false", t="grep -q good pkg/data", outsider="false")
    build = workspace.root / "pkg/BUILD.bazel"
    build.write_text(build.read_text().replace("name = 't',", "name = 't', data = ['data'],"))
    workspace.write("pkg/data", "good")
    workspace.write(".gitignore", "/bazel-*\nMODULE.bazel.lock\n")
    base = workspace.commit()
    workspace.git("switch", "--quiet", "--create", "topic")
    workspace.write("README.md", "Words")
    workspace.commit()

    finished, report = sets.run("//pkg:gate")
    assert (finished.code, report["base"], blame(report)) == (0, base, {"//pkg:old": "base", "//pkg:t": None})
    assert not (workspace.root / ".tests/status").exists()
    finished, report = sets.test("//pkg:gate")
    assert (finished.code, report["tests"]["//pkg:old"]["runs"], "base" in report) == (3, 2, False)

    workspace.write("pkg/data", "bad")
    workspace.commit()
    finished, report = sets.run("//pkg:gate", "--record")
    assert (finished.code, blame(report)["//pkg:t"]) == (1, "change")
    assert list(json.loads((workspace.root / ".tests/status").read_text())["variants"]) == ["v"]


def test_the_base_comes_from_a_flag_then_the_attribute_then_the_ci_system(sets):
    def refusal(*words):
        finished = sets.workspace.bazel("run", *words)
        assert finished.code == 2, finished.output
        return finished.stdout.partition("Error: ")[2]

    sets.workspace.package("pkg", TARGETS, old="true", t="true")
    sets.workspace.commit()
    sets.workspace.environment["BUILDKITE_PULL_REQUEST_BASE_BRANCH"] = "named-by-ci"

    assert "named-by-ci" in refusal("//pkg:gate")
    assert "no-such-base" in refusal("//pkg:pinned")
    assert "from-a-flag" in refusal("//pkg:pinned", "--", "--base=from-a-flag")
