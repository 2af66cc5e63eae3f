"""Each search starts a Bazel server of its own, so each of these tests covers several hard things at once."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from devtools.environment import VENV
from devtools.workspace import wait_until

TEST = "//app:answer_test"
READS_THE_ANSWER = {"script": "grep -q right app/answer.txt", "data": ["answer.txt"]}


def bisect(workspace, *arguments, cwd=""):
    return workspace.testset("bisect", "--json", "-", *arguments, cwd=cwd)


def has_processes(cache):
    processes = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    return f"{cache}/rules_test_set/checkouts/" in processes


def assert_nothing_is_left(workspace):
    """But the copy, which the next search starts from."""
    assert len(workspace.git("worktree", "list").splitlines()) == 1
    wait_until(lambda: not has_processes(workspace.environment["XDG_CACHE_HOME"]), 30)


def test_finds_the_culprit_on_a_merged_branch_past_commits_that_lack_the_test_or_do_not_build(workspace):
    good = workspace.commit("Start with no test")
    workspace.package("app", answer_test=READS_THE_ANSWER)
    workspace.write("app/answer.txt", "right")
    workspace.commit("Add the test")
    workspace.write("app/BUILD.bazel", "this is not Starlark")
    for _ in range(3):
        workspace.commit("Break the build")
    workspace.package("app", answer_test={**READS_THE_ANSWER, "data": ["missing.txt"]})
    for _ in range(3):
        workspace.commit("Lose a file")
    workspace.package("app", answer_test=READS_THE_ANSWER)
    workspace.write("app/answer.txt", "right again")
    workspace.commit("Mend the build")
    workspace.git("switch", "--quiet", "--create", "topic")
    workspace.write("app/answer.txt", "wrong")
    culprit = workspace.commit("Change the answer \x1b[2J")
    workspace.write("notes.txt", "topic")
    workspace.commit("Write notes")
    workspace.git("switch", "--quiet", "main")
    workspace.commit("Do nothing")
    workspace.git("merge", "--quiet", "--no-ff", "--no-edit", "topic")
    workspace.write("app/answer.txt", "right, but not committed")
    workspace.git("add", "app/answer.txt")
    before = workspace.git("status", "--porcelain"), workspace.git("rev-parse", "HEAD")

    found = bisect(workspace, "answer_test", "--good", good, cwd="app")

    assert (found.code, found.json["culprit"]) == (0, culprit), found.output
    assert found.json["confidence"] >= 0.99
    assert found.json["runs"] == sum(step["passes"] + step["failures"] for step in found.json["steps"]) <= 12
    assert found.json["skipped"][good] == "the test does not exist"
    assert any("does not build" in reason for reason in found.json["skipped"].values())
    assert f"CULPRIT {culprit}  Change the answer" in found.stderr and "\x1b" not in found.stderr
    assert (workspace.git("status", "--porcelain"), workspace.git("rev-parse", "HEAD")) == before
    assert not (workspace.root / ".tests/status").exists()
    assert_nothing_is_left(workspace)


def test_finds_what_made_a_test_flaky_in_a_workspace_below_the_git_root_with_a_submodule(workspace, folder):
    library = type(folder)(folder.root.with_name("library"))
    library.write("period.txt", "1000000")
    library.commit()
    spec = workspace.counting("flaky", '[ $((n % $(cat app/library/period.txt))) -ne 0 ] && [ "$LOCAL" = yes ]')
    workspace.package("app", answer_test={**spec, "data": ["library/period.txt"]})
    workspace.root.rename(folder.root / "below")
    workspace.root.mkdir()
    folder.environment["BAZEL"] = workspace.environment["BAZEL"]
    folder.write(
        "below/.bazelrc",
        f"startup --output_base={folder.root}-output --max_idle_secs=5\ntry-import %workspace%/user.bazelrc\n",
    )
    folder.write("below/user.bazelrc", "test --test_env=LOCAL=yes\n")
    folder.write(".gitignore", "user.bazelrc\n")
    folder.commit()
    folder.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "below/app/library")
    good = folder.commit("Use the library")
    for number in range(20):
        if number == 12:
            folder.write("below/app/library/period.txt", "3")
            folder.git("-C", "below/app/library", "commit", "--quiet", "--all", "--message", "Fail often")
        folder.write("below/notes.txt", str(number))
        folder.commit(f"Change {number}")
    history = [{"passed": True, "commit": good[:8]}] * 100
    folder.write("below/.tests/status", {"tests": {f"@@{TEST}": {"state": "stable", "history": history}}})

    found = bisect(folder, TEST, "--good", good, cwd="below")

    assert (found.code, found.json["culprit"]) == (0, folder.git("rev-parse", "HEAD~7")), found.output
    assert found.json["recorded_runs"] == 100
    assert found.json["runs"] == workspace.executions("flaky")
    assert "from failing about 0%" in found.json["reason"]
    assert folder.git("-C", "below/app/library", "status", "--porcelain") == ""
    assert_nothing_is_left(folder)


def test_a_test_that_does_not_fail_gives_no_verdict_and_no_seed_is_tried_twice(workspace):
    seeds = workspace.outside / "seeds"
    workspace.write(".test_set_config", {"p0": 0.95, "p1": 0.7})
    script = f'echo "${{TEST_RANDOM_SEED:-none}}" >> {seeds}'
    workspace.package("app", answer_test={"script": script, "tags": ["no-sandbox"]})
    workspace.set_states({TEST: "stable"})
    good, bad = workspace.commit(), workspace.commit()

    found = bisect(workspace, TEST, "--good", good)

    assert (found.code, found.json["culprit"], found.json["outcome"]) == (3, None, "does_not_fail"), found.output
    assert "does not fail at the bad end" in found.stderr and f"{good[:10]}..{bad[:10]}" in found.stderr
    used = seeds.read_text().split()
    assert used[0] == "none" and len(set(used)) == len(used) == found.json["runs"] and len(found.json["steps"]) > 2
    assert_nothing_is_left(workspace)


def test_a_terminated_search_cleans_up_and_says_what_remains(workspace):
    started = workspace.outside / "started"
    os.mkfifo(started)
    workspace.package("app", answer_test={"script": f"echo > {started}; sleep 200", "tags": ["no-sandbox"]})
    workspace.set_states({TEST: "stable"})
    good, bad = workspace.commit(), workspace.commit()
    command = [VENV / "bin/testset", "bisect", TEST, "--good", good]
    with subprocess.Popen(command, cwd=workspace.root, env=workspace.environment, stdout=subprocess.PIPE) as search:
        subprocess.run(["cat", started], timeout=300, check=True)
        search.send_signal(signal.SIGTERM)
        output = search.communicate()[0].decode()

    assert search.returncode == 130
    assert "interrupted" in output and bad[:10] in output
    assert_nothing_is_left(workspace)


def test_a_killed_search_leaves_no_file_with_the_environment(workspace, files_holding):
    cache, started = Path(workspace.environment["XDG_CACHE_HOME"]), workspace.outside / "started"
    workspace.package("app", answer_test={"script": f"touch {started}; sleep 200", "tags": ["no-sandbox"]})
    workspace.set_states({TEST: "stable"})
    good, _ = workspace.commit(), workspace.commit()
    workspace.environment["DATABASE_PASSWORD"] = "staple-battery"
    with workspace.in_background("bisect", TEST, "--good", good) as finish:
        wait_until(started.exists)
        assert files_holding(b"staple-battery", cache) == []
        finish(signal.SIGKILL)
    wait_until(lambda: not has_processes(cache), 100)  # the test would sleep on for longer
    assert files_holding(b"staple-battery", cache) == []
    assert bisect(workspace, TEST, "--good", good, "--time-budget=0.001s").json["outcome"] == "halted"
    assert_nothing_is_left(workspace)


def test_it_works_with_bazels_own_files_in_tmp_and_finds_what_fails_only_with_no_seed(workspace):
    script = '[ -n "$TEST_RANDOM_SEED" ] || grep -q right app/answer.txt'
    workspace.package("app", answer_test={**READS_THE_ANSWER, "script": script})
    workspace.write("app/answer.txt", "right")
    workspace.set_states({TEST: "stable"})
    good = workspace.commit()
    workspace.write("app/answer.txt", "wrong")
    culprit, _ = workspace.commit(), workspace.commit()
    installed = Path(workspace.bazel("info", "install_base").stdout.strip())
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        Path(root, "install").symlink_to(installed.parent)  # a packaged Bazel may work only where it was unpacked
        found = bisect(workspace, TEST, "--good", good, f"--startup-flag=--output_user_root={root}")
    assert (found.code, found.json["culprit"]) == (0, culprit), found.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([TEST, "--good", "nowhere"], "git knows no commit called nowhere"),
        ([TEST, "--good=--all"], "git knows no commit called --all"),
        ([TEST, "--good", "HEAD"], "the same commit"),
        ([TEST, "--good", "HEAD", "--bad", "HEAD~"], "--good is newer than --bad"),
        ([TEST, "--good", "HEAD~", "--confidence", "nan"], "below 1"),
        (["//app/...", "--good", "HEAD~"], "means 2 tests"),
        (["anwser_test", "--good", "HEAD~"], "Did you mean answer_test"),
    ],
)
def test_bad_usage_is_explained(folder, arguments, message):
    folder.set_states({TEST: "stable", "//app:other_test": "stable"})
    folder.commit()
    folder.commit()
    refused = folder.testset("bisect", *arguments)
    assert refused.code == 2 and message in refused.stderr


def test_a_shallow_clone_is_told_how_to_get_the_rest(folder):
    good = folder.commit()
    folder.commit()
    folder.git("clone", "--quiet", "--depth=1", folder.root.as_uri(), "shallow")
    refused = folder.testset("bisect", TEST, "--good", good, cwd="shallow")
    assert refused.code == 2 and "git fetch --unshallow" in refused.stderr
