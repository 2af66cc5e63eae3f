"""The comparison, the stored files and the reports, through the command line."""

import json
from xml.etree import ElementTree

import pytest

PASSING = [f"t{number} passed" for number in range(20)]


def test_all_that_does_not_block(bench):
    bench.known(*PASSING, "old failed", "mended failed", "gone passed", "muted passed")
    done = bench.check(*PASSING, "old failed", "mended passed", "muted skipped", "fresh passed", "rotten failed")
    assert (done.code, done.json["verdict"], done.json["flags"]) == (0, "pass", [])
    assert bench.lists(done) == {
        "still_failing": ["old"],
        "fixed": ["mended"],
        "missing": ["gone", "muted"],
        "new": ["fresh", "rotten"],
        "new_failures": ["rotten"],
    }
    assert bench.stored("current-tests")["rotten"] == "failed"
    assert "New tests: 2" in bench.text(".tests/HEALTH_STATUS.md")


@pytest.mark.parametrize(
    ("retry", "confirmed"), [([], False), (["a failed"], True), (["a skipped"], False), (["b passed"], False)]
)
def test_a_regression_blocks_unless_that_very_case_passes(bench, retry, confirmed):
    bench.known("a passed", "b passed")
    done = bench.check("a failed", "b passed", retry=retry)
    assert (done.code, [(item["name"], item["confirmed"]) for item in done.json["regressions"]]) == (
        1,
        [("a", confirmed)],
    )


@pytest.mark.parametrize("strict", [False, True])
def test_a_flake(bench, strict):
    bench.configure(treat_flaky_as_regression=strict)
    bench.known("a passed")
    done = bench.check("a failed", retry=["a passed"])
    assert (done.code, bench.lists(done)) == (int(strict), {"flaky": ["a"]})
    assert "passed after 1 retry" in bench.text(".tests/HEALTH_STATUS.md")


def test_namesakes_are_two_cases_in_a_retry_too(bench):
    bench.known("a passed", "a passed")
    assert bench.lists(bench.check("a passed", "a failed", retry=["a passed"])) == {"regressions": ["a"]}
    assert bench.lists(bench.check("a passed", "a failed", retry=["a passed", "a passed"])) == {"flaky": ["a"]}


def test_a_case_that_fails_in_one_of_two_reports_blocks(bench):
    bench.known("a passed")
    assert bench.check_files(bench.results("linux", ["a passed"]), bench.results("mac", ["a failed"])).code == 1


@pytest.mark.parametrize(
    ("before", "now", "code", "flags"),
    [
        ({"status": "success"}, {"status": "failure"}, 1, ["build_regression"]),
        ({"status": "success"}, {"status": "success", "errors": 1}, 1, ["build_regression"]),
        ({"status": "failure", "errors": 1}, {"status": "failure", "errors": 1}, 0, []),
        ({"status": "failure", "errors": 1}, {"status": "failure", "errors": 3}, 1, ["build_regression"]),
        ({"status": "success", "warnings": 10}, {"status": "success", "warnings": 15}, 0, []),
        ({"status": "success", "warnings": 10}, {"status": "success", "warnings": 16}, 0, ["warnings_increased"]),
    ],
)
def test_the_build(bench, before, now, code, flags):
    bench.known("a passed")
    bench.folder.write(".tests/baseline-build.json", before)
    done = bench.check("a passed", flags=["--from", bench.folder.write("build.json", now)])
    assert (done.code, done.json["flags"]) == (code, flags)


def test_a_possibly_intentional_change_blocks_until_it_is_accepted(bench):
    bench.known(*PASSING)
    now = [*(f"t{n} failed TypeError: no method total on <Cart at 0x7f00{n}abc>" for n in range(3)), *PASSING[3:]]
    done = bench.check(*now)
    assert (done.code, done.json["flags"], done.json["escalated"]) == (1, ["possibly_intentional"], True)
    assert "no method total" in done.json["shared_error"] and "check --accept" in done.stderr
    described = bench.check(*now, flags=["--description", "Refactoring the cart"])
    assert (described.code, described.json["escalated"]) == (1, False)
    bench.folder.commit("Rewrite the cart")
    assert not bench.check(*now).json["escalated"]
    assert bench.check(*now, flags=["--accept"]).code == 0
    assert bench.stored()["t0"] == "failed"


@pytest.mark.parametrize("errors", [["disk full", "no such user", "timed out"], ["disk full"] * 2])
def test_unrelated_or_few_errors_are_not_flagged(bench, errors):
    bench.known(*PASSING[:5])
    done = bench.check(*(f"t{n} failed {error}" for n, error in enumerate(errors)), *PASSING[len(errors) : 5])
    assert (done.code, done.json["flags"]) == (1, [])


def test_a_restructured_suite_still_has_its_matching_cases_judged(bench):
    bench.known(*PASSING)
    renamed = [f"new{number} passed" for number in range(10)]
    done = bench.check(*renamed, *PASSING[10:])
    assert (done.code, done.json["flags"]) == (0, ["restructured"])
    assert bench.check(*(case.replace("passed", "failed") for case in renamed), *PASSING[10:]).code == 3
    assert bench.lists(bench.check(*renamed, "t10 failed", *PASSING[11:]))["regressions"] == ["t10"]


def test_with_no_baseline(bench):
    assert bench.check("a failed", flags=["--require-baseline"]).code == 2
    assert bench.check("a skipped").code == 4
    assert not (bench.folder.root / ".tests/baseline-tests.json").exists()
    done = bench.check("a failed")
    assert (done.code, done.json["flags"], bench.stored()) == (3, ["baseline_captured"], {"a": "failed"})


@pytest.mark.parametrize(("status", "flags"), [("passed", []), ("failed", ["--accept"])])
def test_an_unreadable_baseline_is_kept(bench, status, flags):
    bench.folder.write(".tests/baseline-tests.json", '{"test_results": [')
    refused = bench.check("a failed")
    assert (refused.code, bench.text(".tests/baseline-tests.json")) == (3, '{"test_results": [')
    assert "cut short" in refused.stderr
    assert (bench.check(f"a {status}", flags=flags).code, bench.stored()) == (0, {"a": status})
    assert [path.read_text() for path in bench.folder.root.glob(".tests/*corrupt*")] == ['{"test_results": [']


def test_auto_update_waits_for_a_clean_check_and_keeps_what_is_missing(bench):
    bench.configure(auto_update_baseline=True)
    bench.known("a passed", "gone passed")
    bench.check("a failed", "b passed")
    bench.check("a passed", "b passed", flags=["--from", bench.folder.write("noise", "noise")])
    assert bench.stored() == {"a": "passed", "gone": "passed"}
    bench.check("a passed", "b passed")
    assert bench.stored() == {"a": "passed", "b": "passed", "gone": "passed"}


def test_an_accepted_flake_is_stored_as_passing(bench):
    bench.known("a passed")
    bench.check("a failed", retry=["a passed"], flags=["--accept"])
    assert bench.stored() == {"a": "passed"}


def test_the_health_file_remembers_the_last_clean_check(bench):
    bench.known("a passed")
    clean = bench.check("a passed").json["timestamp"]
    bench.check("a failed")
    health = bench.text(".tests/HEALTH_STATUS.md")
    assert f"Last verified clean: {clean}" in health and "## Regressions (1)" in health


def test_a_variant_and_the_settings_place_the_baseline(bench):
    bench.configure(baseline_tests="ci/known.json")
    done = bench.folder.testset("baseline", "--variant", "asan", "--from", bench.results("r", ["a passed", "b failed"]))
    stored = json.loads(bench.text("ci/known.asan.json"))
    assert (done.code, stored["total_tests"], stored["passing"], stored["failing"], stored["skipped"]) == (
        0,
        2,
        1,
        1,
        0,
    )
    assert list(stored["test_results"][0]) == ["name", "file", "status", "duration_ms", "error"]


def test_reports_keep_text_as_text(bench):
    name = "<b>`@all`</b>"
    bench.known(f"{name} passed", "b passed", "c failed")
    flags = [word for kind in ("xml", "junit", "markdown", "html") for word in (f"--{kind}", f"out.{kind}")]
    done = bench.check(f"{name} failed \x1b[31m]]> & \0", "b failed", "c failed", retry=["b passed"], flags=flags)
    assert done.code == 1
    root = ElementTree.fromstring(bench.text("out.xml"))
    assert (root.tag, root.findtext("regressions_found"), root.findtext("flaky_tests_found")) == (
        "regression_detection",
        "1",
        "1",
    )
    assert [field.text for field in root.find("regressions/regression")] == [
        *(name, "a_test.py", "passed", "failed", "]]> & \ufffd", "false")
    ]
    assert root.findtext("flaky_tests/flaky/retries_needed") == "1"
    junit = ElementTree.fromstring(bench.text("out.junit"))
    assert [(case.get("name"), case[0].tag) for case in junit.iter("testcase")] == [
        *((name, "failure"), ("b", "flakyFailure"), ("c", "skipped"))
    ]
    assert "- `` <b>`@all`</b> `` in `a_test.py`" in bench.text("out.markdown")
    assert "&lt;b&gt;`@all`" in bench.text("out.html")


def test_a_baseline_that_a_sparse_checkout_leaves_out_still_counts(bench):
    baseline = bench.known("total passed")
    bench.folder.commit()
    bench.folder.git("sparse-checkout", "set", "other")
    assert not baseline.exists()
    assert bench.check("total failed").code == 1
