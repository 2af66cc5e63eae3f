"""What the rules make, what they refuse, and what `bazel run` of a set does."""

import shutil

import click
import pytest

from devtools import rule_reference
from devtools.environment import PYTHON, ROOT

LOADS = 'load("@rules_test_set//rules:defs.bzl", "ci_gate", "matrix_test_set", "parameterized_test_set")\n'
MATRIX = 'matrix_test_set(name = "bad", test_rule = script_test, script = "true", args = ["{n}"], '
VARIANTS = 'parameterized_test_set(name = "bad", test_rule = script_test, script = "true", '
GATE = 'ci_gate(name = "bad", test_set = ":set", '
MISTAKES = [
    ('test_set_test(name = "bad", test = ":files")', "attribute test: ", "is not a test"),
    ('test_set_test(name = "bad", test = "BUILD.bazel")', "attribute test: ", "is not a test"),
    ('test_set_test(name = "bad", test = ":set")', "attribute test: ", "is a test_set"),
    ('test_set_test(name = "bad", test = ":t", depends_on = [":files"])', "attribute depends_on: ", "is not a test"),
    ('test_set_test(name = "bad", test = ":t", depends_on = [":t"])', "attribute depends_on: ", "itself"),
    ('test_set_test(name = "bad", test = ":t", depends_on = [":set"])', "attribute depends_on: ", ".suite"),
    ('test_set_test(name = "bad", test = ":t", disabled = True)', "'disabled'", "string"),
    ('test_set(name = "bad", tests = [":files"])', "attribute tests: ", "is not a test"),
    ('test_set(name = "bad", tests = [":set"])', "attribute tests: ", "`subsets`"),
    ('test_set(name = "bad", subsets = [":t"])', "attribute subsets: ", "is not a test_set"),
    ('test_set(name = "bad", shard_count = 2)', "attribute shard_count: ", "shard the members"),
    ('ci_gate(name = "bad", test_set = ":t")', "attribute test_set: ", "is not a test_set"),
    (GATE + 'mode = "fast")', "'mode'", "detection"),
    (GATE + 'effort = "some")', "'effort'", "converge"),
    (GATE + "max_reruns = -1)", "attribute max_reruns: ", "at least 0"),
    (GATE + "max_failures = 0)", "attribute max_failures: ", "at least 1"),
    (GATE + 'states = ["solid"])', "attribute states: ", "stable"),
    (GATE + 'time_budget = "soon")', "attribute time_budget: ", "30m"),
    (GATE + 'base = "main")', "attribute base: ", "compare_with_base"),
    (GATE + 'compare_with_base = True, dodging = "main")', "attribute dodging: ", "`base`"),
    (MATRIX + 'parameters = {"n": []})', "attribute parameters: ", "needs a list"),
    (MATRIX + 'parameters = {"n": [1], "unused": [1, 2]})', "attribute parameters: ", "{unused} is in none"),
    (MATRIX + 'parameters = {"n": ["a b", "a/b"]})', "attribute parameters: ", "both make bad_n_a_b_test"),
    (MATRIX + 'parameters = {"n": list(range(10001))})', "attribute parameters: ", "more than 10000"),
    (MATRIX + 'parameters = {"n": [1]}, assertion = "{m}")', "attribute assertion: ", "{m} is not one"),
    (MATRIX + 'parameters = {"n": [1]}, exclude = [{"n": 2}])', "attribute exclude: ", "matches no"),
    (MATRIX + 'parameters = {"n": [1]}, exclude = [{"n": 1}])', "attribute parameters: ", "leaves no test"),
    (VARIANTS + 'variants = [{"args": []}])', "attribute variants: ", "with a name"),
    (VARIANTS + 'variants = [{"name": "a"}, {"name": "a"}])', "attribute variants: ", "both make"),
    ('parameterized_test_set(name = "bad", test_rule = "py_test", variants = [])', "attribute test_rule: ", "rule"),
]


def test_a_wrong_attribute_fails_by_name(sets):
    workspace = sets.workspace
    shared = LOADS + 'filegroup(name = "files")\ntest_set(name = "set", tests = [":t"])\n'
    for number, (mistake, _, _) in enumerate(MISTAKES):
        workspace.package(f"case{number}", shared + mistake, t="true")
    patterns = [f"//case{number}:{name}" for number in range(len(MISTAKES)) for name in ("all", "bad")]

    errors = workspace.bazel("build", "--nobuild", "--keep_going", *patterns).stderr.split("ERROR: ")

    for number, (mistake, attribute, cause) in enumerate(MISTAKES):
        own = [error for error in errors if f"/case{number}/" in error]
        assert any(attribute in error and cause in error for error in own), (mistake, own)


def test_testing_everything_runs_each_test_once_and_installs_nothing(workspace):
    targets = """
test_set_test(name = "first_w", test = ":first")
test_set_test(name = "again_w", test = ":first")
test_set_test(name = "second_w", test = ":second", depends_on = [":first_w", ":inner.suite"])
test_set(name = "inner", tests = [":first_w", ":again_w"])
test_set(name = "set", tests = [":second_w"], subsets = [":inner"])
test_set(name = "empty")
ci_gate(name = "gate", test_set = ":set")
"""
    counted = {name: workspace.counting(name, "true") for name in ("first", "second", "outsider")}
    workspace.package("pkg", LOADS + targets, **counted)
    # With this, any attempt to install fails.
    workspace.environment["TESTSET_PYTHON"] = "/no/such/python"

    def executions_after(*targets):
        finished = workspace.bazel("test", "--nocache_test_results", *targets)
        assert finished.code == 0, finished.output
        return [workspace.executions(name) for name in counted]

    assert executions_after("//...") == [1, 1, 1]
    assert executions_after("//pkg:set.suite", "//pkg:empty.suite") == [2, 2, 1]
    attempt = workspace.bazel("build", "//pkg:set")
    assert attempt.code == 1 and "needs Python 3.11" in attempt.stderr and "rules:python=LABEL" in attempt.stderr


def test_a_test_is_analysed_in_one_configuration_whatever_names_it(sets_on_each_bazel):
    """In a second one, the actions of a cc_test would conflict with its own."""
    workspace = sets_on_each_bazel.workspace
    targets = """
test_set_test(name = "wrapped", test = ":t", depends_on = [":first"])
test_set_test(name = "elsewhere_w", test = ":elsewhere")
matrix_test_set(name = "m", test_rule = script_test, script = "true", args = ["{n}"], parameters = {"n": [1]})
test_set(name = "set", tests = [":wrapped"], subsets = [":m"])
ci_gate(name = "gate", test_set = ":set")
"""
    elsewhere = {"script": "false", "target_compatible_with": ["@platforms//os:windows"]}
    workspace.package("pkg", LOADS + targets, t="true", first="true", elsewhere=elsewhere)

    found = workspace.bazel("cquery", "kind(script_test, deps(//pkg:all))")

    assert sorted(line.split()[0] for line in found.stdout.splitlines()) == [
        f"//pkg:{n}" for n in ("elsewhere", "first", "m_n_1_test", "t")
    ], found.stderr
    everything = workspace.bazel("test", "//...")
    assert everything.code == 0 and "3 tests pass" in everything.output, everything.output


def test_the_label_flag_supplies_the_interpreter(workspace):
    script = f'echo "through our own" >&2; exec "{PYTHON}" "$@"'
    workspace.write("own/python.sh", f"#!/bin/sh\n{script}\n").chmod(0o755)
    workspace.write("own/BUILD.bazel", 'exports_files(["python.sh"])\nfilegroup(name = "two", srcs = glob(["*"]))')
    workspace.environment["TESTSET_PYTHON"] = "/no/such/python"

    def main_with(label):
        flag = f"--@rules_test_set//rules:python={label}"
        return workspace.bazel("run", flag, "@rules_test_set//orchestrator:main", "--", "--help")

    helped = main_with("//own:python.sh")
    assert helped.code == 0 and "burn-in" in helped.stdout and "through our own" in helped.stderr
    assert "must name an executable or one file" in main_with("//own:two").stderr


def test_running_a_set_reuses_the_users_server_environment_and_caches(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    workspace.package("pkg", 'test_set(name = "set", tests = [":fine"])', fine="true")
    # A cached result now holds only for a Bazel that is called with the very same values.
    sets.add_flags("--test_env=PATH", "--test_env=HOME", "--test_env=TZ", "--action_env=PATH")
    workspace.environment |= {"TZ": "JST-9", "PATH": f"{workspace.environment['PATH']}:/the/users/own"}
    # Without a fixed output base, a stray TEST_TMPDIR or HOME would start a second server.
    spy = f'echo "${{TEST_TMPDIR-none}} $HOME" >> {workspace.outside}/calls; exec {workspace.environment["BAZEL"]} "$@"'
    workspace.write("tools/bazel-spy", f"#!/bin/sh\n{spy}\n").chmod(0o755)
    assert workspace.bazel("test", "//pkg:fine").code == 0
    server = workspace.bazel("info", "server_pid").stdout

    finished, report = sets.run("//pkg:set", "--verbose", "--bazel", "tools/bazel-spy")

    assert finished.code == 0, finished.output
    assert report["tests"]["//pkg:fine"]["cached"]
    assert set((workspace.outside / "calls").read_text().splitlines()) == {f"none {workspace.environment['HOME']}"}
    afterwards = workspace.bazel("test", "//pkg:fine")
    assert "discarding analysis cache" not in finished.output + afterwards.output
    assert "(cached) PASSED" in afterwards.output
    assert workspace.bazel("info", "server_pid").stdout == server


def test_matrices_make_named_tests_with_their_own_args_env_and_assertion(sets_on_each_bazel):
    workspace = sets_on_each_bazel.workspace
    targets = """
SHOW = 'echo "$@" "$MODE" "$SHARED"; false'
matrix_test_set(
    name = "m", test_rule = script_test, script = SHOW, args = ["{size}", "$${size}"], env = {"MODE": "{db}"},
    parameters = {"size": [1, 20], "db": {"lite": "sqlite://x", "pg 16": "pg"}}, exclude = [{"db": "pg", "size": 1}],
    assertion = "{db} holds {size} rows", requirement_id = "DB-1",
)
parameterized_test_set(
    name = "p", test_rule = script_test, script = SHOW, args = ["all"], env = {"SHARED": "{name}"},
    assertion = "It is {speed}",
    variants = [
        {"name": "fast", "args": ["-O2"], "env": {"MODE": "opt"}, "parameters": {"speed": "quick"}},
        {"name": "slow", "assertion": "It ends", "disabled": "too slow", "tags": ["external"]},
    ],
)
"""
    workspace.package("pkg", LOADS + targets)

    tests = workspace.run("//pkg:m", "//pkg:p").json["tests"]

    found = {
        label.removeprefix("//pkg:"): (test.get("log_tail", test["result"]), test["wrappers"][0]["assertion"])
        for label, test in tests.items()
    }
    assert found == {
        "m_db_lite_size_1_test": ("1 ${size} sqlite://x", "sqlite://x holds 1 rows"),
        "m_db_lite_size_20_test": ("20 ${size} sqlite://x", "sqlite://x holds 20 rows"),
        "m_db_pg_16_size_20_test": ("20 ${size} pg", "pg holds 20 rows"),
        "p_fast_test": ("all -O2 opt fast", "It is quick"),
        "p_slow_test": ("skipped", "It ends"),
    }
    never_cached = workspace.bazel("query", "attr(tags, external, //pkg:m + //pkg:p)")
    assert never_cached.stdout.split() == ["//pkg:p"]


def test_the_examples_pass_their_gate(sets):
    ignored = shutil.ignore_patterns("MODULE.bazel*", "bazel-*", ".*")
    shutil.copytree(ROOT / "examples", sets.workspace.root / "examples", ignore=ignored)

    finished, report = sets.test("//examples:pull_request")

    assert finished.code == 0
    assert {"//examples:round_trip_base_16_number_255_test", "//examples:clock_tokyo_test"} < report["tests"].keys()


def test_the_rule_reference_follows_the_doc_strings(tmp_path):
    assert (ROOT / "docs/rules.md").read_text() == rule_reference.render(ROOT), "Run ./dev generate."
    shutil.copytree(ROOT / "rules", tmp_path / "rules")
    gate = tmp_path / "rules/private/gate.bzl"

    gate.write_text(gate.read_text().replace("The set to run.", "Some other words."))
    assert "| `test_set` | required | Some other words. |" in rule_reference.render(tmp_path)

    gate.write_text(gate.read_text().replace("variant = None,", "variant = None, secret = 1,"))
    with pytest.raises(click.ClickException, match="secret"):
        rule_reference.render(tmp_path)
