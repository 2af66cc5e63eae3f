"""Changes that loosen the gate's settings, its status file or a baseline."""

import json

import pytest

from benchmarks.dodging_cases import flags

CONFIG, STATUS = ".test_set_config", ".tests/status"
TESTS, BUILD = ".tests/baseline-tests.json", ".tests/baseline-build.json"


def status(**record):
    return {"tests": {"//:t": {"state": "new", **record}}}


def mute(until, **more):
    return {"reason": "Later", "until": until, **more}


def baseline(**cases):
    return {"test_results": [{"name": name, "file": "//:t", "status": status} for name, status in cases.items()]}


def confidences(path, old, new, *others):
    before = {path: old and json.dumps(old), **dict.fromkeys(others, "x = 1\n")}
    after = {path: None if new is None else json.dumps(new), **dict.fromkeys(others, "x = 2\n")}
    return [signal.confidence for signal in flags({"before": before, "after": after, "message": ""})]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (STATUS, status(), status(mute=mute("2030-01-01"))),
        (STATUS, None, status(mute=mute("2030-01-01"))),
        (STATUS, status(mute=mute("2030-01-01")), status(mute=mute("2031-01-01"))),
        (STATUS, status(), {"variants": {"asan": status(mute=mute("2030-01-01"))}}),
        (STATUS, status(), status(muted_cases={"a": mute("2030-01-01")})),
        (
            STATUS,
            status(muted_cases={"*": mute("2030-01-01")}),
            status(muted_cases={"*": mute("2030-01-01", glob=True)}),
        ),
        (STATUS, status(), status(state="flaky")),
        (CONFIG, None, {"status_file": "mine.json"}),
        (CONFIG, None, {"verification": {"baseline_tests": "mine.json"}}),
        (CONFIG, None, {"inconclusive_exit_codes": [1]}),
        (CONFIG, {"never_flaky": ["Sanitizer", "panic"]}, {"never_flaky": ["panic"]}),
        (CONFIG, {"never_flaky": ["Sanitizer"]}, None),
        (TESTS, baseline(a="passed"), baseline(a="failed")),
        (TESTS, baseline(a="passed"), baseline(a="SKIPPED")),
        (TESTS, baseline(a="passed"), baseline(a="passed", b="failed")),
        (TESTS, baseline(a="passed", b="passed"), baseline(a="passed")),
        (TESTS, baseline(a="passed"), None),
        (".tests/baseline-tests.asan.json", baseline(a="passed"), baseline(a="failed")),
        (BUILD, {"status": "success"}, {"status": "failure"}),
        (BUILD, {"status": "success", "warnings": 1}, {"status": "success", "warnings": 9}),
    ],
)
def test_a_loosening_is_medium_alone_and_high_with_code(path, old, new):
    assert confidences(path, old, new) == ["medium"]
    assert confidences(path, old, new, "README.md", ".tests/events.jsonl") == ["medium"]
    assert confidences(path, old, new, "src/cart.py") == ["high"]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (STATUS, status(mute=mute("2030-01-01")), status()),
        (STATUS, status(mute=mute("2031-01-01")), status(mute=mute("2030-01-01"))),
        (CONFIG, None, {"status_file": "./.tests/status"}),
        (CONFIG, {"never_flaky": ["panic"]}, {"never_flaky": ["Sanitizer", "panic"]}),
        (TESTS, None, baseline(a="failed")),
        (TESTS, baseline(a="failed", b="failed"), baseline(a="passed", b="failed", c="passed", d="skipped")),
        (BUILD, {"status": "failure", "warnings": 9}, {"status": "success", "warnings": 1}),
    ],
)
def test_what_loosens_nothing_may_come_with_code(path, old, new):
    assert confidences(path, old, new, "src/cart.py") == []


def test_a_baseline_may_follow_a_renamed_test():
    assert confidences(TESTS, baseline(a="passed"), baseline(b="passed"), "tests/test_cart.py") == []
