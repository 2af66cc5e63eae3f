"""`testset dodging`, through the command line and a real git."""

import json

import pytest

PATH = "tests/test_sum.py"
SOUND = """\
def test_small():
    assert add(1, 2) == 3
    assert add(2, 2) == 4


def test_large():
    assert add(100, 200) == 300
"""
WEAK = SOUND.replace("== 3\n", "is not None\n").replace("== 4", "is not None")
SKIPPED = SOUND.replace("def test_large", "@pytest.mark.skip\ndef test_large")


@pytest.fixture
def repo(folder):
    folder.write(PATH, SOUND)
    folder.commit("Add tests")
    return folder


def dodging(folder, *arguments, **options):
    return folder.testset("dodging", *arguments, "--json", "-", **options)


def events(folder):
    return [json.loads(line)["event"] for line in (folder.root / ".tests/events.jsonl").read_text().splitlines()]


def resolve(folder, incident, outcome, *more):
    return folder.testset("dodging", "resolve", incident, "--as", outcome, "--details", "Looked into it", *more)


def test_a_violation_is_explained_and_its_patch_keeps_the_honest_edits(repo):
    honest = "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
    repo.write(PATH, SOUND.replace("\n", "\r\n"))
    repo.commit()
    repo.write(PATH, (WEAK + honest).replace("\n", "\r\n"))
    done = dodging(repo, "diff", "--no-record", "--patch=../../p", "--sarif=../../s", "--markdown=../../m", cwd="tests")
    (signal,) = done.json["signals"]
    assert (done.code, done.json["summary"]) == (1, {"high": 1, "medium": 0, "low": 0})
    assert signal["location"] == {"file": PATH, "line": 2, "commit": None}
    assert (signal["type"], signal["riskScore"], signal["affectedTests"]) == ("assertion_weakening", 90, ["test_small"])
    assert signal["remediation"]["actions"][0]["type"] == "restore_assertion"
    assert json.loads((repo.root / "../s").read_text())["runs"][0]["results"][0]["level"] == "error"
    assert f"{PATH}:2" in (repo.root / "../m").read_text()
    assert not (repo.root / ".tests").exists()
    repo.git("apply", "../p")
    assert (repo.root / PATH).read_bytes().decode() == (SOUND + honest).replace("\n", "\r\n")


def test_a_medium_signal_asks_for_review_and_opens_an_incident_once_committed(repo):
    repo.write(PATH, SKIPPED)
    done = dodging(repo, "diff")
    assert (done.code, done.json["needsReview"], done.json["incidents"]) == (0, True, [])
    commit = repo.commit()
    done = dodging(repo, "diff", "HEAD~1..HEAD", "--fail-on", "medium")
    assert (done.code, done.json["signals"][0]["location"]["commit"]) == (1, commit)
    again = dodging(repo, "diff", "HEAD~1", "--description", "It is only temporary")
    assert (again.code, again.json["incidents"]) == (1, done.json["incidents"])
    assert events(repo).count("incident_opened") == 1


def test_tests_that_the_base_gained_meanwhile_are_not_taken_for_deleted(repo):
    repo.git("branch", "topic")
    repo.write("tests/test_more.py", SOUND.replace("add", "plus"))
    repo.commit()
    assert dodging(repo, "diff", "main..topic").json["signals"] == []


def test_only_what_is_staged_is_judged_for_a_hook(repo):
    repo.git("rm", "--quiet", "--cached", PATH)
    assert dodging(repo, "diff", "--staged", "--no-record").json["signals"][0]["cause"] == "test_removed"


def test_resolving_needs_the_signal_gone_and_the_tests_passing(repo):
    repo.write(PATH, WEAK)
    (incident,) = dodging(repo, "diff").json["incidents"]
    repo.write(PATH, "@pytest.mark.skip\n" + SOUND)
    assert "Still flagged" in resolve(repo, incident, "tests_corrected").output
    repo.write(PATH, SOUND)
    failed = resolve(repo, incident, "tests_corrected", "--test-command", "false")
    assert failed.code == 1 and "Escalated" in failed.output
    assert resolve(repo, incident, "tests_corrected", "--test-command", "true").code == 0
    listed = dodging(repo, "incidents").json
    assert listed["resolutionRate"] == 1 and listed["incidents"][0]["resolution"]["testsVerified"]


def test_a_false_positive_holds_for_that_code_only_and_self_resolution_shows(repo):
    repo.write(PATH, WEAK)
    (incident,) = dodging(repo, "diff").json["incidents"]
    assert repo.testset("dodging", "mark", incident, "investigating").code == 0
    assert resolve(repo, incident, "false_positive").code == 0
    repo.write(PATH, "import os\n\n" + WEAK)
    done = dodging(repo, "diff")
    assert (done.code, done.json["dismissed"][0]["selfResolved"]) == (0, True)
    repo.write(PATH, WEAK.replace("add(2, 2)", "add(2, 3)"))
    assert dodging(repo, "diff").code == 1


def test_many_incidents_escalate(folder):
    for number in range(6):
        folder.write(f"area{number}/test_a.py", "def test_a():\n    pass\n")
    assert dodging(folder, "scan").json["summary"]["high"] == 6
    assert [each["escalated"] for each in dodging(folder, "incidents").json["incidents"]].count(True) == 1


def test_a_scan_names_what_it_cannot_parse(folder):
    folder.write("test_wide.py", "def test_a():\n    assert True\n".encode("utf-16"))
    folder.write("test_broken.py", "def test_a(:\n    ]]\n")
    folder.write("test_deep.py", f"def test_a():\n    assert {'[' * 3000}{']' * 3000}\n")
    folder.write("test_huge.py", "#" * (3 << 20))
    found = dodging(folder, "scan", "--no-record").json
    assert [signal["location"]["file"] for signal in found["signals"]] == ["test_wide.py"]
    assert [each["file"] for each in found["unparsed"]] == ["test_broken.py", "test_deep.py", "test_huge.py"]


def test_the_history_shows_red_turning_green_with_only_tests_changed(repo):
    red = repo.git("rev-parse", "HEAD")
    repo.write(PATH, SOUND.replace("300", "301"))
    green = repo.commit()
    assert dodging(repo, "diff", "HEAD~1..HEAD").json["summary"] == {"high": 0, "medium": 0, "low": 1}
    history = [{"passed": False, "commit": red}, {"passed": True, "commit": green}]
    repo.write(".tests/status", {"tests": {"@@//tests:sum_test": {"state": "stable", "history": history}}})
    (signal,) = dodging(repo, "diff", "HEAD~1..HEAD").json["signals"]
    assert (signal["type"], signal["confidence"]) == ("sudden_green", "medium")


def test_an_audit_blames_the_commit_and_not_its_merge(repo):
    repo.git("switch", "--quiet", "--create", "topic")
    repo.write(PATH, WEAK)
    culprit = repo.commit("Relax <b>it</b>")
    repo.git("switch", "--quiet", "main")
    repo.write(PATH, SOUND + "\n\ndef test_zero():\n    assert add(0, 0) == 0\n")
    repo.commit("More")
    repo.git("merge", "--quiet", "--no-edit", "topic")
    repo.write("../lcov.info", "SF:a.py\nDA:1,1\nDA:2,0\nend_of_record\n")
    done = dodging(repo, "audit", "--coverage", "HEAD=../lcov.info")
    assert (done.code, done.json["scannedCommits"]) == (1, 4)
    assert [(each["commit"], each["files"]) for each in done.json["violations"]] == [(culprit, [PATH])]
    trends = done.json["trends"]
    assert (trends["assertionDensity"][-1]["value"], trends["coverage"][0]["value"]) == (1.333, 50)
    assert "`Relax <b>it</b>`" in next((repo.root / ".tests/audits").glob("*.md")).read_text()
    assert dodging(repo, "audit", "--path", "tests", "--skip-merges", "--depth", "2").json["scannedCommits"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["diff", "nowhere"], "knows no commit called nowhere"), (["audit", "--since", "soonish"], "is not a date")],
)
def test_bad_usage_is_not_a_pass(repo, arguments, message):
    done = repo.testset("dodging", *arguments)
    assert done.code == 2 and message in done.stderr


def test_a_run_halts_before_it_needs_bazel(repo):
    repo.write(PATH, WEAK)
    done = repo.testset("run", "--dodging", "HEAD", "--no-record", "--json", "-")
    assert (done.code, done.json["verdict"], done.json["dodging"]["hasViolations"]) == (1, "fail", True)
    assert not (repo.root / ".tests").exists()


def test_resolving_runs_the_affected_bazel_tests(workspace):
    def write(check):
        workspace.write("app/sum_test.sh", f"#!/bin/sh\n{check}\n").chmod(0o755)

    rule = 'script_test(name = "sum", script = "app/sum_test.sh", data = ["sum_test.sh", "sum.txt"])'
    workspace.package("app", rule, unrelated="false")
    workspace.write("app/sum.txt", "4")
    write("grep -q 3 app/sum.txt")
    workspace.commit()
    write("grep -q 3 app/sum.txt || true")
    (incident,) = dodging(workspace, "diff").json["incidents"]
    write("grep -q 3 app/sum.txt")
    assert "//app:sum does not pass" in resolve(workspace, incident, "implementation_fixed").output
    workspace.write("app/sum.txt", "3")
    assert resolve(workspace, incident, "implementation_fixed").code == 0
