"""The same targets give the same results under Bazel and under the local runner."""

RULES = """
def _tool_impl(ctx):
    program, extra = ctx.actions.declare_file(ctx.label.name), ctx.actions.declare_file(ctx.label.name + ".extra")
    ctx.actions.write(program, "#!/bin/sh\\necho tool\\n", is_executable = True)
    ctx.actions.write(extra, "extra")
    return [DefaultInfo(executable = program, files = depset([program, extra]))]

tool = rule(_tool_impl, executable = True)

def _laid_out_impl(ctx):
    text = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(text, ctx.label.name)
    folder = ctx.actions.declare_directory(ctx.label.name + ".folder")
    ctx.actions.run_shell(outputs = [folder], command = "echo inside > %s/file" % folder.path)
    link = ctx.actions.declare_symlink(ctx.label.name + ".link")
    ctx.actions.symlink(output = link, target_path = "../alias")
    runfiles = ctx.runfiles([folder, link], symlinks = {"alias": text}, root_symlinks = {"top/alias": text})
    return [DefaultInfo(files = depset(), runfiles = runfiles)]

laid_out = rule(_laid_out_impl)

def _bare_test_impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".script")
    ctx.actions.write(script, ctx.attr.script, is_executable = True)
    return [DefaultInfo(executable = script), RunEnvironmentInfo(inherited_environment = ctx.attr.inherit)]

bare_test = rule(_bare_test_impl, attrs = {"script": attr.string(), "inherit": attr.string_list()}, test = True)
"""
# These fail on purpose: the report then holds their one line, which must be the same under both runners.
SHOW_ARGS = 'printf "<%s>" "$@"; exit 1'
SHOW_ENVIRONMENT = (
    "env | grep -E '^[A-Z][A-Z_]*=' | grep -vE '^(OLDPWD|SHLVL)=' | sed -E 's,=/.*,=/...,' | sort | xargs; exit 1"
)
SHARDED = 'touch "$TEST_SHARD_STATUS_FILE"; '


def _laid_out(name):
    script = f"cat alias ../top/alias pkg/{name}.link pkg/{name}.folder/file | xargs; exit 1"
    return {"script": script, "data": [f":{name}"]}


TESTS = {
    "passes": "true",
    "exits_3": "exit 3",
    "killed": "kill -KILL $$",
    "invalid_utf8": r"printf 'caf\351 \377\n'; exit 1",
    "args": {
        "script": SHOW_ARGS,
        "args": [
            "$(location data.txt) $(rootpath :tool) $(locations :both) $(execpath data.txt)",
            "$(rootpath @other//:far.txt) $(rlocationpath @other//:far.txt) $(rlocationpath alias)",
            "'two words' \"é $$HOME\" $$(rootpath) $(COMPILATION_MODE) ''",
        ],
        "data": ["data.txt", ":tool", ":alias", ":both", "@other//:far.txt"],
    },
    "data": {
        "script": 'cat "$1" "$TEST_SRCDIR/$2" pkg/..data "pkg/with space é.txt"; grep -c ,other, ../_repo_mapping',
        "args": ["$(rootpath @other//:far.txt)", "$(rlocationpath @other//:far.txt)"],
        "data": ["@other//:far.txt", "..data", "with space é.txt"],
    },
    "source_folder": {"script": "cat pkg/folder/file", "data": ["folder"]},
    "file_in_source_folder": {"script": "cat pkg/folder/file", "data": ["folder/file"]},
    "undeclared_data": "cat pkg/data.txt",
    "layout_one": _laid_out("one"),
    "layout_two": _laid_out("two"),
    "environment": {
        "script": SHOW_ENVIRONMENT,
        "env": {"OWN": "$(rootpath data.txt)", "BOTH": "own"},
        "size": "large",
        "data": ["data.txt"],
    },
    "environment_of_shard": {
        "script": f'{SHARDED}[ "$TEST_SHARD_INDEX" = 0 ] && exit; {SHOW_ENVIRONMENT}',
        "shard_count": 2,
    },
    "folders": '[ "$PWD" = "$TEST_SRCDIR/$TEST_WORKSPACE" ]; [ -z "$(ls -A "$TEST_TMPDIR")" ]; '
    'touch "$TEST_TMPDIR/a" "$TEST_UNDECLARED_OUTPUTS_DIR/a" "$TEST_WARNINGS_OUTPUT_FILE"; ! read -r line',
    "shards_pass": {"script": f'{SHARDED}[ "$TEST_TOTAL_SHARDS" = 3 ]', "shard_count": 3},
    "shards_ignored": {"script": "true", "shard_count": 2},
    "premature": 'touch "$TEST_PREMATURE_EXIT_FILE"',
    "times_out": {"script": "trap 'exit 0' TERM; sleep 600 & wait", "timeout": "short"},
    "retried": {"script": "false", "flaky": True},
    "cases": """echo '<testsuite><testcase name="adds"><failure message="off by one"/></testcase></testsuite>' """
    '> "$XML_OUTPUT_FILE"; exit 1',
    "filtered": {"script": "false", "tags": ["unwanted"]},
    "not_asked_for": {"script": "false", "tags": ["manual"]},
    "disabled": {"script": "false", "tags": ["manual"]},
    "dependent": "true",
}
TARGETS = """
load(":rules.bzl", "bare_test", "laid_out", "tool")
tool(name = "tool")
alias(name = "alias", actual = ":tool")
filegroup(name = "both", srcs = ["data.txt", "..data"])
laid_out(name = "one")
laid_out(name = "two")
bare_test(name = "no_shebang", script = "[[ 1 ]]")
bare_test(name = "no_interpreter", script = "#!/nowhere\\n")
bare_test(name = "inherits", script = '#!/bin/sh\\necho "$SECRET $HOME"; exit 1', inherit = ["SECRET", "HOME"])
test_set_test(name = "disabled_w", test = ":disabled", disabled = "being rewritten")
test_set_test(name = "dependent_w", test = ":dependent", depends_on = [":exits_3"], assertion = "Ça marche")
test_suite(name = "wanted", tags = ["-unwanted"])
test_set(name = "inner", tests = [":disabled_w", ":dependent_w"])
test_set(name = "set", tests = [":wanted", "@other//:far_test"], subsets = [":inner"])
"""
OTHER_TARGETS = """
load(":rules.bzl", "bare_test")
exports_files(["far.txt"])
bare_test(name = "far_test", script = "#!/bin/sh\\n", visibility = ["//visibility:public"])
"""
SHOWN = ("args", "environment", "environment_of_shard", "layout_one", "layout_two", "inherits", "invalid_utf8")


def _write(workspace):
    workspace.write("pkg/rules.bzl", RULES)
    for name in ("pkg/data.txt", "pkg/..data", "pkg/with space é.txt", "pkg/folder/file", "other/far.txt"):
        workspace.write(name, "text\n")
    workspace.write("other/MODULE.bazel", 'module(name = "other")')
    workspace.write("other/rules.bzl", RULES)
    workspace.write("other/BUILD.bazel", OTHER_TARGETS)
    workspace.write(".bazelignore", "other")
    with (workspace.root / "MODULE.bazel").open("a") as module:
        module.write('bazel_dep(name = "other")\nlocal_path_override(module_name = "other", path = "other")\n')
    workspace.package("pkg", TARGETS, **TESTS)
    workspace.environment |= {"SECRET": "for one test", "PASSED_ON": "yes", "STRAY": "for none"}


def _essence(report):
    keys = ("result", "runs", "passes", "blocking", "failing_cases", "wrappers")
    return {
        label.removeprefix("//pkg:"): {key: test.get(key) for key in keys}
        | ({"log": test["log_tail"]} if label.removeprefix("//pkg:") in SHOWN else {})
        | {"timed_out": "timed out" in test["reason"]}
        for label, test in report["tests"].items()
    }


def test_a_set_gives_the_results_that_bazel_gives(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    is_bazel_7 = workspace.bazel("info", "release").stdout.startswith("release 7.")
    _write(workspace)
    timeouts = "2,300,900,3600"
    sets.add_flags(f"--test_timeout={timeouts}", f"--test_env=TESTSET_TEST_TIMEOUT={timeouts}")
    sets.add_flags("--test_env=FIXED=1", "--test_env=BOTH=flag", "--test_env=PASSED_ON", "--nocache_test_results")

    expected = _essence(workspace.run("//pkg:set").json)
    finished, report = sets.test("//pkg:set")

    found = _essence(report)
    assert found.pop("shards_ignored")["result"] == expected.pop("shards_ignored")["result"] == "build_failed"
    assert found["premature"]["result"] == "failed"
    if is_bazel_7:  # it neither sets HOME nor looks for the premature-exit file
        del found["premature"], expected["premature"]
        for name in ("environment", "environment_of_shard"):
            found[name]["log"] = found[name]["log"].replace("HOME=/... ", "")
    assert found == expected
    assert finished.code == 3
    passed = {name for name, test in expected.items() if test["result"] == "passed"}
    assert passed == {
        "@@other~//:far_test" if is_bazel_7 else "@@other+//:far_test",
        "passes",
        "data",
        "source_folder",
        "file_in_source_folder",
        "folders",
        "shards_pass",
        "no_shebang",
    }
    assert {name: test["result"] for name, test in expected.items() if test["result"] not in ("passed", "failed")} == {
        "disabled": "skipped",
        "dependent": "dependencies_failed",
    }
    assert "<pkg/data.txt><pkg/tool>" in expected["args"]["log"]
    assert "PASSED_ON=yes" in expected["environment"]["log"]
    assert expected["layout_two"]["log"] == "twotwotwoinside"
    assert expected["times_out"]["timed_out"] and expected["retried"]["runs"] == 3
    assert expected["cases"]["failing_cases"] == ["adds"]


def test_outside_bazel_test_members_still_get_bazels_environment(sets):
    workspace = sets.workspace
    workspace.package("pkg", 'test_set(name = "set", tests = [":shows"])', shows=f'echo "$@"; {SHOW_ENVIRONMENT}')
    workspace.environment |= {"STRAY": "for none", "WANTED": "yes", "TZ": "JST-9"}
    flags = ["--test_env=WANTED", "--test_arg=extra", "--test_filter=Some", "--test_timeout=77"]

    def shown(report):
        return report["tests"]["//pkg:shows"]["log_tail"]

    assert shown(sets.run("//pkg:set", "--runner", "local")[1]) == shown(workspace.run("//pkg:set").json)
    with_flags = shown(workspace.run("//pkg:set", "--runner", "local", "--", *flags).json)
    assert with_flags == shown(workspace.run("//pkg:set", "--", *flags).json)
    assert "WANTED=yes" in with_flags and "STRAY" not in with_flags
    assert len(workspace.stored("//pkg:shows")["history"]) == 2  # the filtered runs stay out
