import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bazel import json_events, saved_stream
from orchestrator.bazel.flags import BuildFlags
from orchestrator.model.results import Outcome
from tests.ingest.streams import as_binary, as_json, read, stream

EVENTS = stream({"//a:ok": "PPPP", "//a:bad": "FT", "//a:cached": "C", "//a:日本": "P"})
GREEN = stream({"//a:ok": "PP", "//a:fine": "P"})
JSON = as_json(EVENTS, ensure_ascii=False)
FORMS = {
    "binary": as_binary(EVENTS),
    "binary, gzipped": gzip.compress(as_binary(EVENTS)),
    "binary, with a hole": as_binary(EVENTS[:5]) + bytes(5000) + as_binary(EVENTS[5:]),
    "gzipped in two members": gzip.compress(JSON[:500]) + gzip.compress(JSON[500:]),
    "pretty-printed": as_json(EVENTS, indent=2),
    "an array": json.dumps(EVENTS, indent=1).encode(),
    "byte-order mark and CRLF": b"\xef\xbb\xbf" + JSON.replace(b"\n", b"\r\n"),
    "UTF-16": JSON.decode().encode("utf-16"),
    "UTF-16, big-endian, no mark": JSON.decode().encode("utf-16-be"),
    "NUL lines": b"\0\0\n" + JSON.replace(b"\n", b"\n\0\0\0\n"),
    "no final newline": JSON.rstrip(),
    "every event twice": as_json([event for event in EVENTS[:-1] for _ in range(2)] + EVENTS[-1:]),
    "results after the finish": as_json([*EVENTS[:4], EVENTS[-2], *EVENTS[4:-2], EVENTS[-1]]),
    "from a newer Bazel": as_json([{**event, "novel": {"a": [1]}} for event in EVENTS]),
}


def outcomes(saved, label):
    return "".join(run.outcome.name[0] for run in saved.result.executions[label])


@pytest.mark.parametrize("chunk_size", [1 << 20, 37])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, chunk_size, monkeypatch):
    (plain,) = read(JSON)
    monkeypatch.setattr(saved_stream, "CHUNK_SIZE", chunk_size)
    (saved,) = read(FORMS[form])
    assert saved.result == plain.result
    assert (saved.result.infra_error, outcomes(saved, "//a:bad"), outcomes(saved, "//a:日本")) == (None, "FF", "P")


@pytest.mark.parametrize("encode", [as_binary, as_json, lambda events: gzip.compress(as_json(events))])
def test_a_stream_cut_anywhere_is_in_trouble_and_keeps_its_finished_runs(encode):
    data, kept = encode(GREEN).rstrip(b"\n"), []
    for size in [*range(0, len(data) - 60, 7), *range(len(data) - 60, len(data))]:
        (saved,) = read(data[:size])
        assert saved.result.infra_error, size
        kept.append(sum(run.outcome is Outcome.PASSED for runs in saved.result.executions.values() for run in runs))
    assert kept == sorted(kept) and kept[-1] == 3


@given(st.sampled_from([as_binary, as_json]), st.data())
def test_damage_never_crashes_the_reader(encode, data):
    content = bytearray(encode(stream({"//a:bad": "FP"})))
    for _ in range(data.draw(st.integers(1, 4))):
        content[data.draw(st.integers(0, 10_000)) % len(content)] = data.draw(st.integers(0, 255))
    assert all(saved.result.identity for saved in read(bytes(content)))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (b"<html>Bad gateway</html>\n", "not valid JSON"),
        (b'{"testResult": {"cachedLocally": "maybe"}}\n', "not a build event"),
        (b'{"id": 7}\n', "not a build event"),
        (b'{"a":' * 100_000, "nested too deeply"),
    ],
    ids=["html", "wrong value", "wrong shape", "nesting"],
)
def test_a_fault_is_named_with_its_offset(fault, cause):
    start = as_json(EVENTS[:-2], ensure_ascii=False)
    (saved,) = read(start + fault + as_json(EVENTS[-2:]))
    assert saved.result.infra_error.startswith(f"bep: at byte {len(start):,}: ") and cause in saved.result.infra_error


@pytest.mark.parametrize("blank", [None, "", "[redacted]", [], {}, {"cmdLine": "...", "sections": "..."}])
def test_command_lines_may_be_blanked_in_any_way(blank):
    blanked = [{"id": {name: blank}, name: blank} for name in ("optionsParsed", "structuredCommandLine")]
    (saved,) = read(as_json([GREEN[0], *blanked, None, *GREEN[1:]]))
    assert (saved.result.infra_error, outcomes(saved, "//a:ok")) == (None, "PP")


def test_an_oversized_event_is_refused(monkeypatch):
    (saved,) = read(as_binary(GREEN[:2]) + b"\xff\xff\xff\x7f")
    assert "larger than the limit of 128 MiB" in saved.result.infra_error
    monkeypatch.setattr(json_events, "EVENT_SIZE_LIMIT", 1 << 20)
    (saved,) = read(as_json([GREEN[0], {"progress": {"stderr": "x" * (3 << 20)}}, *GREEN[1:]]))
    assert "larger than the limit" in saved.result.infra_error


def test_an_unknown_status_is_no_result():
    (saved,) = read(as_json(GREEN).replace(b'"status": "PASSED"', b'"status": "PONDERED"'))
    assert outcomes(saved, "//a:ok") == "LL"


@pytest.mark.parametrize("runs", ["P", "PP", "PPPPPP"])
def test_an_announced_result_that_never_comes_is_lost(runs):
    events = stream({"//a:t": runs})
    events.remove(next(event for event in events if "testResult" in event))
    assert outcomes(read(as_json(events))[0], "//a:t") == "L" + runs[1:]


def test_a_failed_summary_outranks_passing_results():
    (saved,) = read(as_json(GREEN).replace(b'"overallStatus": "PASSED"', b'"overallStatus": "FAILED"'))
    assert outcomes(saved, "//a:ok") == "PPL"


def test_a_pass_in_another_configuration_is_not_a_pass_of_the_failure():
    other = {"testResult": {"label": "//a:t", "configuration": {"id": "other"}}}
    (saved,) = read(as_json(stream({"//a:t": "F"}, extra=[{"id": other, "testResult": {"status": "PASSED"}}])))
    assert outcomes(saved, "//a:t") == "F"


def test_a_flake_does_not_hide_a_missing_start_or_an_unfinished_build():
    assert "no start" in read(as_json(stream({"//a:t": "FP"})[1:]))[0].result.infra_error
    library = {"id": {"pattern": {}}, "children": [{"targetConfigured": {"label": "//a:lib"}}], "expanded": {}}
    (saved,) = read(as_json(stream({"//a:t": "FP"}, flags=["--notest_keep_going"], extra=[library])))
    assert "//a:lib" in saved.result.infra_error and not saved.lost_only_tests


@pytest.mark.parametrize(
    ("first", "is_restart"),
    [
        (stream({"//a:ok": "F"}, exit_code=39), True),
        (stream({"//a:ok": "P"})[:-2], True),
        (stream({"//a:ok": "F"}), False),
        (stream({"//a:ok": "F"})[:-2], False),
        (stream({"//a:other": "-"}, exit_code=39), False),
    ],
)
def test_only_a_restart_replaces_the_invocation_before_it(first, is_restart):
    assert len(read(as_binary(first + GREEN))) == (1 if is_restart else 2)


def test_one_invocation_id_given_to_two_builds_makes_two_identities():
    later = [{"started": {**GREEN[0]["started"], "startTimeMillis": "5"}}, *GREEN[1:]]
    assert read(as_json(GREEN))[0].result.identity != read(as_json(later))[0].result.identity


def test_only_flags_that_can_change_a_result_differ():
    plain = BuildFlags.of(["--test_env=A=1", "--keep_going"])
    assert plain.differences(BuildFlags.of(["--test_env=A=1", "--color=yes", "--bes_backend=x"])) == []
    assert plain.differences(BuildFlags.of(["--test_env=A=2", "--nostamp"])) == ["--stamp", "--test_env"]
