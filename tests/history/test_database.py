"""What only a database has: a schema, outages, the spool and a password."""

import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

import pytest
from sqlalchemy import create_engine, event, inspect, text
from sqlalchemy.engine import Engine

from devtools.programs import free_port
from orchestrator.engine import lifecycle
from orchestrator.engine.session import Origin
from orchestrator.history.encoding import decode_runs
from orchestrator.history.sql import rows, schema
from orchestrator.history.sql.address import Address
from orchestrator.history.store import Unreachable
from orchestrator.model.errors import UsageError
from orchestrator.model.records import Breaker, Run, State, TestRecord
from orchestrator.model.results import Execution, Outcome, RoundResult

A, B = "//pkg:a", "//pkg:b"


@pytest.fixture
def database(sql_site):
    """The site's database, reached from outside the product."""
    engine = create_engine(Address.parse(sql_site.url, "url", sql_site.folder.root).url, isolation_level="AUTOCOMMIT")
    yield engine
    engine.dispose()


def ask(database, statement):
    with database.connect() as connection:
        result = connection.execute(text(statement))
        return result.scalar() if result.returns_rows else None


@pytest.fixture
def on_a_share(site_at, folder, tmp_path):
    """A SQLite file outside the workspace, with a way to take its folder away and bring it back."""
    share, away = tmp_path / "share", tmp_path / "away"
    share.mkdir()
    site = site_at(folder, f"sqlite:///{share}/history.db")
    site.toggle = lambda: share.rename(away) if share.exists() else away.rename(share)
    site.spooled = lambda: sorted((folder.root / ".tests/spool").glob("*.json"))
    return site


def test_a_newer_schema_is_refused_untouched(sql_site, database):
    sql_site.record("1", {A: "P"})
    running = sql_site.session()
    sql_site.absorb(running, "2", {A: "P"})
    ask(database, "UPDATE testset_schema SET version = 99")
    finished = sql_site.folder.testset("ingest", sql_site.stream("events.json", a="PASSED"))
    assert (finished.code, "newer rules_test_set (schema 99" in finished.stderr) == (2, True)
    assert "newer rules_test_set" in running.conclude().inconclusive[0]
    assert ask(database, "SELECT length(outcomes) FROM testset_tests") == 1
    assert ask(database, "SELECT version FROM testset_schema") == 99


def test_a_migration_runs_once_and_a_failed_one_changes_nothing(sql_site, database, monkeypatch):
    def add_a_column(connection):
        connection.execute(text("ALTER TABLE testset_tests ADD COLUMN later INTEGER"))

    def state():
        columns = [column["name"] for column in inspect(database).get_columns("testset_tests")]
        return ask(database, "SELECT version FROM testset_schema"), "later" in columns

    sql_site.record("1", {A: "PF" * 30})
    released = schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, add_a_column, add_a_column])
    with pytest.raises(Unreachable, match="later"):
        sql_site.open().read()
    assert state() == (len(released), False)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, add_a_column])
    assert sql_site.outcomes(A) == sql_site.outcomes(A) == "PF" * 30
    assert state() == (len(released) + 1, True)


def test_recording_a_pass_touches_only_its_own_row_and_no_older_runs(sql_site):
    sql_site.record("1", {A: "P" * 200 + "F" + "P" * 299, B: "P" * 500})
    sql_site.open().update([A], lambda _, record: replace(record, state=State.STABLE))
    seen = []

    def note(connection, cursor, statement, parameters, context, many):
        seen.append((statement, repr(parameters)))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        sql_site.record("2", {A: "P"})
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert [A in parameters for statement, parameters in seen if "testset_tests" in statement] == [True] * 3
    assert not any("FROM testset_blocks" in statement for statement, _ in seen)


def test_an_id_that_shares_a_stored_ones_hash_is_added_after_one_look(sql_site, monkeypatch):
    sql_site.record("1", {A: "P" * 400})
    hashes = [rows._hash(run.id) for run in sql_site.open().read()[A].history]
    twin = next(name for number in count() if hashes.count(rows._hash(name := f"twin.{number}")) == 1)
    decoded = []
    monkeypatch.setattr(rows, "decode_runs", lambda lines: decoded.append(decode_runs(lines)) or decoded[-1])
    now = datetime.now(UTC)
    sql_site.open().update([A], lambda _, record: lifecycle.add_runs(record, [Run(False, "abc", twin)], now))
    assert 0 < sum(map(len, decoded)) < 50
    assert sql_site.outcomes(A) == "P" * 400 + "F"


def test_trimmed_runs_are_deleted_after_a_few_days(sql_site, database, monkeypatch):
    for identity in "12":
        sql_site.record(identity, {A: "P" * 500})
    held, later = ask(database, "SELECT count(*) FROM testset_blocks"), time.time() + 4 * 86400
    monkeypatch.setattr(rows.time, "time", lambda: later)
    sql_site.record("3", {A: "P"})
    assert ask(database, "SELECT count(*) FROM testset_blocks") <= held // 2 + 2
    assert sql_site.outcomes(A) == "P" * 500
    sql_site.open().rewrite(lambda contents: contents.clear())
    assert ask(database, "SELECT count(*) FROM testset_blocks") == 0


def test_a_file_that_is_no_database_is_refused_untouched(site_at, folder):
    site = site_at(folder, "sqlite:///notes.txt")
    path = folder.write("notes.txt", "Not a database. " * 100)
    finished = folder.testset("ingest", site.stream("events.json", a="PASSED"))
    assert (finished.code, f"{path}: file is not a database" in finished.stderr) == (2, True)
    assert path.read_text() == "Not a database. " * 100


@pytest.mark.parametrize("damage", ["tests SET header = '{'", "tests SET layout = '7'", "blocks SET runs = x'00'"])
def test_a_damaged_row_is_named_as_such(on_a_share, damage):
    on_a_share.record("1", {A: "PF" * 30})
    with closing(sqlite3.connect(on_a_share.url.removeprefix("sqlite:///"))) as connection, connection:
        connection.execute(f"UPDATE testset_{damage}")
    with pytest.raises(UsageError, match="damaged"):
        on_a_share.outcomes(A)


def test_spooled_runs_are_sent_in_order_and_once(on_a_share):
    site = on_a_share
    site.toggle()
    site.record("1", {A: "P"})
    site.record("2", {A: "F"})
    site.record("3", {A: "F"}, variant="arm")
    spooled = {path: path.read_bytes() for path in site.spooled()}
    site.toggle()
    site.session(record=False).enrol([A])
    assert len(site.spooled()) == 3
    site.record("4", {A: "F"})
    assert site.spooled() == []
    for path, content in spooled.items():  # as if the sender was killed before it could remove them
        path.write_bytes(content)
    site.record("5", {B: "P"})
    assert (site.outcomes(A), site.outcomes(A, "arm"), site.spooled()) == ("PFF", "F", [])
    assert site.open().read()[A].breaker == Breaker("boom", 2)


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_checkpoint_in_an_outage_doubles_nothing(on_a_share, comes_back):
    site = on_a_share
    site.toggle()
    session = site.session()
    site.absorb(session, "round 1", {A: "F"})
    session.checkpoint()
    assert len(site.spooled()) == 1
    site.absorb(session, "round 2", {A: "F"})
    if comes_back:
        site.toggle()
    assert bool(session.conclude().notes) != comes_back
    if not comes_back:
        site.toggle()
    assert len(site.exported()["tests"]["@@//pkg:a"]["history"]) == 2
    assert (site.open().read()[A].breaker, site.spooled()) == (Breaker("boom", 1), [])


def test_spooled_runs_from_before_a_deflake_do_not_undo_it(on_a_share):
    site = on_a_share
    site.toggle()
    for name, outcomes, started in (("before", "FP", 1000), ("after", "P", 3000)):
        session = site.session()
        runs = [Execution(Outcome.PASSED if run == "P" else Outcome.FAILED, started=started) for run in outcomes]
        session.absorb(RoundResult(name, {A: runs}), Origin("abc", "main", {A: name}))
        session.conclude()
    site.toggle()
    deflaked = lifecycle.deflake(TestRecord(State.FLAKY), datetime.fromtimestamp(2000, UTC))
    site.open().update([A], lambda label, record: deflaked)
    assert site.exported()["tests"]["@@//pkg:a"]["state"] == "burning_in"
    assert (site.outcomes(A), site.spooled()) == ("P", [])


def test_an_unreadable_spool_file_is_kept_and_stops_nothing(on_a_share):
    path = on_a_share.folder.write(".tests/spool/0.json", "{cut off")
    assert on_a_share.record("1", {A: "P"}).exit_code == 0
    assert (str(path) in on_a_share.warnings[0], path.exists(), on_a_share.outcomes(A)) == (True, True, "P")


def test_an_outage_with_nowhere_to_spool_is_no_pass(on_a_share):
    on_a_share.toggle()
    on_a_share.folder.write(".tests/spool", "a file where the folder should be")
    assert on_a_share.record("1", {A: "P"}).exit_code == 3


def test_an_outage_is_an_error_where_states_choose_the_tests(on_a_share):
    on_a_share.toggle()
    on_a_share.session().admit([A], {})
    with pytest.raises(Unreachable, match="needed to choose the tests"):
        on_a_share.session(states=frozenset([State.STABLE])).admit([A], {})


def test_a_report_in_an_outage_names_no_flag_that_it_lacks(on_a_share):
    on_a_share.toggle()
    finished = on_a_share.folder.testset("report")
    assert (finished.code, "out of reach" in finished.stderr, "--state" in finished.stderr) == (3, True, False)


@pytest.mark.slow
def test_a_server_that_goes_down_and_comes_back(site_at, folder, postgres):
    site = site_at(folder, postgres.new_database())
    site.record("1", {A: "PF" * 50})
    site.open().update([A], lambda _, record: replace(record, state=State.FLAKY))
    under_way = site.session(quarantine=True)
    site.absorb(under_way, "2", {A: "F" * 7})
    postgres.stop()
    try:
        # With the one before them they make a streak that blocks, which is known without the older runs.
        assert under_way.conclude().exit_code == 1
        down = folder.testset("ingest", site.stream("events.json", a="PASSED"), "--json", "-")
        others = [folder.testset(*command) for command in (["status"], ["deflake", A], ["history", "export"])]
    finally:
        postgres.start()
    assert (down.code, down.json["tests"][A]["state"]) == (0, "new")
    assert "Warning: The history database postgresql://127.0.0.1" in down.stderr
    assert [finished.code for finished in others] == [3, 3, 3]
    assert not any(postgres.password in finished.output for finished in (down, *others))
    assert not any(postgres.password in path.read_text() for path in folder.root.glob(".tests/spool/*"))
    assert folder.testset("ingest", site.stream("later.json", b="PASSED")).code == 0
    assert site.outcomes(A) == "PF" * 50 + "F" * 7 + "P"
    assert {run.commit for run in site.open().read()[A].history[:107]} == {"abc"}


@pytest.mark.slow
def test_a_wrong_password_is_not_shown(folder, postgres):
    url = postgres.new_database().replace(postgres.password, "hunter2")
    finished = folder.testset("status", TESTSET_HISTORY_URL=url)
    assert (finished.code, "authentication failed" in finished.stderr) == (3, True)
    assert "hunter2" not in finished.output


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("postgresql://ci:hunter2@HOST/db", Unreachable),
        ("postgres://ci:hunter2%40%2F@HOST/db", Unreachable),
        ("postgresql://ci:a/hunter2@HOST/db", Unreachable),
        ("postgresql://HOST/db?password=hunter2", Unreachable),
        ("postgresql://ci:hunter2@HOST/db?no_such_option=1", Unreachable),
        ("postgresql://ci:a@hunter2@HOST/db", UsageError),
        ("postgresql://HOST/db?password=a@hunter2", UsageError),
        ("postgresql://ci:hunter2/db", UsageError),
        ("postgresql://c/i:hunter2@HOST/db", UsageError),
        ("postgresql:/ci:hunter2@HOST/db", UsageError),
        ("mysql://ci:hunter2@HOST/db", UsageError),
        ("host=HOST password=hunter2", UsageError),
        ("sqlite://ci:hunter2@/history.db", UsageError),
    ],
)
def test_no_form_of_url_shows_its_password(site_at, folder, url, error):
    with pytest.raises(error) as raised:
        site_at(folder, url.replace("HOST", f"127.0.0.1:{free_port()}")).open().read()
    assert "hunter2" not in raised.value.problem + raised.value.hint


def test_the_variable_outranks_the_config_unless_it_is_empty(site_at, folder):
    site_at(folder, "sqlite:///config.db").record("1", {A: "P"})
    shutil.copy(folder.root / "config.db", folder.root / "variable.db")
    site_at(folder, "sqlite:///config.db").record("2", {B: "P"})
    folder.write("below/file", "")
    for url, tests in (("sqlite:///variable.db", 1), ("", 2)):
        assert len(folder.testset("history", "export", cwd="below", TESTSET_HISTORY_URL=url).json["tests"]) == tests


def test_a_missing_driver_says_how_to_install_it(folder):
    blocker = folder.write("blocked/psycopg.py", "raise ImportError('not installed')").parent
    url = f"postgresql://ci:hunter2@127.0.0.1:{free_port()}/db"
    finished = folder.testset("status", TESTSET_HISTORY_URL=url, PYTHONPATH=str(blocker))
    assert (finished.code, "rules_test_set[postgresql]" in finished.stderr) == (2, True)
    under_bazel_run = {"PYTHONPATH": str(blocker), "BUILD_WORKSPACE_DIRECTORY": str(folder.root)}
    assert "use the `testset` command" in folder.testset("status", TESTSET_HISTORY_URL=url, **under_bazel_run).stderr


def test_streams_ingested_together_are_stored_as_if_one_by_one(site, site_at, folder):
    results = [{"a": "PASSED", "b": "FAILED"}, {"a": "FAILED"}, {"b": "FAILED", "c": "PASSED"}, {"a": "PASSED"}]
    streams = [site.stream(f"s{number}", **each) for number, each in enumerate(results)]
    assert site.folder.testset("ingest", *streams, *streams[:1]).code == 1
    together = site.open().read()
    apart = site_at(folder, "sqlite:///apart.db")
    for stream in streams:
        apart.folder.testset("ingest", stream)
    facts = [
        {label: (it.state, tuple(it.history), it.breaker) for label, it in store.items()}
        for store in (together, apart.open().read())
    ]
    assert facts[0] == facts[1] and apart.outcomes("//pkg:a") == "PFP"


def test_streams_ingested_together_in_an_outage_are_spooled_in_order(on_a_share):
    site = on_a_share
    site.toggle()
    done = site.folder.testset("ingest", site.stream("1", a="FAILED"), site.stream("2", a="PASSED", b="PASSED"))
    assert (done.code, done.output.count("3 runs kept in")) == (1, 1)
    site.toggle()
    site.record("3", {B: "F"})
    assert (site.outcomes(A), site.outcomes(B), site.spooled()) == ("FP", "PF", [])
