"""action.yml and the gate's recipes in docs/ci.md, against a local remote."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from devtools.environment import ROOT, VENV
from devtools.programs import actionlint, write_program
from devtools.workspace import Folder
from tests.ingest.github import OUR_ACTION, GitHub
from tests.ingest.test_recipes import blocks, workflow

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GATE = workflow("ci.md", "Gate")
REFS = {"push": "refs/heads/main", "merge_group": "refs/heads/gh-readonly-queue/main/pr-7"}


class Hosted:
    """Commits are made in the folder. Each job gets it as a shallow clone, as actions/checkout leaves it."""

    def __init__(self, folder, tmp_path):
        self.folder, self.github, self.origin = folder, GitHub(folder), Folder(tmp_path / "origin")
        self.origin.git("init", "--quiet", "--bare", "--initial-branch=main")
        folder.write(".gitignore", "/bazel-*\nMODULE.bazel.lock\n/.tests\n")
        self._whole = tmp_path / "whole.git"

    def merge(self, onto, topic):
        self.folder.git("switch", "--quiet", "--detach", onto)
        self.folder.git("merge", "--quiet", "--no-ff", "--no-edit", topic)

    def job(self, trigger, inputs=None, text=GATE, ref=None, **run):
        """For HEAD. `inputs` replace the workflow's own."""
        folder, head = self.folder, self.folder.git("rev-parse", "HEAD")
        ref = ref or REFS.get(trigger, "refs/pull/7/merge")
        self.publish()
        parsed = yaml.safe_load(text)
        parsed[True][trigger] = None
        if inputs is not None:
            parsed["jobs"]["test"]["steps"][-1]["with"] = inputs
        event = {"repository": {"default_branch": "main"}}
        if trigger == "merge_group":
            event["merge_group"] = {"base_ref": "refs/heads/main", "base_sha": folder.git("rev-parse", "HEAD^")}
        variables = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_REF": ref}
        variables["GITHUB_BASE_REF"] = "main" if trigger.startswith("pull_request") else ""
        self.clone(head, ref.replace("refs/heads/", "refs/remotes/origin/").replace("refs/pull", "refs/remotes/pull"))
        job = self.github.run(yaml.safe_dump(parsed), trigger, event, **run, **variables)
        self.was_shallow = folder.git("rev-parse", "--is-shallow-repository") == "true"
        self.left_behind = folder.git("status", "--porcelain")
        self.restore()
        return job

    def publish(self):
        refspecs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/pull/7/merge")
        self.folder.git("push", "--quiet", str(self.origin.root), *refspecs)

    def clone(self, commit, ref, depth="--depth=1"):
        (self.folder.root / ".git").rename(self._whole)
        self.folder.git("init", "--quiet", "--initial-branch=unborn")
        self.folder.git("remote", "add", "origin", self.origin.root.as_uri())
        self.folder.git("fetch", "--quiet", "--no-tags", depth, "origin", f"+{commit}:{ref}")
        self.folder.git("checkout", "--quiet", "--force", "--detach", commit)

    def restore(self):
        shutil.rmtree(self.folder.root / ".git")
        self._whole.rename(self.folder.root / ".git")

    def newest(self, prefix=""):
        saved = [content for key, content in self.github.caches.items() if key.startswith(prefix)]
        return json.loads(saved[-1])["tests"]


@pytest.fixture
def hosted(workspace, tmp_path):
    with (workspace.root / ".bazelrc").open("a") as rc:
        rc.write("test:ci --test_env=ON_CI=1\n")
    return Hosted(workspace, tmp_path)


@pytest.fixture
def without_bazel(folder, tmp_path):
    """A job that gets as far as the tests ends with exit 2, for want of a Bazel."""
    hosted = Hosted(folder, tmp_path)
    folder.write("MODULE.bazel", "")
    folder.commit()
    folder.commit()
    return hosted


def reached_bazel(job):
    return job.codes == [0, 0, 2] and "no-bazel-here" in job.log


def test_pull_requests_and_the_queue_are_judged_against_main_which_alone_records(hosted):
    workspace, caches = hosted.folder, hosted.github.caches
    workspace.environment["API_TOKEN"] = "s3cr3t-of-the-job"
    old = {"script": 'echo "Error: $API_TOKEN"; false', "tags": ["external"]}
    workspace.package("old", old=old)
    workspace.package("a", t={"script": '[ "$ON_CI" = 1 ] && grep -q good a/data', "data": ["data"]})
    workspace.write("a/data", "good")
    workspace.commit()
    workspace.commit()

    main = hosted.job("push", {"bazel-flags": "--config=ci --test_env=API_TOKEN"})
    assert (main.codes, main.outputs["exit-code"], "//old:old" in main.summary) == ([0, 0, 1], "1", True)
    assert (list(hosted.newest()), hosted.left_behind) == (["@@//a:t", "@@//old:old"], "")
    assert "s3cr3t" not in f"{caches}{main.summary}"
    saved = dict(caches)

    workspace.git("switch", "--quiet", "--create", "innocent")
    workspace.write("README.md", "Words")
    workspace.commit()
    hosted.merge("main", "innocent")
    innocent = hosted.job("pull_request")
    assert (innocent.codes, innocent.outputs["exit-code"], "//old:old" in innocent.summary) == ([0, 0, 0], "0", True)
    assert (innocent.files["markdown"], "<testsuite" in innocent.files["junit"]) == (innocent.summary, True)
    assert (workspace.root / ".tests/status").read_bytes() in saved.values()

    workspace.git("switch", "--quiet", "--create", "guilty", "main")
    workspace.write("a/data", "bad")
    workspace.commit()
    hosted.merge("main", "guilty")
    only_a = {"patterns": "//...\n-//old/...", "bazel-flags": "--config=ci"}
    guilty = hosted.job("pull_request", only_a)
    assert (guilty.codes[-1], "//a:t" in guilty.summary, "//old" in guilty.summary) == (1, True, False)
    assert "::error " in guilty.log

    hosted.merge("HEAD", "innocent")  # behind the guilty one in the queue, and would take it along
    queued = hosted.job("merge_group", only_a)
    assert (queued.codes[-1], "//a:t" in queued.summary, caches) == (1, True, saved)


def test_shards_leave_no_test_out_and_no_job_drops_anothers_runs(hosted):
    def shard(number, **run):
        job = hosted.job("push", text=workflow("ci.md", "Shards"), matrix={"shard": number}, **run)
        assert job.passed
        return {label: len(test["history"]) for label, test in hosted.newest(f"shard-{number}-").items()}

    # Bazel never caches an external test, as a fresh machine would not.
    hosted.folder.package("p", **{name: {"script": "true", "tags": ["external"]} for name in "abc"})
    hosted.folder.commit()
    hosted.folder.commit()
    assert (shard(1), shard(2)) == ({"@@//p:a": 1, "@@//p:c": 1}, {"@@//p:b": 1})

    # By these durations, which the other shard cannot see, the first would keep only `a`.
    key, tests = next(iter(hosted.github.caches)), hosted.newest("shard-1-")
    for label, ms in (("@@//p:a", 60_000), ("@@//p:c", 1)):
        del tests[label]["timings"]
        tests[label]["history"][0] |= {"duration_ms": ms, "time": 1}
    tests["@@//p:b"] = tests["@@//p:c"]
    hosted.github.caches[key] = json.dumps({"tests": tests}).encode()
    assert shard(1, run=2) == {"@@//p:a": 2, "@@//p:b": 1, "@@//p:c": 2}
    assert shard(1, run=1, attempt=2)["@@//p:c"] == 3


def test_inputs_stay_text(hosted):
    text = "$(touch x) `touch x` $HOME; * ::"
    hosted.folder.package("sub", t=f"[ \"$WORDS\" = '{text}' ]")
    hosted.folder.package("other", t="false")
    hosted.folder.commit()
    hosted.folder.commit()
    inputs = {"working-directory": "sub", "patterns": ":all", "bazel-flags": f'--test_env="WORDS={text}"'}
    job = hosted.job("push", inputs | {"variant": "v", "time-budget": "5m", "cache-key": "history-default-"})
    ((key, content),) = hosted.github.caches.items()
    assert (job.passed, hosted.left_behind, key.startswith("history-default-1-1")) == (True, "", True)
    assert list(json.loads(content)["variants"]["v"]["tests"]) == ["@@//sub:t"]


@pytest.mark.parametrize(
    ("inputs", "code", "cause"),
    [
        ({"affected": "yes"}, 2, "neither true nor false"),
        ({"patterns": "//... --record"}, 2, "--record is a flag"),
        ({"bazel-flags": "--test_arg='open"}, 2, "no closing quotation"),
        ({"shard": "3/2"}, 2, "is not I/N"),
        ({"cache-key": "a,b"}, 2, "is not a key"),
        ({"base": "nowhere"}, 2, "no commit called nowhere"),
        ({"base": "origin/nowhere"}, 3, "could not be fetched"),
    ],
)
def test_a_wrong_input_fails_the_step_and_says_so(without_bazel, inputs, code, cause):
    job = without_bazel.job("push", inputs)
    assert (job.codes[-1], job.outputs["exit-code"], cause in job.log) == (code, str(code), True)
    assert ("No verdict" in job.summary, job.outputs["junit"], without_bazel.github.caches) == (True, "", {})


def test_a_job_that_would_test_only_the_base_is_refused(without_bazel):
    job = without_bazel.job("pull_request_target", ref="refs/heads/main")
    assert (job.codes, "not the pull request" in job.log) == ([0, 2], True)


def test_the_whole_history_is_fetched_only_for_a_base_that_is_no_ancestor(without_bazel):
    hosted, folder = without_bazel, without_bazel.folder
    folder.git("branch", "topic")
    folder.git("tag", "v1")
    assert folder.call("sh", "-ec", "for n in $(seq 110); do git commit -q --allow-empty -m $n; done").code == 0
    assert (reached_bazel(hosted.job("push")), hosted.was_shallow) == (True, True)
    folder.git("switch", "--quiet", "topic")
    folder.commit()
    for base in ("", "main", "v1"):
        job = hosted.job("push", {"base": base}, ref="refs/heads/topic")
        assert reached_bazel(job) and not (base != "v1" and hosted.was_shallow)
    hosted.merge("main", "topic")
    assert (reached_bazel(hosted.job("pull_request")), hosted.was_shallow) == (True, True)


def test_each_entry_of_a_matrix_has_its_own_cache_and_git_or_a_database_needs_none(without_bazel, monkeypatch):
    def restored(inputs=None, **run):
        uses = []
        monkeypatch.setattr(without_bazel.github, "_use", lambda action, given: uses.append(given))
        assert reached_bazel(without_bazel.job("push", inputs or {}, **run))
        return [(given["path"], given["restore-keys"]) for given in uses if given]

    folder = without_bazel.folder
    found = [restored(), restored({"variant": "asan"}), *(restored(matrix={"cc": cc}) for cc in ("gcc", "clang"))]
    assert len({prefix for ((_, prefix),) in found}) == 4 and restored(run=2) == found[0]
    assert restored(TESTSET_HISTORY_URL=f"sqlite:///{folder.root.parent}/history.db") == []
    folder.write(".test_set_config", {"status_file": "ci/history.json"})
    folder.commit()
    assert restored()[0][0] == "ci/history.json"
    folder.write("ci/history.json", {"tests": {}})
    folder.commit()
    assert restored() == []


def recipe(name):
    if name == "shell":
        return next(block for block in blocks(ROOT / "docs/ci.md", "sh") if "testset gate" in block)
    (parsed,) = (
        yaml.safe_load(block) for block in blocks(ROOT / "docs/ci.md", "yaml") if block.startswith(f"# .{name}")
    )
    if name == "gitlab":
        return "\n".join(parsed["gate"]["script"])
    command = parsed["steps"][0]["command"]
    assert "$" not in command.replace("$$", "")  # which the upload would fill in
    return command.replace("$$", "$")


BUILDKITE = "BUILDKITE_PIPELINE_DEFAULT_BRANCH=main BUILDKITE_PARALLEL_JOB=1 BUILDKITE_PARALLEL_JOB_COUNT=2 "
BUILDKITE += "BUILDKITE_BRANCH=main BUILDKITE_COMMIT={head} "
GITLAB = "CI_DEFAULT_BRANCH=main CI_NODE_INDEX=2 CI_NODE_TOTAL=2 CI_COMMIT_SHA={head} "
# The variables of main's job, and of a change's.
JOBS = {
    "gitlab": (GITLAB + "CI_COMMIT_BRANCH=main", GITLAB + "CI_MERGE_REQUEST_DIFF_BASE_SHA={main}"),
    "buildkite": (
        BUILDKITE + "BUILDKITE_PULL_REQUEST=false",
        BUILDKITE + "BUILDKITE_PULL_REQUEST=7 BUILDKITE_PULL_REQUEST_BASE_BRANCH=main",
    ),
    "shell": ("SHARD=2/2 RECORD=1", "SHARD=2/2"),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_recipe_runs_its_shard_records_only_on_main_and_ends_as_the_gate_does(hosted, name):
    def job(words):
        head = workspace.git("rev-parse", "HEAD")
        hosted.publish()
        hosted.clone(head, "refs/job", "--depth=1" if name == "shell" else "--quiet")
        variables = dict(word.split("=") for word in words.format(head=head, main=main).split())
        done = workspace.call("sh", "-e", "-c", recipe(name), PATH=path, CI="true", **variables)
        print(done.output)
        hosted.restore()
        summary, status = (workspace.root / "summary.md"), workspace.root / ".tests/status"
        assert name != "buildkite" or (workspace.outside / "annotation").read_text() == summary.read_text()
        summary.unlink()
        return done.code, list(json.loads(status.read_text())["tests"]), status.read_bytes()

    workspace = hosted.folder
    write_program(workspace.outside / "buildkite-agent", f'#!/bin/sh\ncat >"{workspace.outside}/annotation"'.encode())
    path = os.pathsep.join([str(workspace.outside), str(VENV / "bin"), os.environ["PATH"]])
    workspace.package("p", a="false", b={"script": "grep -q good p/data", "data": ["data"]})
    workspace.write("p/data", "good")
    workspace.commit()
    main = workspace.commit()
    code, recorded, status = job(JOBS[name][0])
    assert (code, recorded) == (0, ["@@//p:b"])

    workspace.git("switch", "--quiet", "--create", "topic")
    workspace.write("p/data", "bad")
    workspace.commit()
    assert job(JOBS[name][1]) == (1, recorded, status)


def test_no_expression_is_pasted_into_a_script_and_the_docs_name_every_input_and_output():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]
    rows = [line.split("|")[1] for line in (ROOT / "docs/ci.md").read_text().splitlines() if line.startswith("| `")]
    assert {name.strip(" `") for row in rows for name in row.split(",")} == {*ACTION["inputs"], *ACTION["outputs"]}


@pytest.mark.slow
def test_the_action_passes_actionlint(folder):
    def lint(text):
        folder.write(".github/workflows/gate.yml", text)
        return folder.call(program)

    if (program := actionlint()) is None:
        pytest.skip("installing actionlint needs micromamba or conda")
    folder.write("action.yml", (ROOT / "action.yml").read_text())
    folder.commit()
    for name in ("Gate", "Shards"):
        assert (done := lint(workflow("ci.md", name).replace(f"{OUR_ACTION}@COMMIT", "./"))).code == 0, done.output
    assert '"flags" is not defined' in lint(GATE.replace(f"{OUR_ACTION}@COMMIT", "./").replace("bazel-", "")).output

    # It does not look into an action's steps, so they are also given to it as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: declared["value"] for name, declared in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    text = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"test": job}})
    assert (done := lint(text)).code == 0, done.output
    assert lint(text.replace("steps.prepare", "steps.prepared")).code == 1


@pytest.mark.slow
def test_the_install_stands_alone_outside_the_workspace(folder, tmp_path):
    def install(**more):
        variables = {"GITHUB_ACTION_PATH": str(ROOT), "RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(outputs)}
        return folder.call("bash", "-e", "-c", ACTION["runs"]["steps"][0]["run"], **variables, **more)

    temp, outputs = tmp_path / "runner temp", tmp_path / "outputs"
    own = [folder.write(f"{name}.py", "raise SystemExit(9)") for name in ("orchestrator", "pip", "venv")]
    refused = install(TESTSET_PYTHON="/no/such/python")
    assert (refused.code, "needs Python 3.11" in refused.stderr) == (3, True)
    assert (done := install()).code == 0, done.output
    assert install(TESTSET_PYTHON="/no/such/python").code == 0  # there is nothing left to install
    paths = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
    assert "--shard" in folder.call(paths["testset"], "gate", "--help").stdout
    where = "import psycopg, orchestrator.cli.github_action as module; print(module.__file__)"
    assert subprocess.check_output([paths["python"], "-I", "-c", where], text=True).startswith(str(temp))
    assert sorted(folder.root.iterdir()) == own
