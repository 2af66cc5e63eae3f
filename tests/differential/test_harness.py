import json

import pytest

from devtools.differential.cases import CASES_PER_BASE, Case, base_of, case_of
from devtools.differential.comparison import Kind, disagreement
from devtools.differential.edits import Edit
from devtools.workspace import Finished

_UNSTEADY = Case(0, [Edit("it fails with any seed", [], unsteady_test="//:t")], "committed")


def _contents(root):
    files = (path for path in root.rglob("*") if not path.is_dir())
    return {path.relative_to(root): (path.readlink() if path.is_symlink() else path.read_text()) for path in files}


def _made(seed, root):
    """The files at the base, the change, and the files after it."""
    root.mkdir()
    (root / "script_test.bzl").write_text("set -e")
    base = base_of(seed)
    for step in base.steps:
        step(root)
    before, case = _contents(root), case_of(seed, base)
    for edit in case.edits:
        for step in edit.steps:
            step(root)
    return before, case, _contents(root)


def test_a_seed_always_gives_the_same_change_and_it_changes_something(tmp_path):
    for seed in range(20 * CASES_PER_BASE):
        before, case, after = _made(seed, tmp_path / str(seed))
        assert before != after or case.edits[-1].environment, case
        assert _made(seed, tmp_path / f"{seed}-again")[::2] == (before, after)


def _ours(code, **report):
    return Finished(code, json.dumps({"build_errors": [], "tests": {}, **report}), "")


def _blocked_by(label, result="flake", state="stable"):
    return _ours(1, tests={label: {"blocking": True, "result": result, "previous_state": state}})


@pytest.mark.parametrize(
    ("ours", "bazel_code", "kind"),
    [
        (_ours(0), 0, None),
        (_ours(3), 1, None),
        (_ours(0), 1, Kind.FALSE_GREEN),
        (_ours(0), 2, Kind.FALSE_GREEN),
        (_ours(0, affected=[]), 3, Kind.FALSE_GREEN),
        (_ours(0), 4, Kind.FALSE_GREEN),
        (_ours(0, affected=[]), 4, None),
        (_ours(0, new_failures=["t"], regressions=[]), 3, None),
        (_ours(0, new_failures=["t"], regressions=[]), 1, Kind.FALSE_GREEN),
        (_ours(1), 0, Kind.FALSE_RED),
        (_ours(3, build_blame={}), 3, Kind.NO_BLAME),
        (_ours(1, build_blame={}, blockers=["a dodge"]), 0, None),
        (_ours(1, build_blame={}, blockers=[]), 0, Kind.FALSE_RED),
        (Finished(2, "", "Error: refused"), 0, Kind.FALSE_RED),
        (_blocked_by("//:t"), 0, None),
        (_blocked_by("//:other"), 0, Kind.FALSE_RED),
        (_blocked_by("//:t", result="failed"), 0, Kind.FALSE_RED),
        (_blocked_by("//:t", state="new"), 0, Kind.FALSE_RED),
        (Finished(3, "", 'Traceback (most recent call last):\n  File "x"'), 1, Kind.CRASH),
    ],
)
def test_only_the_differences_that_the_docs_state_are_let_through(ours, bazel_code, kind):
    assert disagreement(ours, bazel_code, _UNSTEADY) is kind
