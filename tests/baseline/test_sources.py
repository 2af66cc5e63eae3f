"""`--from`, on what real frameworks wrote."""

from pathlib import Path

import pytest

from tests.ingest.streams import as_json, stream

REPORTS = Path(__file__).parents[1] / "cases/reports"


def capture(bench, *files):
    done = bench.folder.testset("baseline", "--from", *files)
    assert done.code == 0, done.output


@pytest.mark.parametrize(
    ("report", "broken", "crashed"),
    [
        ("pytest-{}.xml", 3, 6),
        ("pytest-{}.log", 3, 6),
        ("unittest-{}.log", 2, 1),
        ("jest-{}.json", 2, 1),
        ("mocha-{}.json", 2, 1),
        ("mocha-{}.xml", 2, 1),
        ("go-{}.log", 3, 2),
        ("cargo-{}.log", 1, 2),
    ],
)
def test_failures_and_crashes_are_regressions_in_any_checkout(bench, report, broken, crashed):
    capture(bench, REPORTS / report.format("green"))
    for state, count in (("broken", broken), ("crash", crashed)):
        text = (REPORTS / report.format(state)).read_text().replace("/home/ci/shop", "/builds/42")
        done = bench.check_files(bench.folder.write("report", text))
        assert (done.code, len(done.json["regressions"]), done.json["new"]) == (1, count, []), done.stderr


@pytest.mark.parametrize(
    ("before", "now"), [("pytest-green.xml", "pytest-quiet.log"), ("jest-green.xml", "jest-broken.json")]
)
def test_a_change_of_format_hides_nothing(bench, before, now):
    capture(bench, REPORTS / before)
    done = bench.check_files(REPORTS / now)
    assert (done.code, done.json["new_failures"]) == (1, [])


def test_a_failure_among_unnamed_cases_is_not_taken_for_new(bench):
    capture(bench, bench.folder.write("quiet", "......\n6 passed in 0.12s\n"))
    assert len(bench.check_files(REPORTS / "pytest-quiet.log").json["regressions"]) == 3


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (
            "FAILED t.py::old\n1 failed, 2 passed in 0.1s\n",
            "FAILED t.py::old\n1 failed, 1 passed, 1 error in 0.1s\n",  # -rf lists no errors
        ),
        (
            "FAIL: old (m.C)\nRan 3 tests in 0.1s\nFAILED (failures=1, expected failures=1)\n",
            "FAIL: old (m.C)\nFAIL: docs/use.txt\nRan 3 tests in 0.1s\nFAILED (failures=2, expected failures=1)\n",
        ),
    ],
    ids=["pytest", "unittest"],
)
def test_a_known_failure_does_not_hide_one_that_the_log_only_counts(bench, before, now):
    capture(bench, bench.folder.write("before", before))
    done = bench.check_files(bench.folder.write("now", now))
    assert done.code == 3 and "counts 2 failures but names 1" in done.stderr


def test_a_report_among_other_output_on_standard_input_in_utf16(bench):
    capture(bench, REPORTS / "mocha-green.json")
    text = f"> shop@1.0.0 test\n{(REPORTS / 'mocha-broken.json').read_text()}\nnpm error\n".replace("\n", "\r\n")
    done = bench.folder.testset("check", "--json", "-", "--from", "-", stdin=text.encode("utf-16"))
    assert len(done.json["regressions"]) == 2


@pytest.mark.parametrize(
    "content",
    [
        "",
        "All tests passed!",
        "{}",
        '{"a":' * 5000,
        "\x03\n\x01\x00",
        "1..3\nok 1\n",
        '{"failing": 2, "test_results": []}',
    ],
    ids=range(7),
)
def test_what_is_not_recognised_is_inconclusive(bench, content):
    report = bench.folder.write("report", content)
    assert bench.folder.testset("baseline", "--from", report).code == 3
    assert not (bench.folder.root / ".tests/baseline-tests.json").exists()
    bench.known("a passed")
    done = bench.check_files(report, "--accept")
    assert (done.code, done.json["missing"], bench.stored()) == (3, [], {"a": "passed"})
    assert str(report) in done.stderr


def test_bazels_stand_in_for_a_crashed_target_takes_its_cases_with_it(bench):
    bench.known("a passed")
    stand_in = """<testsuite name="p/t"><testcase name="p/t"><error message="exited with error code 139"/></testcase>
        <system-out>Generated test.log:\nSegmentation fault</system-out></testsuite>"""
    done = bench.check_files(bench.folder.write("test.xml", stand_in))
    assert (done.code, bench.lists(done)["regressions"]) == (1, ["a"])


def test_a_timeout_is_a_regression_of_the_targets_cases(bench, sample_data):
    timeout = sample_data / "bep/remote-timeout.json"
    bench.check_files(timeout)
    (target,) = bench.stored()
    known = [{"name": name, "file": target, "status": status} for name, status in (("a", "passed"), ("b", "failed"))]
    bench.folder.write(".tests/baseline-tests.json", {"test_results": known})
    assert bench.lists(bench.check_files(timeout)) == {"regressions": ["a"], "still_failing": ["b"]}


def saved(bench, name, runs):
    return bench.folder.write(name, as_json(stream({"//p:t": runs})))


@pytest.mark.parametrize(("on_linux", "code"), [("F", 1), ("FP", 0)])
def test_a_retry_in_one_stream_does_not_excuse_a_failure_in_another(bench, on_linux, code):
    capture(bench, saved(bench, "before", "P"))
    assert bench.check_files(saved(bench, "linux", on_linux), saved(bench, "mac", "FP")).code == code


def test_a_lost_retry_confirms_nothing(bench):
    capture(bench, saved(bench, "before", "P"))
    done = bench.check_files(saved(bench, "now", "F"), "--retry-from", saved(bench, "retry", "-"))
    assert (done.code, [item["confirmed"] for item in done.json["regressions"]]) == (1, [False])


def test_a_known_failure_in_one_shard_does_not_hide_a_shard_whose_files_are_elsewhere(bench):
    known = [{"name": name, "file": "//p:t", "status": status} for name, status in (("a", "passed"), ("b", "failed"))]
    bench.folder.write(".tests/baseline-tests.json", {"test_results": known})
    xml = bench.folder.write("test.xml", '<testsuite><testcase name="b"><failure/></testcase></testsuite>')
    events = stream({"//p:t": "FF"}, logs={"//p:t": [xml]})
    _, second = (event for event in events if "testResult" in event)
    second["id"]["testResult"] |= {"run": 1, "shard": 2}
    second["testResult"]["testActionOutput"] = []
    done = bench.check_files(bench.folder.write("bep.json", as_json(events)))
    assert (done.code, done.json["missing"]) == (3, [])


def test_bad_usage(bench):
    for arguments in (["--from", "absent"], ["//...", "--from", "-"], ["--retry-from", "x"]):
        assert bench.folder.testset("check", *arguments).code == 2


@pytest.mark.parametrize(
    ("sample", "code"), [("mostly-cached", 0), ("analysis-failure", 1), ("nothing-built", 4), ("remote-died-midway", 3)]
)
def test_public_streams(bench, sample_data, sample, code):
    (known,), (now,) = (sample_data.glob(f"bep/{name}.*") for name in ("mostly-cached", sample))
    capture(bench, known)
    assert bench.check_files(now).code == code
