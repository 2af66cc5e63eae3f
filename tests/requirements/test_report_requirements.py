"""`testset report --requirements`, on real BUILD files."""

import csv

PASS, FAIL = {"passed": True, "commit": "c1"}, {"passed": False, "commit": "c2"}
STORED = {
    "good": ("stable", [PASS]),
    "broken": ("stable", [PASS, FAIL]),
    "flaky": ("flaky", [PASS]),
    "young": ("burning_in", [PASS]),
    "off": ("stable", [PASS]),
    "cleared": ("stable", []),
}
DECLARATIONS = """
[test_set_test(name = t + "_wrapped", test = t, requirement_id = t) for t in ["broken", "flaky", "young", "cleared"]]
test_set_test(name = "good_wrapped", test = "good", requirement_id = "1.10", assertion = "=1+1 | <b>naïve</b>")
test_set_test(name = "off_wrapped", test = "off", requirement_id = "off", disabled = "too slow")
test_set(name = "inner", tests = ["good_wrapped", "unrun"])
test_set(name = "outer", subsets = ["inner"], requirement_id = "nested")
test_set(name = "empty", requirement_id = "empty")
test_set(name = "half", tests = ["good"], requirement_id = "shared")
alias(name = "good_alias", actual = "good_wrapped")
test_set(name = "aliased", tests = ["good_alias"], requirement_id = "aliased")
script_test(name = "slow", script = "true", size = "large", tags = ["nightly"])
test_suite(name = "daily", tests = ["good", "slow"], tags = ["-nightly", "manual"])
test_suite(name = "medium", tests = ["good", "slow"], tags = ["+medium"])
test_set(name = "filtered", tests = ["daily", "medium"], requirement_id = "filtered")
test_suite(name = "none", tests = ["good"], tags = ["nightly"])
test_set(name = "filtered_out", tests = ["none"], requirement_id = "filtered_out")
test_set_test(name = "none_wrapped", test = "none", disabled = "this must not disable what the suite leaves out")
"""


def test_only_a_requirement_whose_tests_are_all_stable_and_passed_holds(workspace):
    workspace.package("a", DECLARATIONS, **dict.fromkeys([*STORED, "unrun"], "true"))
    workspace.package("b", 'test_set(name = "other_half", tests = ["t"], requirement_id = "shared")', t="true")
    tests = {f"@@//a:{name}": {"state": state, "history": history} for name, (state, history) in STORED.items()}
    workspace.write(".tests/status", {"tests": tests})

    finished = workspace.testset("report", "--requirements", "--json", "-", "--csv", "r.csv", "--markdown", "r.md")
    assert finished.code == 0, finished.output
    assert {name: (found["status"], found["reason"]) for name, found in finished.json["requirements"].items()} == {
        "1.10": ("holds", "1 stable test passed"),
        "broken": ("fails", "//a:broken: failed"),
        "flaky": ("unproven", "//a:flaky: flaky"),
        "young": ("unproven", "//a:young: not yet stable (burning in)"),
        "cleared": ("unproven", "//a:cleared: left out: no run is recorded"),
        "off": ("unproven", "//a:off: disabled: too slow"),
        "nested": ("unproven", "//a:unrun: left out: no run is recorded"),
        "empty": ("unproven", "//a:empty: lists no tests"),
        "aliased": ("holds", "1 stable test passed"),
        "filtered": ("holds", "1 stable test passed"),
        "filtered_out": ("unproven", "//a:none: lists no tests"),
        "shared": ("unproven", "//b:t: left out: no run is recorded"),
    }
    assert "12 requirements: 3 holding, 8 unproven, 1 failing" in finished.stderr
    with (workspace.root / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["requirement"], row["status"], row["assertion"]) == ("'1.10", "holds", "'=1+1 | <b>naïve</b>")
    assert r"| 1.10 | holds | =1+1 \| \<b\>naïve\</b\> |" in (workspace.root / "r.md").read_text()

    # The package that would keep `shared` from holding is now the one that cannot be read.
    workspace.write("b/BUILD.bazel", "not starlark (")
    finished = workspace.testset("report", "--requirements", "--json", "-")
    assert finished.code == 3
    assert finished.json["summary"]["holds"] == 0
    assert "b/BUILD.bazel" in finished.stderr


def test_it_says_what_it_needs(folder):
    without_bazel = folder.testset("report", "--requirements")
    assert (without_bazel.code, "Bazel was not found" in without_bazel.stderr) == (2, True)
    without_table = folder.testset("report", "--csv", "r.csv")
    assert (without_table.code, "--requirements" in without_table.stderr) == (2, True)
