import json

import pytest

from tests.ingest.streams import history, ingest, results, stream


def test_quarantine_covers_only_a_flaky_tests_short_streak(folder):
    folder.set_states({"//a:flaky": "flaky", "//a:stable": "stable"})
    assert ingest(folder, stream({"//a:flaky": "F"})).code == 1
    done = ingest(folder, stream({"//a:flaky": "F", "//a:stable": "F", "//a:new": "F"}), "--quarantine")
    assert results(done) == {"//a:flaky": "quarantined", "//a:new": "failed", "//a:stable": "failed"}
    assert ingest(folder, stream({"//a:flaky": "FFFFF"}), "--quarantine", "--commit", "c2").code == 0
    eighth = ingest(folder, stream({"//a:flaky": "F"}), "--quarantine", "--commit", "c3")
    assert (eighth.code, results(eighth)) == (1, {"//a:flaky": "failed"})


def test_a_muted_test_is_recorded_and_shown_but_does_not_block(folder):
    folder.set_states({"//a:t": "stable"})
    assert folder.testset("mute", "t", "--reason", "the database is moving", "--until", "14d").code == 0
    done = ingest(folder, stream({"//a:t": "F"}))
    assert (done.code, results(done), history(folder, "//a:t")) == (0, {"//a:t": "quarantined"}, "F")
    assert "the database is moving" in done.json["tests"]["//a:t"]["reason"]
    unbuilt = {"id": {"targetCompleted": {"label": "//a:t"}}, "completed": {}}
    assert ingest(folder, stream({"//a:t": ""}, exit_code=1, extra=[unbuilt])).code == 1
    assert folder.testset("unmute", "//a:t", "--json", "-").json["tests"] == {"//a:t": {"mute": None, "changed": True}}
    assert ingest(folder, stream({"//a:t": "F"})).code == 1


def test_a_mute_ends_by_itself(folder):
    muted = {"state": "stable", "history": [], "mute": {"reason": "old", "until": "2020-01-01"}}
    folder.write(".tests/status", json.dumps({"tests": {"@@//a:t": muted}}))
    assert ingest(folder, stream({"//a:t": "F"})).code == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["//a:t", "--reason", "r", "--until", "2020-01-01"], "has passed"),
        (["//a:t", "--reason", "r", "--until", "01/02/2999"], "neither a date"),
        (["//a:t", "--reason", " ", "--until", "3d"], "say why"),
        (["//a:tt", "--reason", "r", "--until", "3d"], "Did you mean //a:t"),
        (["--reason", "r", "--until", "3d"], "Name the tests"),
    ],
)
def test_a_bad_mute_changes_nothing(folder, arguments, complaint):
    folder.set_states({"//a:t": "stable"})
    done = folder.testset("mute", *arguments)
    assert done.code == 2 and complaint in done.stderr and "mute" not in folder.stored("//a:t")
