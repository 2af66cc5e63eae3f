import gzip
import json
import time

import pytest

from tests.ingest.streams import as_binary, as_json, history, ingest, results, stream


@pytest.mark.parametrize(
    ("name", "code", "summary", "passes", "failures"),
    [
        ("mostly-cached", 0, {"passed": 11}, 1, 0),
        ("one-failure", 1, {"failed": 1, "passed": 2}, 0, 1),
        ("interrupted-after-failure", 1, {"failed": 1, "inconclusive": 2, "passed": 37}, 37, 1),
        ("analysis-failure", 1, {}, 0, 0),
        ("nothing-built", 4, {}, 0, 0),
        ("remote-down-at-start", 3, {"inconclusive": 4}, 0, 0),
        ("remote-died-midway", 3, {"inconclusive": 1}, 2, 0),
        ("remote-cache-hits", 1, {"failed": 1, "passed": 3}, 0, 3),
        ("remote-download-minimal", 1, {"failed": 1, "passed": 3}, 9, 3),
        ("remote-timeout", 1, {"failed": 1}, 0, 1),
    ],
)
def test_real_streams(folder, sample_data, name, code, summary, passes, failures):
    done = folder.testset("ingest", sample_data / f"bep/{name}.json", "--json", "-")
    status = folder.root / ".tests/status"
    stored = json.loads(status.read_text())["tests"].values() if status.exists() else ()
    recorded = [run["passed"] for test in stored for run in test["history"]]
    assert (done.code, done.json["summary"]) == (code, summary)
    assert (recorded.count(True), recorded.count(False)) == (passes, failures)


def test_a_stream_is_recorded_once_in_any_form_with_no_bazel_and_no_git(folder):
    events = stream({"//a:ok": "P", "//a:flake": "FP", "//a:cached": "C"})
    cut = folder.testset("ingest", "-", stdin=as_json(events[:7]), PATH="")
    assert (cut.code, history(folder, "//a:ok")) == (3, "P")
    folder.write("bep.bin.gz", gzip.compress(as_binary(events)))
    done = ingest(folder, events, "bep.bin.gz")
    assert (done.code, results(done)) == (0, {"//a:cached": "passed", "//a:flake": "flake", "//a:ok": "passed"})
    assert (history(folder, "//a:ok"), history(folder, "//a:flake")) == ("P", "FP")
    before = (folder.root / ".tests/status").read_bytes()
    assert ingest(folder, events).code == 0
    assert ingest(folder, stream({"//a:ok": "F"}), "--no-record").code == 1
    assert (folder.root / ".tests/status").read_bytes() == before


def test_streams_are_judged_one_by_one_and_the_worst_stands(folder):
    folder.commit()
    red, green = stream({"//a:t": "F"}), stream({"//a:t": "P"})
    folder.write("red.bin", as_binary(red))
    for done in ingest(folder, green, "red.bin"), ingest(folder, red + green):
        assert (done.code, results(done)) == (1, {"//a:t": "failed"})
    assert history(folder, "//a:t") == "PF"


def test_a_missing_file_changes_nothing_and_an_unreadable_one_gives_no_verdict(folder):
    green = stream({"//a:t": "P"})
    missing = ingest(folder, green, "typo.bin")
    assert missing.code == 2 and "typo.bin" in missing.stderr and not (folder.root / ".tests/status").exists()
    folder.write("empty.bin", b"")
    folder.write("build.log", "INFO: Build completed successfully\n" * 9)
    done = ingest(folder, green, "empty.bin", "build.log")
    assert (done.code, history(folder, "//a:t")) == (3, "P")
    assert "empty.bin: at byte 0" in done.stderr and "build.log: at byte 0" in done.stderr


def test_a_failed_build_blocks_though_every_test_passed(folder):
    done = ingest(folder, stream({"//a:t": "P"}, exit_code=1))
    assert (done.code, bool(done.json["build_errors"])) == (1, True)


def test_the_commit_is_the_flag_then_the_metadata_then_head(folder):
    head = folder.commit()
    ingest(folder, stream({"//a:t": "P"}, metadata={"COMMIT_SHA": "beef01"}), "--commit", "cafe01")
    ingest(folder, stream({"//a:t": "P"}, metadata={"COMMIT_SHA": "beef01"}))
    ingest(folder, stream({"//a:t": "P"}))
    assert [run["commit"] for run in folder.stored("//a:t")["history"]] == ["cafe01", "beef01", head]


def began_at(events, seconds):
    events[0]["started"]["startTimeMillis"] = str(seconds * 1000)
    return events


def test_a_stream_from_before_head_gives_no_verdict_and_is_not_heads_history(folder):
    earlier = folder.commit()
    green, red, named = (
        stream({"//a:t": "P"}),
        stream({"//a:t": "F"}),
        stream({"//a:t": "P"}, 0, (), {"GIT_SHA": earlier}),
    )
    time.sleep(0.05)
    head = folder.commit()
    for old in green, red, named:
        done = ingest(folder, old)
        assert (done.code, results(done)) == (3, {"//a:t": "inconclusive"}) and "--commit" in done.stderr
    assert [run["commit"] for run in folder.stored("//a:t")["history"]] == [None, None, earlier]
    assert ingest(folder, green, "--commit", earlier).code == 0
    assert ingest(folder, began_at(stream({"//a:t": "P"}, metadata={"GIT_SHA": head}), 1000)).code == 0
    assert ingest(folder, began_at(stream({"//a:t": "P"}), 1000)).code == 3


def test_a_stream_left_by_the_last_job_is_old_even_if_head_was_committed_before_it(folder):
    older = folder.commit()
    folder.commit()
    left_behind = stream({"//a:t": "P"})
    assert ingest(folder, left_behind).code == 0
    folder.git("checkout", "--quiet", older)
    assert ingest(folder, left_behind).code == 3


@pytest.mark.parametrize("is_older_than_head", [True, False])
def test_streams_of_unknown_commits_demote_nothing(folder, is_older_than_head):
    folder.set_states({"//a:t": "stable"})
    folder.commit()
    for number, run in enumerate("PFPFPFPFPF"):
        events = stream({"//a:t": run})
        events[0]["started"]["workspaceDirectory"] = "/another/checkout"
        folder.write(f"{number}.json", as_json(began_at(events, 1000 + number) if is_older_than_head else events))
    folder.testset("ingest", *(f"{number}.json" for number in range(10)))
    assert (folder.stored("//a:t")["state"], len(history(folder, "//a:t"))) == ("stable", 10)


def test_a_stream_from_before_a_deflake_does_not_undo_it(folder):
    folder.set_states({"//a:t": "flaky"})
    before = stream({"//a:t": "FPFPFPF"})
    folder.testset("deflake", "//a:t")
    ingest(folder, before)
    assert (folder.stored("//a:t")["state"], history(folder, "//a:t")) == ("burning_in", "")
    ingest(folder, stream({"//a:t": "FPFPFPF"}))
    assert folder.stored("//a:t")["state"] == "flaky"


def test_streams_promote_and_demote_but_a_breakage_does_not(folder):
    folder.set_states({"//a:new": "burning_in", "//a:shaky": "stable", "//a:broken": "stable"})
    ingest(folder, stream({"//a:shaky": "P", "//a:new": "P" * 62}), "--commit", "c1")
    done = ingest(folder, stream({"//a:shaky": "FPFPF", "//a:new": "P", "//a:broken": "F" * 9}), "--commit", "c1")
    states = {label: test["state"] for label, test in done.json["tests"].items()}
    assert states == {"//a:broken": "stable", "//a:new": "stable", "//a:shaky": "flaky"}


def test_nothing_of_the_command_line_or_environment_is_stored_or_shown(folder):
    options = [{"optionName": "client_env", "optionValue": "TOKEN=hunter2"}, {"optionName": "test_env"}]
    line = {"commandLineLabel": "canonical", "sections": [{"optionList": {"option": options}}]}
    errors = "ERROR: --key=hunter2 :: Unrecognized option\nERROR: no answer from grpcs://ci:hunter2@cache?t=hunter2\n"
    extra = [{"structuredCommandLine": line}, {"progress": {"stderr": errors}}]
    events = stream({"//a:t": "F"}, 34, ["--test_env=T=hunter2"], {"KEY": "hunter2"}, extra=extra)
    done = ingest(folder, events, "--junit", "out/j", "--markdown", "out/m", "--html", "out/h")
    written = [path.read_text() for path in (*(folder.root / "out").iterdir(), folder.root / ".tests/status")]
    assert "Unrecognized option" in done.stderr
    assert len(written) == 4 and not any("hunter2" in text for text in (done.output, *written))


def test_effort_needs_bazel_only_if_there_is_something_to_rerun(folder):
    assert ingest(folder, stream({"//a:t": "P"}), "--effort", "converge").code == 0
    done = ingest(folder, stream({"//a:t": "F"}), "--effort", "converge")
    assert (done.code, history(folder, "//a:t")) == (2, "P") and "Bazel was not found" in done.stderr
