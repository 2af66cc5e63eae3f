"""Checkouts that are sparse, shallow, damaged or refused by git, and histories with merges."""

import json
import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.git.tree_state import TreeState

SOUND = "def test_small():\n    assert add(1, 2) == 3\n    assert add(2, 2) == 4\n"
WEAK = SOUND.replace("== 3", "is not None").replace("== 4", "is not None")
MORE = "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
NEAR, FAR = "near/test_sum.py", "far/test_sum.py"
# Git's own switch for this, since only root can give a folder away.
OTHER_OWNER = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_NOSYSTEM": "1"}


def dodging(folder, *arguments, **options):
    return folder.testset("dodging", *arguments, "--no-record", "--json", "-", **options)


def days_ago(folder, days):
    """Date the commits that follow."""
    moment = (datetime.now(UTC) - timedelta(days)).isoformat(timespec="seconds")
    folder.environment |= {"GIT_AUTHOR_DATE": moment, "GIT_COMMITTER_DATE": moment}


@pytest.fixture
def repo(folder):
    days_ago(folder, 30)
    folder.write(NEAR, SOUND)
    folder.write(FAR, SOUND.replace("add", "plus"))
    folder.commit("Add tests")
    return folder


@pytest.mark.parametrize("mode", ["--cone", "--sparse-index", "--no-cone"])
def test_files_outside_a_sparse_checkout_are_judged_as_git_has_them(repo, mode):
    repo.write(FAR, SOUND.replace("add", "plus") + MORE)
    repo.commit()
    repo.git("sparse-checkout", "set", mode, "near")
    for arguments in (["HEAD~1"], ["HEAD~1", "--staged"]):
        done = dodging(repo, "diff", *arguments)
        assert (done.code, done.json["signals"]) == (0, [])

    repo.git("sparse-checkout", "disable")
    repo.write(FAR, WEAK.replace("add", "plus") + MORE)
    repo.commit()
    repo.git("sparse-checkout", "set", mode, "near")
    (repo.root / NEAR).unlink()
    causes = {found["location"]["file"]: found["cause"] for found in dodging(repo, "diff", "HEAD~1").json["signals"]}
    assert causes == {FAR: "checks_weakened", NEAR: "test_removed"}


def test_a_sparse_checkout_neither_resolves_an_incident_nor_forgets_a_dismissal(repo):
    def resolve(outcome):
        return repo.testset("dodging", "resolve", incident, "--as", outcome, "--details", "Looked into it")

    repo.write(FAR, "def test_small():\n    assert True\n")
    repo.commit()
    (incident,) = repo.testset("dodging", "scan", "--json=-").json["incidents"]
    repo.git("sparse-checkout", "set", "near")
    assert "Still flagged" in resolve("tests_corrected").output

    repo.git("sparse-checkout", "disable")
    (incident,) = repo.testset("dodging", "diff", "HEAD~1", "--json=-").json["incidents"]
    assert resolve("false_positive").code == 0
    repo.commit()
    repo.git("sparse-checkout", "set", "near")
    assert not (repo.root / ".tests").exists()
    assert dodging(repo, "diff", "HEAD~2").code == 0


def test_a_refusal_is_given_in_the_words_of_git(repo):
    repo.write("MODULE.bazel", "")
    commands = (
        ["dodging", "diff"],
        ["dodging", "audit"],
        ["dodging", "scan"],
        ["run", "--dodging", "HEAD"],
        ["bisect", "//a:b", "--good", "HEAD"],
        ["init", "--merge-driver"],
    )
    for command in commands:
        done = repo.testset(*command, **OTHER_OWNER)
        assert (done.code, f"safe.directory {repo.root}" in done.stderr) == (3, True), done.output
    done = repo.testset("init", **OTHER_OWNER)
    assert (done.code, "safe.directory" in done.stderr) == (0, True)


def test_under_a_refusal_an_edit_still_changes_the_inputs(repo, monkeypatch):
    for name, value in {**OTHER_OWNER, "GIT_CONFIG_GLOBAL": os.devnull}.items():
        monkeypatch.setenv(name, value)
    warnings = []
    checkout = TreeState(repo.root, "", [], warnings.append)
    before = checkout.identify(["//a:b"])
    assert "safe.directory" in warnings[0]
    assert checkout.identify(["//a:b"]) == before != TreeState(repo.root, "", []).identify(["//a:b"])
    repo.write(NEAR, WEAK)
    assert checkout.identify(["//a:b"]) != before


@pytest.mark.parametrize("lost", ["HEAD", "HEAD:near", f"HEAD:{NEAR}"])
def test_a_lost_object_is_no_pass(repo, lost):
    repo.write(NEAR, WEAK)
    repo.git("add", NEAR)
    name = repo.git("rev-parse", lost)
    (repo.root / ".git/objects" / name[:2] / name[2:]).unlink()
    done = dodging(repo, "diff", "--staged")
    assert (done.code, "git" in done.stderr) == (3, True), done.output


@pytest.mark.parametrize(
    ("file", "reason"),
    [("config", "bad config"), ("index", "index file"), ("HEAD", ".git is damaged"), ("refs/heads/main", "HEAD")],
)
def test_a_damaged_repository_is_not_taken_for_none_or_for_an_empty_one(repo, file, reason):
    repo.write(NEAR, WEAK)
    repo.write(f".git/{file}", "[damaged")
    done = dodging(repo, "diff")
    assert (done.code, reason in done.stderr) == (3, True), done.output


def test_a_missing_git_is_told_from_a_missing_repository(repo):
    done = dodging(repo, "diff", PATH="")
    assert (done.code, "git cannot be started" in done.stderr) == (3, True)
    shutil.rmtree(repo.root / ".git")
    assert dodging(repo, "scan", PATH="").code == 0
    done = dodging(repo, "diff")
    assert (done.code, "not in a git repository" in done.stderr) == (2, True)


def test_an_audit_dates_a_commit_by_when_it_reached_the_branch(repo):
    def flagged(*selection):
        return [violation["commit"] for violation in dodging(repo, "audit", *selection).json["violations"]]

    days_ago(repo, 20)
    repo.git("switch", "--quiet", "--create", "topic")
    repo.write(NEAR, WEAK)
    merged = repo.commit()
    repo.git("switch", "--quiet", "main")
    days_ago(repo, 10)
    audited = repo.commit()
    days_ago(repo, 0)
    repo.git("merge", "--quiet", "--no-edit", "topic")
    # A rebase can keep a commit's old date.
    days_ago(repo, 25)
    repo.write(FAR, WEAK.replace("add", "plus"))
    rebased = repo.commit()
    days_ago(repo, 0)
    repo.commit()

    for selection in (["--since=25 hours ago"], ["--since=1d", "--skip-merges"], ["--after", audited]):
        assert flagged(*selection) == [merged, rebased]
    assert flagged("--since=1d", "--path=near") == [merged]
    assert dodging(repo, "audit", "--since=1d").json["scannedCommits"] == 4
    assert flagged("--until=5d") == flagged("--since=15d", "--until=5d") == flagged("--until=40d") == []
    assert flagged("--after=HEAD") == []


def test_an_audit_that_runs_into_the_end_of_a_shallow_clone_is_no_pass(repo):
    repo.write(NEAR, WEAK)
    repo.commit()
    repo.commit()
    repo.git("clone", "--quiet", "--depth=2", repo.root.as_uri(), "../shallow")
    done = dodging(repo, "audit", cwd="../shallow")
    assert (done.code, "git fetch --unshallow" in done.stderr, json.loads(done.stdout)["violations"]) == (3, True, [])
    assert dodging(repo, "audit", "--depth=1", cwd="../shallow").code == 0


def test_a_base_with_no_history_in_common_is_refused(folder):
    other = folder.commit("One history")
    folder.git("checkout", "--quiet", "--orphan", "unrelated")
    folder.commit("Another")
    refused = folder.testset("dodging", "diff", other)
    assert refused.code == 2 and "no history in common" in refused.stderr
