"""What every store must do. Each test runs on the status file, SQLite and PostgreSQL."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.engine import lifecycle
from orchestrator.engine.session import Origin
from orchestrator.history.stores import open_store
from orchestrator.model.history import extended, revised, without_oldest
from orchestrator.model.records import Breaker, Run, State, TestRecord
from orchestrator.model.results import Execution, Outcome, RoundResult
from orchestrator.model.settings import Settings

A, B = "//pkg:a", "//pkg:b"
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def test_an_empty_store_has_nothing_and_reading_it_creates_nothing(site):
    store = site.open()
    store.require("for this test")
    assert (store.read(), store.read([A]), set(store.labels()), store.contents()) == ({}, {}, set(), {})
    assert not (site.folder.root / ".tests").exists()


def test_an_update_is_all_or_nothing_and_leaves_out_what_did_not_change(site):
    def fail_on_the_last(label, record):
        if label == "//pkg:t600":
            raise KeyboardInterrupt
        return replace(record, state=State.STABLE)

    site.open().update([A, B], lambda label, record: replace(record, state=State.FLAKY) if label == A else record)
    with pytest.raises(KeyboardInterrupt):
        site.open().update([A, *(f"//pkg:t{n}" for n in range(601))], fail_on_the_last)
    assert site.open().read() == {A: TestRecord(State.FLAKY)}


def test_variants_are_apart(site):
    site.record("1", {A: "P"})
    site.record("2", {A: "FF", B: "P"}, variant="arm")
    assert (site.outcomes(A), site.outcomes(A, "arm")) == ("P", "FF")
    assert (set(site.open().labels()), set(site.open("x86").labels())) == ({A}, set())


def test_a_test_is_promoted_trimmed_and_demoted(site):
    site.open().update([A], lambda _, record: lifecycle.start_burn_in(record, NOW))
    assert site.record("1", {A: "P" * 62}).tests[A].record.state is State.BURNING_IN
    assert site.record("2", {A: "P" * 450}).tests[A].record.state is State.STABLE
    assert site.open().read()[A].since.run == 63 - 12
    assert site.record("3", {A: "FPFPFP"}).tests[A].record.state is State.FLAKY
    assert site.outcomes(A) == "P" * 494 + "FPFPFP"


def test_results_seen_twice_are_recorded_once(site):
    for identity in ("passing", "first", "second", "first", "passing"):
        site.record(identity, {A: "P" if identity == "passing" else "F", B: "P" * 510 * (identity == "first")})
    assert site.outcomes(A) == "PFF"
    assert site.open().read()[A].breaker == Breaker("boom", 2)
    assert [run.id[16:] for run in site.open().read()[B].history] == [str(serial) for serial in range(10, 510)]


def test_two_jobs_with_the_same_results_count_once_towards_the_breaker(site):
    sessions = [site.session("same"), site.session("same")]
    for session in sessions:
        site.absorb(session, "same", {A: "F"})
    for session in sessions:
        session.conclude()
    assert (site.outcomes(A), site.open().read()[A].breaker) == ("F", Breaker("boom", 1))


def test_checkpoints_neither_double_nor_lose_runs_nor_miscount_the_breaker(site):
    session = site.session()
    site.absorb(session, "round 1", {A: "FFFF", B: "F"})
    session.checkpoint()
    assert site.outcomes(A) == "FFFF"
    site.record("another job", {B: "PP"})
    site.absorb(session, "round 2", {A: "FFFF", B: "P"})
    session.checkpoint()
    session.conclude()
    stored = site.open().read()
    assert [run.confirmed for run in stored[A].history] == [True] * 8
    assert (stored[A].breaker, stored[B].breaker, site.outcomes(B)) == (Breaker("boom", 1), None, "FPPP")


def test_states_are_decided_from_the_latest_history(site):
    site.open().update([A], lambda _, record: lifecycle.start_burn_in(record, NOW))
    slow = site.session()
    site.absorb(slow, "slow", {A: "P" * 32})
    site.record("quick", {A: "P" * 32})
    assert slow.conclude().tests[A].record.state is State.STABLE


def test_a_record_stays_as_it_was_read_whatever_is_written_later(site):
    site.record("1", {A: "PF" * 100})
    early = site.open().read([A])[A]
    site.open().update([A], lambda _, record: replace(record, history=()))
    assert [(run.passed, run.commit) for run in early.history] == [(True, "abc"), (False, "abc")] * 100


def _append(url, root, writer):
    store = open_store(Settings(history_url=url), root, "", print)
    for turn in range(2):
        run = Run(True, "abc", f"{writer}.{turn}")
        store.update([A, B] if writer % 2 else [B, A], lambda _, old, run=run: lifecycle.add_runs(old, [run], NOW))


def test_32_processes_at_once_lose_and_double_nothing(site):
    site.open()  # imports the libraries once, for every child
    with ProcessPoolExecutor(32, multiprocessing.get_context("fork")) as pool:
        list(pool.map(_append, [site.url] * 32, [site.folder.root] * 32, range(32)))
    expected = sorted(f"{writer}.{turn}" for writer in range(32) for turn in range(2))
    assert [sorted(run.id for run in record.history) for record in site.open().read().values()] == [expected] * 2


_EDITS = st.lists(st.tuples(st.sampled_from(["add", "add", "trim", "revise", "cut"]), st.integers(0, 70)), max_size=8)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(_EDITS, max_size=4), first=st.integers(-90, 90), last=st.integers(-90, 90))
def test_a_stored_history_acts_as_a_tuple_would(site, steps, first, last):
    def edit(history, edits, step):
        for index, (kind, size) in enumerate(edits):
            runs = tuple(Run(bool(n % 7), "abc", f"{step}.{index}.{n}") for n in range(size))
            if kind == "add":
                history = extended(history, runs)
            elif kind == "trim":
                history = without_oldest(history, size)
            else:
                history = revised(history, history[:size] + (runs if kind == "revise" else ()))
        return history

    store, expected = site.open(), ()
    store.update([A], lambda *_: TestRecord())
    for step, edits in enumerate(steps):
        store.update([A], lambda _, old, e=edits, s=step: replace(old, history=edit(old.history, e, s)))
        expected = edit(expected, edits, step)
        history = store.read([A])[A].history
        assert (tuple(history), len(history), history[first:last]) == (expected, len(expected), expected[first:last])
        assert [history[index] for index in (0, -1) if expected] == [*expected[:1], *expected[-1:]]


def test_import_then_export_loses_nothing_and_importing_again_adds_nothing(site, rich_document):
    site.load(rich_document)
    site.load(rich_document)
    assert site.exported() == rich_document


def test_unknown_keys_at_every_level_survive_recording(site, rich_document):
    site.load(rich_document)
    site.record("1", {A: "F"})
    exported = site.exported()
    test = exported["tests"]["@@//pkg:a"]
    assert test["history"].pop()["signature"] == "boom"
    rich_document["tests"]["@@//pkg:a"]["last_updated"] = test["last_updated"]
    assert exported == rich_document


def test_the_commands_work_the_same(site):
    stream = site.stream("events.json", a="PASSED", b="FAILED")
    reports = [site.folder.testset("ingest", stream, "--json", "-") for _ in range(2)]
    assert [report.code for report in reports] == [1, 1]
    assert [run["passed"] for run in reports[1].json["tests"][B]["history"]] == [False]
    assert site.folder.testset("burn-in", A).code == 0
    tests = site.folder.testset("status", "--json", "-").json["tests"]
    assert {label: (test["state"], test["runs"]) for label, test in tests.items()} == {
        A: ("burning_in", 1),
        B: ("new", 1),
    }


def test_a_run_older_than_all_of_a_full_history_is_not_added_as_its_newest(site):
    def record(name, outcome, count, started):
        session, runs = site.session(), [Execution(outcome, started=started)] * count
        session.absorb(RoundResult(name, {"//pkg:a": runs}), Origin("abc", "main", {"//pkg:a": name}))
        session.conclude()

    record("old", Outcome.FAILED, 1, 1000)
    record("first", Outcome.PASSED, 250, 2000)
    record("second", Outcome.PASSED, 250, 4000)
    record("old", Outcome.FAILED, 1, 1000)
    assert site.outcomes("//pkg:a") == "P" * 500
    record("slow", Outcome.FAILED, 1, 3000)
    assert site.outcomes("//pkg:a") == "P" * 499 + "F"
