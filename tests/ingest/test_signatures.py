import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cases.outputs import OutputReader
from orchestrator.cases.signature import signature_of
from orchestrator.model.results import Execution, Outcome, RoundResult, ShardOutput

HEADER = 'exec ${PAGER:-/usr/bin/less} "$0" || exit 1\nExecuting tests from %s\n' + "-" * 77 + "\n"
FAILING_XML = (
    '<testsuite><testcase classname="A" name="b"><failure message="3 != 4"/></testcase><testcase name="c"/></testsuite>'
)


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("{} refused", "2026-02-10T12:00:01.123Z", "2027-11-01 09:30:59,5"),
        ("at {}: refused", "Fri Dec 25 12:17:45 UTC 2026", "Sat Jan  2 01:00:00 UTC 2027"),
        ("{} db.cc:9] refused", "E0210 12:00:00.123456 12345", "E1130 01:02:03.000001     7"),
        ("[{}] refused", "12:00:01", "9:30:59.250"),
        ("at {} refused", "1798201076", "1798201099123456789"),
        ("gave up after {}", "1.25s", "1m30.5s"),
        ("gave up after {}", "250 ms", "3 seconds"),
        ("<Foo object at {}>", "0x7f3a2c1b9d30", "0x55d0c0de"),
        ("<Foo object at {}>", "0x7f3a", "0x4d2"),
        ("bad Foo@{}", "1b6d3586", "4554617c"),
        ("worker (pid {}) died", "7", "43210"),
        ("=={}==ERROR: AddressSanitizer", "12", "3456"),
        ("dial {}: refused", "127.0.0.1:8080", "10.2.0.14:53211"),
        ("dial {}: refused", "db.example.com:54321", "db.example.com:40001"),
        ("cannot bind port {}", "80", "54321"),
        ("cannot open {}", "/tmp/tmpab12cd/out.txt", "/var/folders/x1/T/tmpzz/out.txt"),
        ("cannot open {}", "/tmp/tmp.Xy12ab", "/tmp/pytest-of-ci/pytest-3/case0"),
        ("{}/execroot/_main/a.py failed", "/c/sandbox/linux-sandbox/3", "/d/sandbox/linux-sandbox/41"),
        ("request {} failed", "123e4567-e89b-12d3-a456-426614174000", "00000000-aaaa-bbbb-cccc-000000000001"),
        ("{}refused", "\x1b[1;31m", ""),
    ],
)
def test_noise_makes_no_difference(template, one, other):
    assert signature_of([], template.format(one)) == signature_of([], template.format(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("KeyError: 'a'", "KeyError: 'b'"),
        ("HTTP 404", "HTTP 500"),
        ("flags 0x01", "flags 0x02"),
        ("big.py:1234: failed", "big.py:2345: failed"),
        ("no /tmp/x1/config.yaml", "no /tmp/x1/data.csv"),
        ("no /etc/a", "no /etc/b"),
    ],
)
def test_different_errors_differ(one, other):
    assert signature_of([], one) != signature_of([], other)


@given(st.lists(st.integers(-99_999_999, 99_999_999), min_size=2, max_size=2, unique=True))
def test_plain_numbers_are_a_part_of_the_error(numbers):
    assert len({signature_of([], f"expected 0, got {number}") for number in numbers}) == 2


def test_the_cases_count_but_not_their_order():
    assert signature_of(["a", "b"], "e") == signature_of(["b", "a"], "e") != signature_of(["a"], "e")


@pytest.fixture
def describe(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def failure(log, label="//p:a_test", xml="", timed_out=False):
        (tmp_path / "test.log").write_text(HEADER % label + log)
        (tmp_path / "test.xml").write_text(xml)
        output = ShardOutput(False, tmp_path / "test.log", tmp_path / "test.xml")
        result = RoundResult("", {label: [Execution(Outcome.FAILED, timed_out=timed_out, outputs=(output,))]})
        return OutputReader().read(result).executions[label][0].failure

    return failure


def test_victims_of_one_cause_share_a_signature(describe):
    one = describe("loading users\nError: //p:a_test cannot reach the database (run 1 of 4)\n")
    other = describe("loading carts\nError: //q:b_test cannot reach the database (run 3 of 8)\n", "//q:b_test")
    assert one.signature == other.signature
    assert one.log_tail.startswith("loading users")


@pytest.mark.parametrize("ending", ["FAILED (failures=1)\n", "  at frame\n" * 300])
def test_a_common_ending_does_not_hide_the_error(describe, ending):
    start = "boom" if ending.startswith("FAILED") else "Error:"
    assert describe(f"{start} one\n{ending}").signature != describe(f"{start} two\n{ending}").signature


def test_the_xml_names_the_cases_and_the_stream_outranks_it(describe):
    failure = describe("noise\n", xml=FAILING_XML)
    assert (failure.cases, failure.error) == (("A.b",), "3 != 4")
    hung = describe("waiting\n", xml='<testsuite><testcase name="c"/></testsuite>', timed_out=True)
    assert (hung.cases, hung.error) == ((), "timed out\nwaiting")
    bomb = '<!DOCTYPE t [<!ENTITY e "boom">]>' + FAILING_XML.replace("3 != 4", "&e;")
    assert describe("plain\n", xml=bomb).error == describe("plain\n", xml=FAILING_XML[:70]).error == "plain"


def test_a_failure_with_nothing_to_read_has_no_signature():
    result = OutputReader().read(RoundResult("", {"//p:t": [Execution(Outcome.FAILED)]}))
    assert result.executions["//p:t"][0].failure.signature is None
