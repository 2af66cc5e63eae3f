"""Runs are saved once, however often they are offered, and later if the database is down."""

from datetime import date

import pytest

from orchestrator.engine import recording
from orchestrator.engine.session import Session
from orchestrator.history.memory import MemoryStore
from orchestrator.history.spool import Spool
from orchestrator.history.store import Unreachable
from orchestrator.model.policy import Policy
from orchestrator.model.records import Breaker, Mute, State, TestRecord
from orchestrator.model.settings import Settings
from tests.engine.suite import absorb, round_of, spelled


class Database(MemoryStore):
    variant = "arm"
    is_down = False

    def __init__(self, folder):
        super().__init__()
        self.folder, self.spool = folder, Spool(folder, pytest.fail)

    def of_variant(self, variant):
        return {self.variant: self}[variant]

    def update(self, labels, change):
        if self.is_down:
            raise Unreachable("the database is down")
        return super().update(labels, change)

    @property
    def waiting(self):
        return len(list(self.folder.glob("*.json")))


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path)


def command(store, runs, identity=None, started=None, **policy):
    return absorb(Session(store, Settings(), Policy(**policy), identity), round_of(t=runs, started=started))


def stored(store):
    record = store.records["t"]
    return spelled(record.history), record.breaker and record.breaker.commands


def test_runs_wait_out_an_outage_and_are_sent_before_the_next_command_reads(database):
    database.records["t"], database.is_down = TestRecord(State.BURNING_IN), True
    for runs in ("P" * 62, "P"):
        judgement = command(database, runs).conclude()
    assert (judgement.exit_code, database.waiting) == (0, 2)
    (note,) = judgement.notes
    assert "1 run kept in" in note
    database.is_down = False
    assert command(database, "P", record=False).conclude().tests["t"].previous_state == "burning_in"
    assert command(database, "P").conclude().tests["t"].previous_state == "stable"
    assert (len(database.records["t"].history), database.waiting) == (64, 0)


def test_older_runs_go_first_when_the_database_comes_back_in_the_middle_of_a_command(database):
    database.records["t"], database.is_down = TestRecord(State.BURNING_IN), True
    command(database, "P").conclude()
    session = command(database, "S")
    session.checkpoint()
    assert database.waiting == 2
    database.is_down = False
    judgement = absorb(session, round_of("2", t="S")).conclude()
    assert (stored(database), database.waiting, judgement.notes) == (("PFF", 1), 0, [])


def test_a_streak_that_was_half_done_at_a_spooled_checkpoint_is_judged_whole(database):
    database.records["t"] = TestRecord(State.STABLE)
    command(database, "FP").conclude()
    session, database.is_down = command(database, "FF"), True
    session.checkpoint()
    database.is_down = False
    assert absorb(session, round_of("2", t="F")).conclude().tests["t"].record.state == "stable"


def test_a_checkpoint_that_another_command_sends_still_counts_for_the_breaker(database):
    database.is_down = True
    session = command(database, "S")
    session.checkpoint()
    database.is_down = False
    Session(database, Settings(), Policy()).enrol(["other"])
    assert stored(database) == ("F", None)
    session.conclude()
    assert stored(database) == ("F", 1)


def test_a_store_with_no_spool_reports_the_outage():
    class Down(MemoryStore):
        def update(self, labels, change):
            raise Unreachable("it is down", "Start it.")

    assert command(Down(), "P").conclude().inconclusive == ["the runs were not saved: it is down. Start it."]


def test_a_command_moves_the_breaker_once_with_checkpoints_or_when_it_is_read_again():
    store = MemoryStore()
    for _ in range(2):
        session = command(store, "S", identity="one stream")
        session.checkpoint()
        assert store.records["t"].last_updated.endswith("+00:00")
        session.checkpoint()
        session.conclude()
        session.conclude()
        assert stored(store) == ("F", 1)
    command(store, "S").conclude()
    assert stored(store) == ("FF", 2)
    assert store.records["t"].last_updated.endswith("+00:00")


def test_any_pass_resets_the_breaker_and_only_a_fresh_blocking_failure_advances_it():
    def breaker_after(runs, **record):
        store = MemoryStore({"t": TestRecord(breaker=Breaker("same", 2), **record)})
        return command(store, runs).conclude().tests["t"].record.breaker

    assert breaker_after("S") == Breaker("same", 3)
    assert breaker_after("O") == Breaker("other", 1)
    assert breaker_after("p") is breaker_after("SP") is breaker_after("F") is None
    muted = breaker_after("S", mute=Mute("known", date.max))
    assert muted == breaker_after("f") == breaker_after("L") == Breaker("same", 2)


def test_runs_from_before_a_deflake_change_nothing():
    record = TestRecord(State.BURNING_IN, deflaked="1970-01-01T00:01:40+00:00")
    store = MemoryStore({"t": record})
    session = command(store, "S", started=99)
    session.checkpoint()
    session.conclude()
    assert store.records["t"] == record
    command(store, "S", started=100).conclude()
    assert stored(store) == ("F", 1)


class Batch:
    """Sessions that share a recorder, as the streams of one `ingest` do."""

    def __init__(self, store):
        self.store, self.recorder = store, recording.BatchRecorder(store, Settings().hypotheses)

    def session(self, runs):
        return absorb(Session(self.store, Settings(), Policy(), recorder=self.recorder), round_of(t=runs))


def test_each_session_of_a_batch_sees_the_last_and_all_are_saved_at_once(database):
    batch = Batch(database)
    seen = [spelled(batch.session(runs).conclude().tests["t"].record.history) for runs in ("P", "S", "S")]
    assert (seen, database.records) == (["P", "PF", "PFF"], {})
    command(database, "P").conclude()  # another job gets there first
    for _ in range(2):
        batch.recorder.flush()
        assert stored(database) == ("PPFF", 2)


def test_a_batch_is_saved_before_a_checkpoint_and_once_a_minute(database, monkeypatch):
    batch = Batch(database)
    batch.session("P").conclude()
    session = batch.session("S")
    session.checkpoint()
    assert stored(database) == ("PF", None)
    monkeypatch.setattr(recording, "CHECKPOINT_SECONDS", -1)
    session.conclude()
    assert stored(database) == ("PF", 1)


@pytest.mark.parametrize(("comes_back", "waiting"), [(True, 0), (False, 2)])
def test_a_batch_with_a_checkpoint_in_an_outage_loses_and_doubles_nothing(database, comes_back, waiting):
    batch, database.is_down = Batch(database), True
    batch.session("P").conclude()
    session = batch.session("S")
    session.checkpoint()
    assert (session.conclude().notes, database.waiting) == ([], 2)
    database.is_down = not comes_back
    batch.recorder.flush()
    assert (database.waiting, bool(batch.recorder.note)) == (waiting, not comes_back)
    database.is_down = False
    Batch(database).session("S").conclude()
    assert (stored(database), database.waiting) == (("PF", 1), 0)
