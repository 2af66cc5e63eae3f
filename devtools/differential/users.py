"""What stands at the end of a strand, and fails when its files are wrong: a test, or something else that is built."""

from collections.abc import Callable
from typing import Any

from devtools.differential.draft import INCOMPATIBLE, RULES_FILE, Draft, Rule
from devtools.differential.edits import append, substitute

# Bazel fails a sharded test that does not touch this file.
_SHARDS = 'touch "${TEST_SHARD_STATUS_FILE:-$TEST_TMPDIR/shard}"'
_READS = "if find -L . -name '*.txt' -exec cat {} + | grep wrong; then exit 1; fi"
_SCRIPT = f'{_SHARDS}; {_READS}; [ "$WEATHER" != wrong ]; [ "$1" != wrong ]'
_REPORT = """echo '<testsuite><testcase name="a">{}</testcase></testsuite>' > "$XML_OUTPUT_FILE\""""
_ENDINGS = {
    "it fails": "exit 1",
    "it is killed": "kill -9 $$",
    "it exits as Bazel does when it has no tests": "exit 4",
    "it exits early": 'touch "$TEST_PREMATURE_EXIT_FILE"',
    "it fails, and reports a pass": f"{_REPORT.format('')}; echo PASSED; exit 1",
    "it passes, and reports a failure": f"{_REPORT.format('<failure/>')}; echo ERROR: FAILED",
}
_SEEDED_ENDINGS = {
    "it fails without a seed": '[ "${TEST_RANDOM_SEED:-301}" != 301 ]',
    "it fails without a run number": '[ -n "$TEST_RUN_NUMBER" ]',
    "it fails with any seed": '[ -z "$TEST_RANDOM_SEED" ]',
    "it fails with the first seed, or none": '[ "${TEST_RANDOM_SEED:-1}" != 1 ]',
    "it fails with the second seed": '[ "$TEST_RANDOM_SEED" != 2 ]',
}
_TRAITS: tuple[dict[str, Any], ...] = (
    *[{}] * 4,
    {"shard_count": 2},
    {"shard_count": 2},
    {"flaky": True},
    {"size": "small"},
    {"local": True},
    {"tags": ["exclusive"]},
    {"tags": ["external"]},
    {"tags": ["no-cache"]},
)
_FILTERS: tuple[tuple[str, dict[str, Any], dict[str, Any]], ...] = (
    ("--test_tag_filters=-slow", {"tags": ["slow"]}, {"tags": []}),
    ("--test_size_filters=-large", {"size": "large"}, {"size": "small"}),
    ("--test_timeout_filters=-eternal", {"timeout": "eternal"}, {"timeout": "short"}),
)
"""A flag, the attributes of a test that it removes, and those of one that it keeps."""


def add_test(draft: Draft, *data: str) -> Rule:
    """A test that runs, and passes."""
    traits = draft.random.choice(_TRAITS)
    kind = "script_test"
    if draft.chance(0.2):
        kind, traits = "other_test", {**traits, "env_inherit": ["WEATHER"]}
        draft.offer("environment", "a variable that a test inherits is wrong", environment={"WEATHER": "wrong"})
    test = draft.add(kind, draft.odd_name("t", 0.4), script=_SCRIPT, data=list(data), **traits)
    if "#" in test.name:  # what is left of the label if it is cut there
        draft.add("script_test", test.name.partition("#")[0], test.package, script="true")
    draft.tests.append(test)
    _offer_faults(draft, test)
    return test


def _offer_faults(draft: Draft, test: Rule) -> None:
    def offer(topic: str, name: str, ending: str, unsteady: bool = False, **attributes: Any) -> None:
        step = test.changed(script=f"{_SCRIPT}; {ending}", **attributes)
        draft.offer(topic, f"{test.label}: {name}", step, unsteady_test=test.label if unsteady else None)

    for name, ending in _ENDINGS.items():
        offer("test", name, ending)
    for name, ending in _SEEDED_ENDINGS.items():
        offer("seed", name, ending, unsteady=True)
    offer("shards", "one shard fails", '[ "$TEST_SHARD_INDEX" != 1 ]', shard_count=3)
    offer("shards", "it fails unless it is sharded", '[ -n "$TEST_TOTAL_SHARDS" ]')
    draft.offer("shards", f"{test.label} ignores its shards", test.changed(script="true", shard_count=2))
    # Every other attempt fails, so it is always green with Bazel's retries, whatever ran before.
    mark = '"$TEST_SRCDIR/../attempt-$TEST_RUN_NUMBER-$TEST_SHARD_INDEX"'
    toggle = f"rmdir {mark} || {{ mkdir {mark}; exit 1; }}"
    offer("test", "it passes when Bazel tries again", toggle, unsteady=True, flaky=True, tags=["no-sandbox"])
    draft.offer("test", f"{test.label} gets a wrong argument", test.changed(args=["wrong"]))
    draft.offer("test", f"{test.label} is deleted", test.removed())
    draft.offer("test", f"{test.label} needs a missing file", test.changed(data=["missing.txt"]))


def _test(draft: Draft, label: str) -> None:
    add_test(draft, label)


def _checked(draft: Draft, label: str, **attributes: Any) -> str:
    return draft.add("check", draft.name("check"), srcs=[label], tags=["manual"], **attributes).label


def _filtered_test(draft: Draft, label: str) -> None:
    """Bazel builds it, though it does not run it."""
    flag, removed, _ = draft.random.choice(_FILTERS)
    draft.flag(flag, command="test")
    data = [_checked(draft, label)]
    test = draft.add("script_test", draft.odd_name("filtered", 0.2), script="true", data=data, **removed)
    draft.targets.append(test)
    draft.offer("filtered test", "it needs a missing file", test.changed(data=["missing.txt"]))
    draft.offer("filtered test", "it fails", test.changed(script="false"))


def _suite(draft: Draft, label: str) -> None:
    """Only the suite reaches its test."""
    test = draft.add("script_test", draft.odd_name("member", 0.3), script=_SCRIPT, data=[label], tags=["manual"])
    red = draft.add("script_test", draft.name("outsider"), script="false", tags=["manual"])
    inner = draft.add("test_suite", draft.name("inner"), tests=[test.label], tags=["manual"])
    draft.targets.append(draft.add("test_suite", draft.odd_name("suite", 0.2), tests=[inner.label]))
    draft.offer("suite", "a failing test joins it", inner.changed(tests=[test.label, red.label]))
    draft.offer("suite", "its test is deleted", test.removed())
    draft.offer("suite", "its test fails", test.changed(script="false"))


def _aliased_test(draft: Draft, label: str) -> None:
    data = [_checked(draft, label)] if draft.chance(0.5) else [label]
    test = draft.add("script_test", draft.name("actual"), script=_SCRIPT, data=data, tags=["manual"])
    red = draft.add("script_test", draft.name("outsider"), script="false", tags=["manual"])
    alias = draft.add("alias", draft.name("known_as"), actual=test.label)
    draft.targets.append(alias)
    draft.offer("aliased test", "the alias leads to a failing test", alias.changed(actual=red.label))
    draft.offer("aliased test", "it fails", test.changed(script="false"))


def _other_target(draft: Draft, label: str) -> None:
    group = draft.random.choice(["", "", "extra", "_validation"])
    if group == "extra":
        draft.flag("--output_groups=+extra")
    draft.targets.append(draft.add("check", draft.odd_name("binary", 0.3), srcs=[label], group=group))


def _validation(draft: Draft, label: str) -> None:
    add_test(draft, _checked(draft, label, group="_validation"))


def _aspect(draft: Draft, label: str) -> None:
    if not draft.is_first("aspect"):
        _test(draft, label)
        return
    rules = draft.add("filegroup", "lint_rules", "settings", srcs=[label], tags=["manual"])
    draft.flag("--aspects=//defs:rules.bzl%lint", "--output_groups=+lint")
    draft.offer("aspect", "its input is deleted", rules.removed())
    draft.offer("aspect", "its action fails", substitute(RULES_FILE, '".lint")', '".lint", forbidden = ".")'))


def _run_under(draft: Draft, label: str) -> None:
    if not draft.is_first("run under"):
        _test(draft, label)
        return
    wrapper = draft.add("wrapper", "under", "settings", data=[_checked(draft, label)], tags=["manual"])
    draft.flag(f"--run_under={wrapper.label}", command="test")
    draft.offer("run under", "the wrapper fails", substitute(RULES_FILE, """'exec "$@"'""", '"exit 1"'))


def add_hidden_failure(draft: Draft) -> None:
    """A failing test that Bazel does not run, until an edit brings it out."""
    name, way = (
        draft.odd_name("hidden", 0.2),
        draft.random.choice(["filter", "filter", "attribute", "pattern", "ignore"]),
    )
    if way == "filter":
        flag, removed, kept = draft.random.choice(_FILTERS)
        test = draft.add("script_test", name, script="false", **removed)
        draft.targets.append(test)
        draft.offer("hidden test", f"{flag} no longer removes it", test.changed(**kept))
        if rc := draft.flag(flag, command="test"):
            draft.offer("hidden test", f"{rc} loses {flag}", substitute(rc, flag, "--show_result=1"))
    elif way == "attribute":
        key, value = draft.random.choice([("tags", "manual"), ("target_compatible_with", INCOMPATIBLE)])
        test = draft.add("script_test", name, None, script="false", **{key: [value]})
        draft.offer("hidden test", f"it loses its {key}", test.changed(**{key: []}))
    elif way == "pattern":
        test = draft.add("script_test", name, script="false")
        draft.exclusions.append(f"-{test.label}")
        draft.offer("hidden test", "an excluded test does not build", test.changed(data=["missing.txt"]))
    else:
        draft.begin_package("attic")
        draft.add("script_test", name, "attic", script="false")
        draft.steps.append(append(".bazelignore", "attic"))
        draft.offer("hidden test", ".bazelignore loses its folder", substitute(".bazelignore", "attic\n", ""))


USERS: tuple[Callable[[Draft, str], None], ...] = (
    *[_test] * 3,
    _filtered_test,
    _filtered_test,
    _suite,
    _aliased_test,
    _other_target,
    _validation,
    _aspect,
    _aspect,
    _run_under,
)
