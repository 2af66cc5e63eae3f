"""What becomes of the affected tests: their order, the limits, the run and the exit code."""

import json
import shutil

import pytest

READS = {"script": "true", "data": ["a.txt"]}


def record(runs=(), state="stable"):
    return {"state": state, "history": list(runs)}


def test_select_lists_what_bazel_test_can_take(workspace):
    extra = """
filegroup(name = "library", srcs = ["a.txt"])
filegroup(name = "for_windows", srcs = ["a.txt"], target_compatible_with = ["@platforms//os:windows"])
test_set_test(name = "wrapped", test = ":flaky", depends_on = [":setup"])
test_set_test(name = "off", test = ":disabled", disabled = "broken")
test_set(name = "set", tests = [":wrapped"])
"""
    windows = {**READS, "target_compatible_with": ["@platforms//os:windows"]}
    manual = {**READS, "tags": ["manual"]}
    workspace.package(
        "p", extra, flaky=READS, disabled=READS, windows=windows, by_hand=manual, setup="true", idle="true"
    )
    workspace.write("p/a.txt", "a")
    workspace.set_states({"//p:flaky": "flaky"})
    listed = workspace.testset("select", "--changed-files=p/a.txt", "--build-targets")
    assert (listed.code, listed.stdout.split()) == (0, ["//p:flaky", "//p:setup", "//p:library"])
    assert "Affected, but disabled: //p:disabled" in listed.stderr
    targets = workspace.outside / "targets.txt"
    targets.write_text(listed.stdout)
    assert workspace.bazel("test", f"--target_pattern_file={targets}").code == 0
    none_stable = workspace.testset("select", "//p:set", "--changed-files=p/a.txt", "--state=stable")
    assert (none_stable.code, none_stable.stdout) == (4, "")
    assert "testset run //p:flaky" in none_stable.stderr


def test_each_sign_raises_a_test_and_limits_drop_the_last(workspace):
    shared = 'filegroup(name = "near", srcs = ["a.txt"])\nfilegroup(name = "far", srcs = [":near"])'
    tests = {
        name: {"script": "true", "data": [":near", f"{name}.txt"]} for name in ("plain", "paired", "failed", "slow")
    }
    tests["distant"] = {"script": "true", "data": [":far", "distant.txt"]}
    tests |= {name: {"script": "true", "data": [f"{name}.txt"], "tags": ["local"]} for name in ("peeks", "stranger")}
    workspace.package("p", shared, **tests)
    for name in ("a", *tests):
        workspace.write(f"p/{name}.txt", "0")
    start = workspace.commit()
    for name in ("a", "paired", "peeks"):
        workspace.write(f"p/{name}.txt", "1")
    workspace.commit()
    workspace.write("p/a.txt", "2")
    breaking = workspace.commit()
    history = {
        "@@//p:failed": record([{"passed": False, "commit": breaking}, {"passed": True, "commit": start}]),
        "@@//p:plain": record([{"passed": False, "commit": start}, {"passed": True, "commit": start}]),
        "@@//p:slow": record([{"passed": True, "commit": start, "duration_ms": 60_000}]),
    }
    workspace.write(".tests/status", {"tests": history})
    workspace.write("p/a.txt", "3")

    def select(*limits):
        return workspace.testset("select", "--diff-base=HEAD", "--json=-", *limits).json

    ranked = [f"//p:{name}" for name in ("failed", "paired", "plain", "peeks", "distant", "slow")]
    selection = select()
    assert selection["selected"] == ranked
    assert "tagged local" in selection["tests"]["//p:peeks"]["reason"]
    assert select("--max-test-percentage=30")["selected"] == ranked[:2]
    assert select("--time-budget=30s")["left_out"] == {"//p:slow": "--time-budget"}
    # Neither `paired` nor `peeks` is stable, so what they changed with counts only where states are named.
    run = ("--regression", "--diff-base=HEAD", "--no-record")
    unproven = workspace.run(*run).json["selection"]["tests"]
    assert "//p:peeks" not in unproven and unproven["//p:paired"]["score"] < selection["tests"]["//p:paired"]["score"]
    assert workspace.run(*run, "--state=all").json["selected"] == ranked


def test_a_regression_run_takes_every_affected_test_unless_states_are_named(workspace):
    checks = {"script": "grep -q good p/a.txt", "data": ["a.txt"]}
    wrapper = 'test_set_test(name = "wrapped", test = ":stable", depends_on = [":setup"])'
    workspace.package("p", wrapper, stable=READS, new=checks, setup="true", unrelated="false")
    workspace.write("p/a.txt", "good")
    workspace.set_states({"//p:stable": "stable", "//p:unrelated": "stable"})
    workspace.commit()
    untouched = workspace.run("--regression", "--diff-base=HEAD")
    assert (untouched.code, untouched.json["verdict"], untouched.json["tests"]) == (0, "pass", {})
    assert "affects no test" in untouched.stderr

    workspace.write("p/a.txt", "bad")
    every = workspace.run("--regression", "--diff-base=HEAD", "--no-record")
    assert (every.code, every.json["tests"]["//p:new"]["result"]) == (1, "failed")
    stable_only = workspace.run("--regression", "--diff-base=HEAD", "--state=stable")
    assert (stable_only.code, list(stable_only.json["tests"])) == (0, ["//p:setup", "//p:stable"])
    assert stable_only.json["affected"] == ["//p:new", "//p:stable"]
    assert "Run: testset run //p:new" in stable_only.stderr
    gate = workspace.run("--regression", "--diff-base=HEAD", "--state=all", "--mode=detection")
    assert (gate.code, gate.json["tests"]["//p:new"]["result"]) == (1, "failed")
    assert gate.json["selection"]["changed_files"] == ["p/a.txt"]
    assert workspace.run("//p:new", "--regression", "--diff-base=HEAD", "--state=stable").code == 4


def test_a_broken_build_is_never_green(workspace):
    workspace.package("tool", 'genrule(name = "g", srcs = ["a.txt"], outs = ["out"], cmd = "grep good $< > $@")')
    workspace.write("tool/a.txt", "good")
    workspace.package("library", 'filegroup(name = "f", visibility = ["//visibility:public"])')
    workspace.package("user", t={"script": "true", "data": ["//library:f"]})
    workspace.package("other", t="true")
    workspace.commit()
    gate = ("--regression", "--diff-base=HEAD", "--state=all")

    workspace.write("tool/a.txt", "bad")
    compile_error = workspace.run(*gate)
    assert (compile_error.code, compile_error.json["affected"]) == (1, [])
    assert "//tool:g" in compile_error.json["build_errors"][0]

    workspace.write("tool/a.txt", "good")
    workspace.package("library", 'filegroup(name = "f")')
    hidden = workspace.run(*gate)
    assert (hidden.code, hidden.json["tests"]["//user:t"]["result"]) == (1, "build_failed")
    assert workspace.run("--regression", "--diff-base=HEAD", "--state=stable").code == 1

    workspace.git("checkout", "--quiet", "library")
    workspace.write("other/BUILD.bazel", "script_test(")
    syntax_error = workspace.run(*gate)
    assert syntax_error.code == 1
    assert "other/BUILD.bazel" in json.dumps(syntax_error.json["build_errors"])
    listed = workspace.testset("select", "--diff-base=HEAD")
    assert listed.code == 1
    assert "The list is incomplete" in listed.stderr


@pytest.mark.parametrize("which", ["workspace", "oldest_workspace"])
@pytest.mark.bazel
def test_a_package_or_suite_that_does_not_load_blocks_whatever_the_console_shows(request, which):
    workspace = request.getfixturevalue(which)
    workspace.package("p", t="true")
    workspace.write("broken/BUILD", 'filegroup(name = "f")\nfail("half way")')
    change = ("--changed-files=broken/BUILD", "--")
    assert workspace.bazel("test", "--keep_going", "//...").code == 1  # an answer that Bazel would gladly repeat
    assert workspace.run("--regression", *change, "--show_timestamps", "--color=yes", "--curses=yes").code == 1
    workspace.write("broken/BUILD", 'load(":gone.bzl", "macro")')
    for patterns in (["//..."], ["//p:t", "//broken:all"]):
        silent = workspace.testset("select", *patterns, *change, "--ui_event_filters=-error,-warning")
        assert (silent.code, "broken" in silent.stderr) == (1, True)
    for tags, code in (([], 1), (["manual"], 0)):
        workspace.write("broken/BUILD", f'test_suite(name = "s", tests = ["//p:deleted"], tags = {tags})')
        assert workspace.testset("select", *change).code == workspace.bazel("test", "//...").code == code


@pytest.mark.parametrize("which", ["workspace", "oldest_workspace"])
@pytest.mark.bazel
def test_filters_of_the_console_hide_no_answer_of_bazels(request, which):
    workspace = request.getfixturevalue(which)
    workspace.package("p", reads={"script": "true", "data": ["a.txt"]}, other="true")
    workspace.write("p/a.txt", "")
    rc = (workspace.root / ".bazelrc").read_text()
    workspace.write(".bazelrc", f"{rc}common --ui_event_filters=-info,-stdout,-stderr\n")
    done = workspace.run("--regression", "--changed-files=p/a.txt")
    assert (done.code, [*done.json["tests"]], done.json["notes"]) == (0, ["//p:reads"], [])
    assert workspace.stored("//p:reads")["history"][0]["inputs"].startswith("fp:")


@pytest.mark.parametrize("which", ["workspace", "oldest_workspace"])
@pytest.mark.bazel
def test_a_test_that_a_filter_removes_is_still_built(request, which):
    workspace = request.getfixturevalue(which)
    compiles = 'genrule(name = "g", srcs = ["a.txt"], outs = ["out"], cmd = "grep good $< > $@", tags = ["manual"])'
    tagged, large = ({"script": "false", "data": ["out"], **more} for more in ({"tags": ["slow"]}, {"size": "large"}))
    workspace.package("p", compiles, tagged=tagged, large=large, kept="true")
    change = ("--regression", "--changed-files=p/a.txt", "--", "--test_tag_filters=-slow", "--test_size_filters=-large")
    workspace.write("p/a.txt", "good")
    builds = workspace.run(*change)
    assert (builds.code, builds.json["selection"]["build_targets"]) == (0, ["//p:large", "//p:tagged"])
    workspace.write("p/a.txt", "bad")
    assert workspace.run(*change).code == 1
    assert workspace.run(*change, "--build_tests_only").code == 0


def test_a_test_that_the_patterns_did_not_take_at_the_base_is_affected(workspace):
    def declare(disabled, wrappers, members):
        wrapper = 'test_set_test(name = "{0}_w", test = ":{0}", disabled = "{1}", depends_on = [":setup"])'
        lines = [wrapper.format(name, disabled) for name in wrappers] + [f'test_suite(name = "s", tests = {members})']
        tests = dict.fromkeys(("enabled", "unwrapped", "other"), "true")
        workspace.package("p", "\n".join(lines), setup=READS, joined={"script": "true", "tags": ["manual"]}, **tests)

    workspace.write("p/a.txt", "a")
    declare("broken", ["enabled", "unwrapped"], [":other"])
    workspace.commit()
    declare("", ["enabled"], [":other", ":joined"])
    workspace.write("p/a.txt", "b")
    listed = workspace.testset("select", "--diff-base=HEAD")
    assert sorted(listed.stdout.split()) == ["//p:enabled", "//p:joined", "//p:setup", "//p:unwrapped"]


def test_a_dependency_outside_a_relative_pattern_comes_along(workspace):
    public = {"script": "true", "visibility": ["//visibility:public"]}
    workspace.package(
        "q", 'test_set_test(name = "w", test = ":setup", visibility = ["//visibility:public"])', setup=public
    )
    workspace.package("p", 'test_set_test(name = "w", test = ":t", depends_on = ["//q:w"])', t=READS)
    workspace.write("p/a.txt", "a")
    assert workspace.testset("select", "...", "--changed-files=a.txt", cwd="p").stdout == "//p:t\n//q:setup\n"


def test_enabling_a_test_affects_it(workspace):
    workspace.package("p", 'test_set_test(name = "w", test = ":t", disabled = "broken")', t="true", other="true")
    workspace.commit()
    workspace.package("p", 'test_set_test(name = "w", test = ":t")', t="true", other="true")
    assert workspace.testset("select", "--diff-base=HEAD").stdout == "//p:t\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["select"], "--diff-base REF or with --changed-files"),
        (["run", "--regression"], "--diff-base REF or with --changed-files"),
        (["select", "--diff-base=main", "--changed-files=a"], "in one way"),
        (["run", "--diff-base=main", "--state=all"], "--diff-base goes with --regression"),
        (["select", "--diff-base=mian"], "Did you mean main?"),
        (["select", "--diff-base=origin/main"], "git fetch origin"),
        (["select", "--diff-base=--output=x"], "knows no commit called"),
        (["select", "--diff-base=main", "--max-test-percentage=nan"], "from 0 to 100"),
    ],
)
def test_a_change_that_is_not_well_named_is_refused(folder, arguments, message):
    folder.commit()
    finished = folder.testset(*arguments)
    assert (finished.code, finished.stdout) == (2, "")
    assert message in finished.stderr


def test_a_named_file_must_have_existed(folder):
    for name in ("docs/x.md", "lib/a.txt", "old/long gone.txt", "lib/[a].txt"):
        folder.write(name, "")
    folder.commit()
    folder.git("rm", "--quiet", "-r", "old")
    folder.commit()
    (folder.root / "lib/[a].txt").unlink()
    for names in ("docs/x.md lib/a.txt", "lib/a.txt,lib/b.txt", "lib/*.txt", "lib/[a].txt,old/gone.txt"):
        refused = folder.testset("select", "--changed-files", names)
        assert (refused.code, "does not exist" in refused.stderr) == (2, True), names
    taken = folder.testset("select", "--changed-files=old/long gone.txt,old,[a].txt", cwd="lib")
    assert "Bazel was not found" in taken.stderr
    shutil.rmtree(folder.root / ".git")
    assert "commas" in folder.testset("select", "--changed-files=docs/x.md lib/a.txt").stderr


def test_a_shallow_clone_gets_the_command_that_mends_it(folder):
    folder.commit("Base")
    folder.git("branch", "topic")
    folder.commit("Main moves on")
    folder.git("switch", "--quiet", "topic")
    folder.commit("Topic")
    for name, branches in (("one", "--single-branch"), ("all", "--no-single-branch")):
        folder.git("clone", "--quiet", "--depth=1", branches, folder.root.as_uri(), name)
        refused = folder.testset("select", "--diff-base=origin/main", cwd=name)
        assert (refused.code, "shallow clone" in refused.stderr) == (2, True)
        assert folder.call("sh", "-c", refused.stderr.partition("run: ")[2], cwd=name).code == 0
        assert "Bazel was not found" in folder.testset("select", "--diff-base=origin/main", cwd=name).stderr
