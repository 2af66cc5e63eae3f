import codecs
import difflib
import json
import multiprocessing
import os
import random
import re
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.environment import VENV
from orchestrator.model.errors import UsageError

A, B = "//pkg:a", "//pkg:b"
STATUS = ".tests/status"
_OK = '"@@//pkg:a": {"state": "new", "history": []}'


def _with_b(text):
    """The fault is in a test that the command does not touch."""
    return f'{{"tests": {{\n{_OK},\n"@@//pkg:b": {text}\n}}}}'


FAULTS = {
    "empty": ("", "line 1, column 1"),
    "cut off": ('{"tests": {\n  "@@//pkg:a": {"sta', "line 2, column 17"),
    "trailing comma": (f'{{"tests": {{\n{_OK},\n}}}}', "line 3, column 1"),
    "conflict": ('{"tests": {\n<<<<<<< HEAD\n}}', "line 2, column 1: an unresolved merge conflict"),
    "an array": ("[]", "line 1, column 1: not a status file"),
    "tests as an array": ('{\n"tests": []}', "line 2, column 10: tests: expected object"),
    "a test as a word": (_with_b('"stable"'), "line 3, column 14: @@//pkg:b: expected object"),
    "no state": (_with_b("{}"), "line 3, column 14: @@//pkg:b: object missing required field state"),
    "unknown state": (_with_b('{\n "state": "stabel"}'), "line 4, column 2: @@//pkg:b: state: invalid enum"),
    "a run's type": (
        _with_b('{"state": "new", "history": [\n{"passed": true},\n  {"passed": "no"}]}'),
        "line 5, column 3: @@//pkg:b: history[1].passed: expected bool",
    ),
    "history's type": (_with_b('{"state": "new", "history": 3}'), "line 3, column 42: @@//pkg:b: history: expected"),
    "negative index": (_with_b('{"state": "new", "since": {"run": -1}}'), "line 3, column 31: @@//pkg:b: since.run"),
    "not a number": (_with_b('{"state": "new", "x": Infinity}'), "line 3, column 36"),
    "latin-1": (_with_b('{"state": "new", "x": "é"}').encode("latin-1"), "line 3, column 37: not UTF-8"),
    "a test twice": (
        f'{{"tests": {{\n{_OK},\n{_OK.replace("new", "flaky")}}}}}',
        'line 3, column 1: the key "@@//pkg:a" is given twice',
    ),
    "a history twice": (
        _with_b('{"state": "new", "history": [{"passed": true}],\n"history": []}'),
        'line 4, column 1: the key "history" is given twice',
    ),
    "two spellings": (f'{{"tests": {{\n{_OK},\n"//pkg:a": {{"state": "flaky"}}}}}}', "line 3, column 1: //pkg:a is"),
    "in a variant": ('{"variants": {"arm": {"tests": {"//a:b": {"state": 1}}}}}', "line 1, column 43"),
    "deep": (_with_b(f'{{"state": "new", "x": {"[" * 200}{"]" * 200}}}'), "nested more than 100 deep"),
    "very deep": ("[" * 100_000, "nested too deeply"),
    "odd schema": ('{\n"schema": "one"}', "line 2, column 1: schema"),
    "newer schema": ('{"schema": 2, "tests": 7}', "written by a newer rules_test_set"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_file_is_refused_with_its_place_and_never_overwritten(file_site, content, message):
    path = file_site.folder.write(STATUS, content)
    before = path.read_bytes()
    with pytest.raises(UsageError) as refusal:
        file_site.record("1", {A: "P"})
    assert refusal.value.problem.startswith(f"{path}: ")
    assert message in refusal.value.problem
    assert path.read_bytes() == before


@pytest.mark.parametrize("fault", ["conflict", "newer schema"])
def test_a_faulty_file_is_exit_2(file_site, fault):
    content, message = FAULTS[fault]
    path = file_site.folder.write(STATUS, content)
    for command in (["status"], ["ingest", file_site.stream("events.json", a="PASSED")]):
        finished = file_site.folder.testset(*command)
        assert (finished.code, message in finished.stderr) == (2, True), finished.output
    assert path.read_text() == content


def test_a_file_that_breaks_during_a_command_is_not_overwritten(file_site):
    file_site.record("1", {A: "P"})
    session = file_site.session()
    file_site.absorb(session, "2", {A: "P"})
    path = file_site.folder.write(STATUS, "{oops")
    assert (session.conclude().exit_code, path.read_text()) == (3, "{oops")


SAVED_AS = {
    "mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "whole numbers with a point": lambda text: re.sub(r'("(run|time|commands)": \d+)', r"\1.0", text).encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "short labels": lambda text: text.replace("@@//", "//").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_is_rewritten_as_a_clean_one_is(file_site, rich_document, save):
    text, written = json.dumps(rich_document, indent=2), []
    for content in (text.encode(), save(text)):
        path = file_site.folder.write(STATUS, content)
        file_site.open().update([B], lambda _, record: type(record)())
        written.append(path.read_bytes())
    assert written[0] == written[1]
    assert json.loads(written[0])["tests"]["@@//pkg:a"] == rich_document["tests"]["@@//pkg:a"]


def test_a_diff_stays_within_the_test_that_changed(file_site):
    file_site.record("1", {"//z:last": "PP", B: "P" * 500, A: "PP"})
    path = file_site.folder.root / STATUS
    before = path.read_text().splitlines()
    file_site.record("2", {B: "P"})
    start, end = before.index('  "@@//pkg:b": {'), before.index('  "@@//z:last": {')
    matcher = difflib.SequenceMatcher(None, before, path.read_text().splitlines(), autojunk=False)
    changes = [(first, last) for kind, first, last, _, _ in matcher.get_opcodes() if kind != "equal"]
    assert before.index('  "@@//pkg:a": {') < start
    assert changes
    assert all(start < first and last < end and last - first <= 1 for first, last in changes)


def test_a_linked_file_stays_linked_and_keeps_its_mode(file_site):
    target = file_site.folder.write("elsewhere/status", "{}")
    target.chmod(0o660)
    (file_site.folder.root / ".tests").mkdir()
    (file_site.folder.root / STATUS).symlink_to(target)
    file_site.record("1", {A: "P"})
    assert (list(json.loads(target.read_text())["tests"]), target.stat().st_mode & 0o777) == (["@@//pkg:a"], 0o660)


def test_kill_9_at_random_moments_always_leaves_a_whole_file(file_site):
    tests = [f"//pkg:t{index}" for index in range(30)]
    path = file_site.folder.root / STATUS
    context, rng = multiprocessing.get_context("fork"), random.Random(9)

    def record_for_ever(started):
        while True:
            file_site.record(os.urandom(8).hex(), dict.fromkeys(tests, "P"))
            os.write(started, b".")

    least = 0
    for _ in range(50):
        reader, writer = os.pipe()
        child = context.Process(target=record_for_ever, args=[writer])
        child.start()
        os.close(writer)
        assert os.read(reader, 1)
        time.sleep(rng.uniform(0, 0.02))
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        os.close(reader)
        (runs,) = {len(test["history"]) for test in json.loads(path.read_text())["tests"].values()}
        assert runs >= min(least + 1, 500)
        least = runs
    file_site.folder.write(".tests/.status.0123abcd.tmp", "as a killed writer leaves it")
    file_site.record("last", {A: "P"})
    assert {file.name for file in path.parent.iterdir()} <= {"status", "status.lock"}


def test_16_commands_at_once_lose_no_run(file_site):
    streams = [file_site.stream(f"{job}.json", shared="PASSED", **{f"own{job}": "PASSED"}) for job in range(16)]
    with ThreadPoolExecutor(16) as pool:
        codes = [finished.code for finished in pool.map(lambda path: file_site.folder.testset("ingest", path), streams)]
    assert codes == [0] * 16
    assert (file_site.outcomes("//pkg:shared"), len(file_site.open().labels())) == ("P" * 16, 17)


_ON_A_FULL_DISK = """
mount -t tmpfs -o size=128k tmpfs .tests || exit 99
cp before .tests/status
"$@"; echo "exit $?"
cmp before .tests/status && ls -A .tests
"""


def test_a_full_disk_is_exit_3_and_leaves_the_file_as_it_was(file_site):
    folder = file_site.folder
    if sys.platform != "linux" or folder.call("sh", "-c", "unshare -rm true").code:
        pytest.skip("a small disk of its own needs a mount namespace")
    file_site.record("1", {A: "P" * 500, B: "P" * 400})
    folder.write("before", (folder.root / STATUS).read_bytes())
    command = [VENV / "bin/testset", "ingest", file_site.stream("events.json", a="PASSED")]
    finished = folder.call("unshare", "-rm", "sh", "-c", _ON_A_FULL_DISK, "sh", *command)
    if finished.code == 99:
        pytest.skip("tmpfs cannot be mounted here")
    assert "No space left on device" in finished.output
    assert finished.stdout.partition("exit 3\n")[2].split() in (["status"], ["status", "status.lock"]), finished.output


def test_a_write_that_is_cut_short_is_exit_3_and_leaves_the_file_as_it_was(file_site):
    file_site.record("1", {A: "P" * 500})
    folder, path = file_site.folder, file_site.folder.root / STATUS
    before = path.read_bytes()
    finished = subprocess.run(
        [VENV / "bin/testset", "burn-in", A],
        cwd=folder.root,
        env={**folder.environment, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (finished.returncode, b"cannot be written" in finished.stderr) == (3, True)
    assert (path.read_bytes(), list(path.parent.glob("*.tmp"))) == (before, [])


def test_the_status_file_needs_no_sqlalchemy(file_site):
    finished = file_site.folder.testset("history", "export", PYTHONPROFILEIMPORTTIME="1")
    assert "orchestrator.history.stores" in finished.stderr
    assert "sqlalchemy" not in finished.stderr
