import json
from dataclasses import dataclass, field

import pytest

from devtools.workspace import Folder
from orchestrator.engine.session import Origin, Session
from orchestrator.history.stores import URL_VARIABLE, open_store
from orchestrator.model.policy import Policy
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult
from orchestrator.model.settings import Settings

SQLITE = "sqlite:///.tests/history.db"
POSTGRESQL = pytest.param("postgresql", marks=pytest.mark.slow)


@dataclass
class Site:
    """A workspace and its history, reached both through the command line and through the engine."""

    folder: Folder
    url: str | None = None
    warnings: list = field(default_factory=list)

    def __post_init__(self):
        self.folder.write(".test_set_config", {"history_url": self.url})

    def open(self, variant=""):
        return open_store(Settings(history_url=self.url), self.folder.root, variant, self.warnings.append)

    def session(self, identity=None, variant="", **policy):
        return Session(self.open(variant), Settings(), Policy(**policy), identity)

    @staticmethod
    def absorb(session, identity, outcomes, inputs="fp:same"):
        """`outcomes` gives each test's runs as letters: P passed, F failed."""
        passed, failed = Execution(Outcome.PASSED), Execution(Outcome.FAILED, failure=Failure(signature="boom"))
        executions = {label: [passed if run == "P" else failed for run in runs] for label, runs in outcomes.items()}
        session.absorb(RoundResult(identity, executions), Origin("abc", "main", dict.fromkeys(outcomes, inputs)))

    def record(self, identity, outcomes, variant="", inputs="fp:same"):
        """One whole command."""
        session = self.session(identity, variant)
        self.absorb(session, identity, outcomes, inputs)
        return session.conclude()

    def outcomes(self, label, variant=""):
        return "".join("FP"[run.passed] for run in self.open(variant).read()[label].history)

    def load(self, document):
        imported = self.folder.testset("history", "import", "-", stdin=json.dumps(document).encode())
        assert imported.code == 0, imported.output

    def exported(self):
        return self.folder.testset("history", "export").json

    def stream(self, name, **statuses):
        """Write the event stream of a `bazel test` with one result for each //pkg:KEYWORD."""
        events = [{"id": {"started": {}}, "started": {"uuid": name, "command": "test"}}]
        for test, status in statuses.items():
            result = {"label": f"//pkg:{test}", "run": 1, "shard": 1, "attempt": 1}
            events.append({"id": {"testResult": result}, "testResult": {"status": status}})
            summary = {"overallStatus": status, "totalRunCount": 1}
            events.append({"id": {"testSummary": {"label": f"//pkg:{test}"}}, "testSummary": summary})
        code = {"name": "TESTS_FAILED", "code": 3} if "FAILED" in statuses.values() else {"name": "SUCCESS"}
        events.append({"id": {"buildFinished": {}}, "finished": {"exitCode": code}, "lastMessage": True})
        return self.folder.write(name, "".join(json.dumps(event) + "\n" for event in events))


@pytest.fixture(autouse=True)
def _no_url_from_outside(monkeypatch):
    monkeypatch.delenv(URL_VARIABLE, raising=False)


@pytest.fixture(scope="session")
def postgres():
    from devtools.postgres import running_postgres

    with running_postgres() as server:
        yield server


def _site(request, folder):
    if request.param == "postgresql":
        return Site(folder, request.getfixturevalue("postgres").new_database())
    return Site(folder, SQLITE if request.param == "sqlite" else None)


@pytest.fixture(params=["status_file", "sqlite", POSTGRESQL])
def site(request, folder):
    """Each of the three stores in turn."""
    return _site(request, folder)


@pytest.fixture(params=["sqlite", POSTGRESQL])
def sql_site(request, folder):
    return _site(request, folder)


@pytest.fixture
def file_site(folder):
    return Site(folder)


@pytest.fixture(scope="session")
def site_at():
    return Site


@pytest.fixture
def rich_document():
    """Every key that we write, and at every level one that we do not."""
    run = {"passed": False, "commit": "c1", "id": "aa.1", "time": 5, "branch": "main", "inputs": "fp:1"}
    run |= {"duration_ms": 7, "signature": "s", "cases": ["a\x00'; DROP TABLE --"], "confirmed": True}
    odd = {"passed": True, "commit": None, "x_run": {"deep": [1, 2.5, None]}, "unknown_keys": {"passed": False}}
    test = {
        "state": "flaky",
        "last_updated": "2026-02-10T12:00:00+00:00",
        "since": {"run": 1, "time": "2026-02-01T00:00:00+00:00", "reason": "demoted", "x_since": 1},
        "mute": {"reason": "naïve ☃", "until": "2030-01-01", "x_mute": [2]},
        "breaker": {"signature": "s", "commands": 2, "x_breaker": "3"},
        "deflaked": "2026-01-01T00:00:00+00:00",
        "x_test": {"owner": "auth"},
        "history": [run, odd, *({"passed": True, "commit": "c2"} for _ in range(60))],
    }
    return {
        "schema": 1,
        "x_top": {"big": 2**70},
        "tests": {"@@//pkg:a": test, "@@other+//pkg:é": {"state": "new", "history": []}},
        "variants": {"arm": {"x_variant": True, "tests": {"@@//pkg:a": {"state": "stable", "history": [odd]}}}},
    }
