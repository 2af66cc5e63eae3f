"""Small event streams in the shape that Bazel writes them."""

import io
import json
import secrets
import time

from google.protobuf import json_format, proto

from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.bazel.saved_stream import read_streams

EXIT_NAMES = {0: "SUCCESS", 1: "BUILD_FAILURE", 3: "TESTS_FAILED", 34: "REMOTE_ERROR", 39: "REMOTE_CACHE_EVICTED"}


def stream(tests, exit_code=None, flags=(), metadata=None, logs=None, extra=()):
    """`tests` gives each label a letter for each run: Passed, Failed, Timed out, Cached pass, or - for a lost one."""
    events = [
        {"id": {"started": {}}, "started": {"uuid": secrets.token_hex(), "startTimeMillis": str(now_ms())}},
        {"id": {"buildMetadata": {}}, "buildMetadata": {"metadata": metadata or {}}},
        {"id": {"optionsParsed": {}}, "optionsParsed": {"cmdLine": list(flags)}},
        {"id": {"pattern": {}}, "children": [{"targetConfigured": {"label": t}} for t in tests], "expanded": {}},
    ]
    for label, runs in tests.items():
        ids = [{"testResult": {"label": label, "run": n + 1, "shard": 1, "attempt": 1}} for n in range(len(runs))]
        summary = {"testSummary": {"label": label}}
        events += [
            {"id": {"targetConfigured": {"label": label}}, "configured": {"testSize": "SMALL"}},
            {"id": {"targetCompleted": {"label": label}}, "children": [*ids, summary], "completed": {"success": True}},
        ]
        files = [{"name": f"test{path.suffix}", "uri": path.as_uri()} for path in (logs or {}).get(label, ())]
        for result_id, run in zip(ids, runs, strict=True):
            result = {
                "status": {"F": "FAILED", "T": "TIMEOUT"}.get(run, "PASSED"),
                "cachedLocally": run == "C",
                "testActionOutput": files,
                "testAttemptDurationMillis": "250",
            }
            events.append({"id": result_id, **({"aborted": {}} if run == "-" else {"testResult": result})})
        status = "FAILED" if set(runs) & set("FT") else "INCOMPLETE" if "-" in runs else "PASSED"
        events.append({"id": summary, "testSummary": {"overallStatus": status}})
    if exit_code is None:
        exit_code = 3 if set("".join(tests.values())) & set("FT") else 0
    finished = {"exitCode": {"name": EXIT_NAMES[exit_code], **({"code": exit_code} if exit_code else {})}}
    return [*events, *extra, {"id": {"buildFinished": {}}, "finished": finished}, {"id": {}, "lastMessage": True}]


def now_ms():
    return time.time_ns() // 1_000_000 + 1


def as_json(events, **options):
    return "".join(json.dumps(event, **options) + "\n" for event in events).encode()


def as_binary(events):
    out = io.BytesIO()
    for event in events:
        proto.serialize_length_prefixed(json_format.ParseDict(event, BuildEvent(), ignore_unknown_fields=True), out)
    return out.getvalue()


def read(data):
    return read_streams("bep", io.BufferedReader(io.BytesIO(data)))


def ingest(folder, events, *arguments):
    folder.write("bep.json", as_json(events))
    return folder.testset("ingest", "bep.json", "--json", "-", *arguments)


def results(finished):
    return {label: test["result"] for label, test in finished.json["tests"].items()}


def history(folder, label):
    return "".join("P" if run["passed"] else "F" for run in folder.stored(label)["history"])
