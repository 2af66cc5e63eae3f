"""Verdicts on targets that name their cases, from real XML and logs."""

from datetime import date
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulation import PASS, SimulatedBazel
from orchestrator.cases.outputs import OutputReader
from orchestrator.history.memory import MemoryStore
from orchestrator.model.cases import FAILED, PASSED, SKIPPED, Case, CaseReport
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import CaseMute, Run, State, TestRecord
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult, ShardOutput
from orchestrator.model.settings import Settings
from orchestrator.model.shards import whole_runs
from orchestrator.stats.by_case import case_histories, known_flaky_cases

TEST = "//p:t"
FOR_EVER = date(9999, 1, 1)
CONVERGE = Policy(effort=Effort.CONVERGE)
_STATUSES = {"P": PASSED, "F": FAILED, "S": SKIPPED}
_ids = count()


def execution(letters, crash=False):
    """Case `a` ends as the first letter says, `b` as the second, and so on."""
    cases = [Case(name, _STATUSES[letter]) for name, letter in zip("abcdefgh", letters, strict=False)]
    if not (failing := tuple(case.name for case in cases if case.status is FAILED)) and not crash:
        return PASS
    failure = Failure(letters, cases=failing, incomplete="it crashed" * crash)
    return Execution(Outcome.FAILED, failure=failure, cases=CaseReport(cases))


def flakes(*names, times=3):
    failures = [Run(False, "old", f"{next(_ids)}.0", cases=(name,), complete=True) for name in names * times]
    return (*failures, Run(True, "old"))


def verdict(runs, policy=CONVERGE, history=(), muted="", state=State.NEW, **settings):
    mutes = {name: CaseMute("why", FOR_EVER) for name in muted}
    store = MemoryStore({TEST: TestRecord(state, history, muted_cases=mutes)})
    made = (execution(run) if isinstance(run, str) else run for run in runs * 200)
    judgement = SimulatedBazel(lambda label: next(made)).command([TEST], store, policy, Settings(**settings))
    return judgement.tests[TEST]


@pytest.mark.parametrize(
    ("runs", "known", "muted", "result"),
    [
        (["FP"], "", "a", "quarantined"),
        (["FF"], "", "a", "failed"),
        (["FF"], "b", "a", "failed"),
        (["FF", "FP"], "", "a", "quarantined"),
        (["FF", "FS"], "b", "a", "failed"),
        (["FP", "PF"], "ab", "", "flake"),
        (["FP", "PF"], "a", "", "failed"),
        (["FP", "SF"], "ab", "", "failed"),
        (["FFP", "FPF"], "bc", "a", "quarantined"),
        (["FFP", "FPF"], "b", "a", "failed"),
        ([execution("FP", crash=True)], "", "a", "failed"),
        (["FP", execution("PP", crash=True)], "", "a", "failed"),
        (["FP", execution("PF", crash=True)], "ab", "", "failed"),
    ],
)
def test_a_target_that_never_passes_whole(runs, known, muted, result):
    found = verdict(runs, history=flakes(*known), muted=muted)
    assert (found.result, found.blocking) == (result, result == "failed"), found.reason


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.text("PFS", min_size=4, max_size=4), st.booleans()), min_size=1, max_size=5),
    st.sets(st.sampled_from("abcd")),
    st.sets(st.sampled_from("bcd")),
    st.sampled_from(State),
    st.sampled_from([None, *Effort]),
)
def test_no_mix_of_cases_lets_one_through_that_is_unmuted_and_always_fails(runs, known, muted, state, effort):
    broken = [execution("F" + letters[1:], crash) for letters, crash in runs]
    history = flakes(*sorted(known))
    assert verdict(broken, Policy(effort=effort), history, muted, state).blocking
    if "a" not in known:
        assert verdict(broken, Policy(effort=effort, quarantine=True), history, muted, state).blocking


def test_failures_with_no_case_in_common_are_no_confirmed_breakage():
    found = verdict(["FPP", "PFP", "PPF"])
    assert (found.result, len(found.runs)) == ("failed", 8)
    assert "no case failed every time" in found.reason and "confirmed" not in found.reason
    assert not any(run.confirmed for run in found.record.history)
    assert "confirmed; a never passed; 1 other case flaked" in verdict(["FP", "FF"]).reason


def test_quarantine_covers_only_cases_that_have_flaked():
    def result(run, history):
        return verdict([run], Policy(quarantine=True), history, state=State.FLAKY).result

    nameless = (Run(False, "old"), Run(True, "old"))
    assert result("FP", flakes("a", times=1)) == "quarantined"
    assert result("FF", flakes("a")) == result("FP", nameless) == "failed"
    assert result(execution("PP", crash=True), flakes("a")) == "failed"
    assert result(execution("PP", crash=True), nameless) == "quarantined"


def test_a_mute_lifts_the_block_on_a_flake_only_for_its_own_case():
    assert not verdict(["FP", "PP"], muted="a", treat_flaky_as_regression=True).blocking
    assert verdict(["PF", "PP"], muted="a", treat_flaky_as_regression=True).blocking
    assert verdict(["FF", "FP"], muted="a", treat_flaky_as_regression=True).blocking


def test_what_counts_as_a_cases_run_and_as_its_flake():
    history = [
        Run(True, "one"),
        Run(False, "one", cases=("a",)),
        Run(False, "one", cases=tuple("bcdefghijk")),
        Run(False, "one"),
        Run(False, "one", cases=("a",), complete=False),
        Run(False, "one", "outage.1", cases=("a",), complete=True, confirmed=True),
        Run(False, "two", cases=("a",), complete=True),
    ]
    a, b = (case_histories(history)[name] for name in "ab")
    assert (a.runs, len(a.failures), len(a.flakes), b.runs, len(b.flakes)) == (5, 4, 2, 5, 1)
    assert known_flaky_cases(flakes("a") + flakes("b", times=2)) == {"a"}
    assert not known_flaky_cases(flakes("a") + (Run(True, "old"),) * 97)


XML = (
    '<testsuite name="S" {}><testcase name="ok"/><testcase name="bad"><failure message="{}"/></testcase>{}</testsuite>'
)
UNITTEST = (
    "{}\n" + "=" * 70 + "\nFAIL: test_b (m.T.test_b)\n" + "-" * 70 + "\nRan 2 tests in 0.1s\n\nFAILED (failures=1)\n"
)
GO = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n{}FAIL\n"


@pytest.fixture
def shard(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def failed(xml="", log="", exit_code=1, timed_out=False):
        files = [tmp_path / f"{next(_ids)}.{kind}" for kind in ("log", "xml")]
        for file, content in zip(files, (log, xml), strict=True):
            file.write_text(content)
        output = ShardOutput(False, files[0], files[1] if xml else None)
        return Execution(Outcome.FAILED, timed_out=timed_out, exit_code=exit_code, outputs=(output,))

    return failed


def failure_of(*shards, never_flaky=(), **facts):
    result = RoundResult("", {TEST: list(whole_runs([[each] for each in shards]))}, **facts)
    return OutputReader(never_flaky).read(result).executions[TEST][0].failure


@pytest.mark.parametrize(
    ("given", "is_complete"),
    [
        ({"xml": XML.format("", "no", "")}, True),
        ({"xml": XML.format("", "no", '<testcase name="z"><skipped message="no GPU"/></testcase>')}, True),
        ({"xml": XML.format("", "no", '<testcase name="DISABLED_z" status="notrun"/>')}, True),
        ({"xml": XML.format("", "no", '<testcase name="z"><skipped/></testcase>')}, False),
        ({"xml": XML.format("", "no", '<testcase name="z" status="notrun"/>')}, False),
        ({"xml": XML.format('tests="200"', "no", "")}, False),
        ({"xml": XML.format("", "failed on setup with boom", "")}, False),
        ({"xml": XML.format("", "no", '<error message="the suite broke"/>')}, False),
        ({"xml": XML.format("", "no", '<testcase name="z"><failure/></testcase>' * 2).replace('"z"', '"y"', 1)}, True),
        (
            {"xml": XML.format("", "no", "".join(f'<testcase name="z{n}"><failure/></testcase>' for n in range(100)))},
            False,
        ),
        ({"xml": XML.format("", "no", "")[:-30]}, False),
        ({"xml": XML.format("", "no", ""), "exit_code": 139}, False),
        ({"xml": XML.format("", "no", ""), "exit_code": 7}, False),
        ({"xml": XML.format("", "no", ""), "timed_out": True}, False),
        ({"xml": XML.format("", "no", ""), "log": "SUMMARY: AddressSanitizer: 8 bytes leaked\n"}, False),
        ({"xml": XML.format("", "no", ""), "log": "JUnit4 Test Runner\n.E\n1) shop.CartTest\nboom\n"}, False),
        ({"log": UNITTEST.format("F.")}, True),
        ({"log": UNITTEST.format(".F")}, False),
        ({"log": GO.format("=== RUN   TestB\n--- PASS: TestB (0.00s)\n")}, True),
        ({"log": GO.format("")}, False),
    ],
)
def test_a_run_is_complete_only_if_its_cases_are_all_that_went_wrong(shard, given, is_complete):
    assert failure_of(shard(**given)).is_complete is is_complete


def test_every_shard_must_be_accounted_for(shard):
    explained = XML.format("", "no", "")
    assert failure_of(shard(explained), PASS).is_complete
    assert not failure_of(shard(explained), fails_fast=True).is_complete
    for other in (Execution(Outcome.LOST), Execution(Outcome.FAILED), shard(), shard(explained, exit_code=139)):
        assert not failure_of(shard(explained), other).is_complete


def test_a_cases_signature_goes_by_its_assertion_and_not_by_the_values(shard):
    def signature(message):
        return failure_of(shard(XML.format("", message, ""))).signature

    for template in (
        "a.cc:9&#10;Expected: (x) &lt; (100), actual: {} vs 100",
        "assert {} == 3",
        "{} != 3",
        "x Which is: {}",
    ):
        assert signature(f"AssertionError: {template}".format(120)) == signature(
            f"AssertionError: {template}".format(7)
        )
    assert signature("a.cc:9&#10;actual: 1 vs 0") != signature("a.cc:12&#10;actual: 1 vs 0")
    assert signature("HTTP 404") != signature("HTTP 500")


def test_never_flaky_reads_the_whole_log_and_wants_one(shard):
    log = "WARNING: \x1b[1mThreadSanitizer: data race (pid=7)\n" + "more\n" * 2_000_000
    raced = failure_of(shard(log=log), never_flaky=["^WARNING: ThreadSanitizer"])
    assert raced.never_flaky == "WARNING: ThreadSanitizer: data race (pid=7)"
    unread = Execution(Outcome.FAILED, failure=failure_of(Execution(Outcome.FAILED), never_flaky=["race"]))
    assert verdict([unread, PASS]).result == "inconclusive"
    assert verdict([Execution(Outcome.FAILED, failure=raced), PASS]).result == "failed"


def test_the_reason_says_what_the_mutes_and_known_flakes_cover():
    assert verdict(["FP"], muted="a").reason.endswith(f"a is muted until {FOR_EVER}: why")
    assert verdict(["FF"], muted="a").reason.endswith("not muted: b")
    assert "the mute of a does not cover this: it crashed" in verdict([execution("FP", crash=True)], muted="a").reason
    scattered = {"runs": ["FP", "PF"], "history": flakes("a", "b")}
    assert verdict(**scattered).reason.endswith("each is known to be flaky")
    strict = verdict(**scattered, treat_flaky_as_regression=True)
    assert (strict.result, strict.blocking) == ("flake", True) and "treat_flaky_as_regression" in strict.reason


def test_the_failure_that_is_shown_is_one_that_no_mute_covers():
    assert verdict(["FP", "FF"], Policy(effort=Effort.MAX), muted="a").failure.cases == ("a", "b")
