"""An alias among a set's members stands for what it names."""

FAR = """
package(default_visibility = ["//visibility:public"])
script_test(name = "moved", script = "false")
script_test(name = "in_suite", script = "true")
script_test(name = "in_subset", script = "true")
test_suite(name = "suite", tests = [":in_suite"])
test_set(name = "subset", tests = [":in_subset"])
"""
BETWEEN = 'alias(name = "step", actual = "//far:moved", visibility = ["//visibility:public"])'
TARGETS = """
alias(name = "chain", actual = "//between:step")
alias(name = "suite", actual = "//far:suite")
alias(name = "subset", actual = "//far:subset")
config_setting(name = "other", define_values = {"choice": "other"})
alias(name = "choice", actual = select({":other": ":unchosen", "//conditions:default": ":chosen"}))
alias(name = "waits_alias", actual = ":waits")
alias(name = "off_alias", actual = ":off")
test_set_test(name = "waits_w", test = ":waits_alias", depends_on = [":chain"])
test_set_test(name = "off_w", test = ":off_alias", disabled = "not yet")
test_set(name = "set", tests = [":chain", ":suite", ":choice", ":waits_w", ":off_w", ":plain"], subsets = [":subset"])

alias(name = "windows_alias", actual = ":windows")
test_set(name = "portable", tests = [":windows_alias", ":plain"])

filegroup(name = "files")
alias(name = "files_alias", actual = ":files")
test_set(name = "mistaken", tests = [":files_alias", ":plain"])
"""


def results(report):
    return {label: test["result"] for label, test in report["tests"].items()}


def test_an_alias_runs_as_the_test_behind_it(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    workspace.package("far", FAR)
    workspace.package("between", BETWEEN)
    windows = {"script": "false", "target_compatible_with": ["@platforms//os:windows"]}
    workspace.package(
        "pkg", TARGETS, plain="true", chosen="true", unchosen="false", waits="true", off="false", windows=windows
    )
    expected = {
        "//far:moved": "failed",
        "//pkg:waits": "dependencies_failed",
        "//pkg:off": "skipped",
        **dict.fromkeys(["//far:in_suite", "//far:in_subset", "//pkg:chosen", "//pkg:plain"], "passed"),
    }

    assert results(workspace.run("//pkg:set").json) == expected
    assert results(sets.test("//pkg:set", "--build_event_binary_file=events")[1]) == expected
    assert workspace.testset("ingest", "events").code == 1
    assert len(workspace.stored("//far:moved")["history"]) == 2

    assert results(workspace.run("//pkg:waits_w").json) == {"//pkg:waits": "passed"}
    portable = workspace.run("//pkg:portable")
    assert (portable.code, results(portable.json)) == (0, {"//pkg:plain": "passed", "//pkg:windows": "skipped"})
    assert workspace.run("//pkg:portable", "//pkg:windows").code == 1
    assert workspace.run("//pkg:mistaken").code != 0
