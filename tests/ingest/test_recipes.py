import json
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from devtools.environment import ROOT, VENV
from devtools.programs import actionlint
from devtools.workspace import Folder
from tests.ingest.github import GitHub

SOUND = "def test_small():\n    assert add(1, 2) == 3\n    assert add(2, 2) == 4\n"
WEAK = SOUND.replace("== 3", "is not None").replace("== 4", "is not None")
DAILY, WEEKLY = "17 3 * * *", "47 4 * * 0"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def workflow(page, name):
    (found,) = (block for block in blocks(ROOT / "docs" / page, "yaml") if block.startswith(f"name: {name}\n"))
    return found


def pull_request(base, repository="team/project"):
    head = {"repo": {"full_name": repository}}
    return {"number": 7, "pull_request": {"title": "Add", "body": None, "base": {"sha": base}, "head": head}}


@pytest.mark.slow
def test_every_workflow_in_the_docs_passes_actionlint(tmp_path):
    if (program := actionlint()) is None:
        pytest.skip("installing actionlint needs micromamba or conda")
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    workflows = [(page, block) for page in pages for block in blocks(page, "ya?ml") if re.search("(?m)^jobs:", block)]
    assert len(workflows) >= 4

    def lint(text):
        return subprocess.run([program, "-"], input=text, cwd=tmp_path, text=True, capture_output=True)

    for page, text in workflows:
        assert (done := lint(text)).returncode == 0, f"{page}\n{done.stdout}{done.stderr}"
    assert lint(workflows[0][1].replace("runs-on", "run-on")).returncode == 1


def test_the_shell_job_gates_a_pull_request_and_records_nothing(workspace):
    (script,) = (block for block in blocks(ROOT / "docs/ci.md", "sh") if "testset ingest" in block)
    workspace.package("a", flake=workspace.counting("flake", "[ $n != 1 ]"))
    workspace.commit()
    (tools := workspace.outside / "bin").mkdir()
    (tools / "bazel").symlink_to(Path(workspace.environment["BAZEL"]))
    path = os.pathsep.join([str(tools), str(VENV / "bin"), os.environ["PATH"]])
    done = workspace.call("sh", "-c", script, "job", "--test_arg=x", PATH=path, PULL_REQUEST="7")
    assert done.code == 0, done.output
    assert "flakyFailure" in (workspace.root / "junit.xml").read_text()
    assert not (workspace.root / ".tests/status").exists()


def test_the_workflows_keep_each_history_whole_and_gate_forks_and_the_queue(workspace):
    def runs(key):
        newest = [content for name, content in github.caches.items() if name.startswith(key)][-1]
        stored = json.loads(newest)
        tests = stored["variants"][key[len("history-") : -1]]["tests"] if "variants" in stored else stored["tests"]
        return tests["@@//a:t"]

    # Bazel never caches an external test, as a fresh machine would not.
    workspace.package("a", t={"script": "true", "tags": ["external"]})
    workspace.write(".test_set_config", {"min_reliability": 0.9, "max_reruns": 2})
    workspace.commit()
    github, main = GitHub(workspace), workflow("ci.md", "Main")
    for run, attempt in ((1, 1), (2, 1), (1, 2)):
        assert github.run(main, "push", run=run, attempt=attempt).passed
    assert len(runs("history-default-")["history"]) == 3
    assert github.run(workflow("ci.md", "Nightly"), "schedule", run=3).passed
    assert len(runs("history-default-")["history"]) > 3 and runs("history-default-")["state"] != "new"

    for variant in ("linux-arm", "linux"):
        assert github.run(workflow("ci.md", "Platforms"), "push", run=4, matrix={"variant": variant}).passed
    assert list(json.loads(list(github.caches.values())[-1])["variants"]) == ["linux"]

    saved, gate = dict(github.caches), workflow("ci.md", "Pull request")
    assert github.run(gate, "pull_request", pull_request("", "stranger/project"), run=5).passed
    workspace.package("a", t="false")
    workspace.commit()
    queued = github.run(gate, "merge_group", run=6)
    assert (queued.codes[-1], "//a:t" in queued.summary, github.caches) == (1, True, saved)


def test_the_dodging_workflow_judges_only_what_the_pull_request_did(folder):
    def merged(topic):
        folder.git("switch", "--quiet", "--detach", "main")
        folder.git("merge", "--quiet", "--no-ff", "--no-edit", topic)

    for name in ("a", "b"):
        folder.write(f"test_{name}.py", SOUND.replace("add", name))
    opened_at = folder.commit()
    folder.write("README.md", "Words")
    innocent = folder.commit()
    folder.write("test_a.py", WEAK.replace("add", "a"))
    culprit = folder.commit()
    folder.write("README.md", "More words")
    guilty = folder.commit()
    folder.git("reset", "--quiet", "--hard", opened_at)
    folder.write("test_b.py", WEAK.replace("add", "b"))
    main = folder.commit()
    github, text = GitHub(folder), workflow("dodging.md", "Test dodging")

    merged(innocent)
    job = github.run(text, "pull_request", pull_request(opened_at, "stranger/project"))
    assert (job.passed, job.comment) == (True, None)
    merged(guilty)
    job = github.run(text, "pull_request", pull_request(opened_at))
    assert (job.passed, "test_a.py" in job.comment, "test_b.py" in job.comment) == (False, True, False)
    judged = folder.testset("dodging", "diff", "HEAD^1..HEAD", "--no-record", "--json=-").json
    assert judged["signals"][0]["location"]["commit"] == culprit
    # A queue that rebases has no merge commit.
    folder.git("switch", "--quiet", "--detach", "main")
    folder.git("cherry-pick", f"{opened_at}..{guilty}")
    job = github.run(text, "merge_group", {"merge_group": {"base_sha": main}})
    assert (job.codes[-1], job.comment) == (1, None)


def test_the_daily_audit_sees_each_commit_once_whatever_its_date(folder):
    def weaken(name, how):
        folder.git("switch", "--quiet", "--create", name)
        folder.write(f"test_{name}.py", WEAK.replace("add", name))
        commit = long_ago.commit()
        folder.git("switch", "--quiet", "main")
        folder.git("merge", "--quiet", "--no-edit", how, name)
        return commit[:7]

    def audit(schedule=DAILY, **run):
        return github.run(workflow("dodging.md", "Test dodging audit"), "schedule", {"schedule": schedule}, **run)

    long_ago, date = Folder(folder.root), (datetime.now(UTC) - timedelta(30)).isoformat(timespec="seconds")
    long_ago.environment |= {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    for name in ("a", "b"):
        folder.write(f"test_{name}.py", SOUND.replace("add", name))
    long_ago.commit()
    github = GitHub(folder)

    merged = weaken("a", "--no-ff")
    job = audit(run=9)
    assert (job.passed, merged in job.summary) == (False, True)
    pushed = weaken("b", "--ff-only")
    for attempt in (1, 2):
        job = audit(run=10, attempt=attempt)
        assert (job.passed, merged in job.summary, pushed in job.summary) == (False, False, True)
    assert audit(run=11).passed
    job = audit(WEEKLY, run=12)
    assert (job.passed, merged in job.summary, pushed in job.summary) == (False, True, True)
