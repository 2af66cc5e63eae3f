"""Behind a pooler, each transaction may get another server connection, with whatever others left on it."""

import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from devtools.pgbouncer import running_pgbouncer

pytestmark = pytest.mark.slow

TESTS = [f"t{number}" for number in range(12)]
LEFT_BEHIND = """
    SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT name FROM pg_cursors WHERE is_holdable
    UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


@pytest.fixture
def pooled(site_at, folder, postgres):
    with running_pgbouncer(postgres) as port:
        yield site_at(folder, postgres.new_database().replace(f":{postgres.port}/", f":{port}/"))


def test_commands_record_through_the_pool_and_leave_nothing_on_its_connections(pooled, rich_document):
    def succeed(*command):
        finished = pooled.folder.testset(*command)
        assert (finished.code, "out of reach" in finished.output) == (0, False), finished.output

    for number in range(3):
        succeed("ingest", pooled.stream(f"{number}.json", **dict.fromkeys(TESTS, "PASSED")))
    # Enough runs to fill blocks, which are read by further queries.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: pooled.record(job, {f"//pkg:{test}": "P" * 40 for test in TESTS}), "abcd"))
    succeed("history", "import", pooled.folder.write("export.json", json.dumps(rich_document)))
    succeed("history", "rename", "//pkg:t0", "//pkg:moved")
    succeed("report", "--json=-")

    lengths = {label: len(test["history"]) for label, test in pooled.exported()["tests"].items()}
    assert [lengths[f"@@//pkg:{test}"] for test in ("moved", *TESTS[1:])] == [163] * 12
    assert (pooled.warnings, list(pooled.folder.root.glob(".tests/spool/*.json"))) == ([], [])
    # Two open transactions hold both of the pool's connections.
    with psycopg.connect(pooled.url) as one, psycopg.connect(pooled.url) as other:
        assert [connection.execute(LEFT_BEHIND).fetchall() for connection in (one, other)] == [[], []]
