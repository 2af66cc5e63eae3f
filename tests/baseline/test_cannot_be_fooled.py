"""Ways in which a broken change could look like a known failure, a new test, or nothing at all."""

import pytest

from tests.baseline.test_on_bazel import check, found, suite

PASSING = [f"t{number} passed" for number in range(20)]


def report(bench, name, body, suite="s"):
    return bench.folder.write(name, f'<testsuite name="{suite}">{body}</testsuite>')


def cases(*names, file="", fails=False):
    failure = '<failure message="broke"/>' if fails else ""
    return "".join(f'<testcase classname="C" name="{name}" file="{file}">{failure}</testcase>' for name in names)


def known_then(bench, before, now):
    assert bench.folder.testset("baseline", "--from", *before).code == 0
    return bench.check_files(*now)


@pytest.mark.parametrize(
    ("before", "now", "regressed"),
    [
        ("gtest-green", "gtest-suite-set-up-fails", "Db"),
        ("attempts-green", "attempts-pytest-broken", "cart.total"),
        ("java-suite-one-failure", "java-suite-two-failures", "shop.PriceTest.rounds[yen]"),
        ("go-quiet-one-failure", "go-quiet-two-failures", "shop.TestTotal"),
        ("stand-in-9.3-one-failure", "stand-in-9.3-two-failures", "shop.Cart.test_total"),
    ],
)
def test_what_real_frameworks_write(bench, sample_data, before, now, regressed):
    done = known_then(bench, [sample_data / f"reports/{before}.xml"], [sample_data / f"reports/{now}.xml"])
    assert done.code == 1 and any(name.startswith(regressed) for name in bench.lists(done)["regressions"])


@pytest.mark.parametrize("runner", ["pytest", "any other"])
def test_attempts_that_are_written_as_cases(bench, runner):
    attempts = report(bench, "now.xml", cases("a", "a") + cases("a", fails=True), runner)
    done = known_then(bench, [report(bench, "before.xml", cases("a"), runner)], [attempts])
    assert (done.code, bench.lists(done)["regressions"]) == (1, ["C.a"])


def test_a_rerun_that_passes_in_pytest_is_a_flake(bench):
    before, now = (report(bench, f"{runs}.xml", cases(*"a" * runs), "pytest") for runs in (1, 2))
    done = known_then(bench, [before], [now])
    assert (done.code, bench.lists(done)) == (0, {"flaky": ["C.a"]})


def test_a_list_of_only_failures_shows_no_failure_to_be_new(bench):
    bench.known("tax failed")
    assert bench.lists(bench.check("tax failed", "total failed"))["regressions"] == ["total"]


def test_cases_that_vanish_leave_no_verdict_until_that_is_accepted(bench):
    bench.known(*PASSING)
    assert bench.check(*PASSING[2:]).code == 0
    cut_short = bench.check(*PASSING[3:])
    assert cut_short.code == 3 and "3 of 20 cases are gone" in cut_short.stderr
    assert bench.check(*(case.replace("passed", "skipped") for case in PASSING[:3]), *PASSING[3:]).code == 0
    assert bench.check(*PASSING[3:], flags=["--accept"]).code == bench.check(*PASSING[3:]).code == 0


def test_a_file_that_vanishes_needs_git_to_show_its_removal(bench):
    big = report(bench, "big.xml", cases(*range(50), file="big.py"))
    small = report(bench, "small.xml", cases("only", file="small.py"))
    source = bench.folder.write("small.py", "")
    bench.folder.commit()
    unwritten = known_then(bench, [big, small], [big])
    assert unwritten.code == 3 and "small.py" in unwritten.stderr
    assert bench.check_files(big, report(bench, "moved.xml", cases("only", file="moved.py"))).code == 0
    source.unlink()
    assert bench.check_files(big).code == 0


@pytest.mark.parametrize(
    ("before", "now", "code"),
    [("rate[1]", "rate[one]", 1), ("test_total", "test_totals", 1), ("test_total", "checks_the_sum", 3)],
)
def test_a_case_that_is_renamed_and_broken_never_passes(bench, before, now, code):
    bench.known(*PASSING, f"{before} passed")
    assert bench.check(*PASSING, f"{now} failed").code == code
    assert bench.check(*PASSING, f"{now} passed").code == 0


def test_a_new_failing_test_does_not_block_and_is_no_bare_pass(bench):
    bench.known(*PASSING)
    done = bench.check(*PASSING, "fresh failed")
    assert done.code == 0 and done.stderr.splitlines()[-1].startswith("NO REGRESSION, BUT 1 NEW TEST FAILS")


def test_a_report_in_place_of_a_damaged_baseline_covers_only_its_own_cases(bench):
    bench.folder.write(".tests/baseline-tests.json", "<<<<<<< HEAD")
    assert bench.check("t0 passed").code == 0
    assert bench.check("t0 passed", "t1 failed").code == 3


def test_errors_that_differ_by_a_number_in_a_path_are_related(bench):
    bench.known(*PASSING)
    done = bench.check(*(f"t{n} failed GET /users/{n} returned 404" for n in range(3)), *PASSING[3:])
    assert done.json["flags"] == ["possibly_intentional"]


def test_a_stale_baseline_hides_nothing_that_the_history_has_seen_pass(workspace):
    grown, unchanged = suite(a="true"), suite(a="true")
    workspace.package("p", fixed=suite(a="true", b="false"), grown=grown, same=unchanged, old="false")
    workspace.commit()
    assert workspace.testset("baseline").code == 0
    grown = suite(a="true", b="true")
    workspace.package("p", fixed=suite(a="true", b="true"), grown=grown, same=unchanged, old="false", added="true")
    assert check(workspace).code == 0
    grown, same = suite(a="true", b="false", c="false"), suite(a="true", b="false")
    workspace.package("p", fixed=same, grown=grown, same=same, old="false", added="false", fresh="false")
    done = check(workspace)
    assert (done.code, found(done, "regressions")) == (1, [("added", "//p:added"), ("fixed", "b"), ("grown", "b")])
    assert found(done, "new_failures") == [("fresh", "//p:fresh"), ("grown", "c"), ("same", "b")]


def test_flakes_scopes_moves_and_failures_beside_a_known_one(live):
    workspace, known = live.folder, suite(a="true", old="false")
    flake = workspace.counting("flake", suite(a="true", b="[ $n -gt 2 ]"))
    workspace.package("a", flake=flake, leaks=known, moved=suite(x="true"), shaky="true")
    workspace.package("b", t="true")
    first = check(workspace, "//a/...", "--no-record")
    assert (first.code, live.stored()["b"], live.stored()["old"]) == (3, "passed", "failed")
    workspace.package("b", t="false")
    outside = check(workspace)
    assert outside.code == 3 and "//b:t fails, and the baseline does not cover it" in outside.stderr

    workspace.set_states({"//a:shaky": "flaky"})
    leaks, shaky = suite(after="status=23; finish", a="true", old="false"), workspace.counting("shaky", "[ $n = 4 ]")
    workspace.package("a", flake=flake, leaks=leaks, shaky=shaky)
    workspace.package("a/deeper", elsewhere=suite(x="false"))
    done = check(workspace, "//a/...")
    assert (done.code, found(done, "regressions")) == (1, [("elsewhere", "x"), ("leaks", "//a:leaks")])
    assert found(done, "flaky") == [("shaky", "//a:shaky")]


def test_another_broken_target_in_place_of_a_known_one_is_a_build_regression(workspace):
    broken = 'genrule(name = "{}", outs = ["out"], cmd = "exit 1")'
    workspace.package("p", broken.format("known"), t="true")
    assert workspace.testset("baseline").code == check(workspace).code == 0
    workspace.package("p", broken.format("other"), t="true")
    assert check(workspace).json["flags"] == ["build_regression"]
