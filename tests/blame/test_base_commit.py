"""Which commit each CI system's variables lead to, on plain git."""

import json
import shlex

import pytest

from devtools.workspace import Folder
from orchestrator import git
from orchestrator.blame import base_commit
from orchestrator.model.errors import UsageError


class Remote(Folder):
    """`topic` left `main` at `fork`. `merge` joins it to `tip`, and `queued` to `ahead`, which is queued on `tip`."""

    def __init__(self, root):
        super().__init__(root)
        at = self.at = {name: self.commit(name) for name in ("first", "fork", "tip")}
        for name, start in (("topic", "fork"), ("ahead", "tip"), ("release", "first")):
            self.git("switch", "--quiet", "--create", name, at[start])
            at[name] = self.commit(name)
        for name, onto in (("merge", "tip"), ("queued", "ahead")):
            self.git("switch", "--quiet", "--detach", at[onto])
            self.git("merge", "--quiet", "--no-ff", "--no-edit", "topic")
            at[name] = self.git("rev-parse", "HEAD")
            self.git("update-ref", f"refs/hidden/{name}", "HEAD")
        self.git("switch", "--quiet", "main")

    def checked_out(self, folder, name, shallow=False):
        folder.git("init", "--quiet", "--initial-branch=unborn")
        folder.git("remote", "add", "origin", self.root.as_uri())
        more = "--depth=1" if shallow else "+refs/heads/*:refs/remotes/origin/*"
        folder.git("fetch", "--quiet", "origin", self.at[name], more)
        folder.git("switch", "--quiet", "--detach", self.at[name])

    def variables(self, folder, words):
        """`NAME=VALUE`, where `{tip}` is that commit. A name with a dot is a field of GitHub's event."""
        pairs = dict(word.split("=") for word in words.format(**self.at).split())
        event = {}
        for name in [name for name in pairs if "." in name]:
            section, key = name.split(".")
            event.setdefault(section, {})[key] = pairs.pop(name)
        (path := folder.root.with_name("event.json")).write_text(json.dumps(event))
        return pairs | {"GITHUB_EVENT_PATH": str(path)}


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    return Remote(tmp_path_factory.mktemp("remote") / "origin")


def base_in(folder, environment, ref=None):
    return base_commit.merge_base(git.Repository(folder.root), ref, environment)


GITHUB = "repository.default_branch=main "
PULL_REQUEST = GITHUB + "GITHUB_EVENT_NAME=pull_request GITHUB_REF=refs/pull/7/merge GITHUB_BASE_REF=main "
PUSH = GITHUB + "GITHUB_EVENT_NAME=push GITHUB_BASE_REF= "
QUEUE = GITHUB + "GITHUB_EVENT_NAME=merge_group merge_group.base_sha={ahead} merge_group.base_ref=refs/heads/main "
GITLAB = "CI_DEFAULT_BRANCH=main "
MERGE_REQUEST = GITLAB + "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main CI_MERGE_REQUEST_DIFF_BASE_SHA={fork} "
BUILDKITE = "BUILDKITE_PIPELINE_DEFAULT_BRANCH=main BUILDKITE_PULL_REQUEST_BASE_BRANCH= "
# What is checked out, the variables, and the base.
CHANGES = {
    "github pull request": ("merge", PULL_REQUEST + "GITHUB_SHA={merge}", "tip"),
    "github pull request's own head": ("topic", PULL_REQUEST + "GITHUB_SHA={merge}", "fork"),
    "github merge queue": ("queued", QUEUE + "GITHUB_SHA={queued}", "tip"),
    "github topic branch": ("topic", PUSH + "GITHUB_REF=refs/heads/topic GITHUB_SHA={topic}", "fork"),
    "github branch called merge": ("queued", PUSH + "GITHUB_REF=refs/heads/x/merge GITHUB_SHA={queued}", "tip"),
    "github main's job on other code": ("topic", PUSH + "GITHUB_REF=refs/heads/main GITHUB_SHA={tip}", "fork"),
    "gitlab detached": ("topic", MERGE_REQUEST + "CI_MERGE_REQUEST_TARGET_BRANCH_SHA=", "fork"),
    "gitlab merged result": ("merge", MERGE_REQUEST + "CI_MERGE_REQUEST_TARGET_BRANCH_SHA={tip}", "tip"),
    "gitlab merge train": ("queued", MERGE_REQUEST + "CI_MERGE_REQUEST_TARGET_BRANCH_SHA={ahead}", "ahead"),
    "gitlab external": ("topic", GITLAB + "CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME=release", "first"),
    "gitlab topic branch": ("topic", GITLAB + "CI_COMMIT_BRANCH=topic CI_COMMIT_SHA={topic}", "fork"),
    "buildkite pull request": ("topic", BUILDKITE + "BUILDKITE_PULL_REQUEST_BASE_BRANCH=release", "first"),
    "buildkite fork's main": (
        "topic",
        BUILDKITE + "BUILDKITE_PULL_REQUEST_BASE_BRANCH=main BUILDKITE_BRANCH=main BUILDKITE_COMMIT={topic}",
        "fork",
    ),
    "buildkite merge queue": (
        "queued",
        BUILDKITE + "BUILDKITE_MERGE_QUEUE_BASE_BRANCH=main BUILDKITE_MERGE_QUEUE_BASE_COMMIT={ahead}",
        "tip",
    ),
    "no ci": ("topic", "", "fork"),
}
MAIN = {
    "github push": PUSH + "GITHUB_REF=refs/heads/main GITHUB_SHA={tip}",
    "github schedule": "GITHUB_EVENT_NAME=schedule GITHUB_REF=refs/heads/main GITHUB_SHA={tip}",
    "gitlab": GITLAB + "CI_COMMIT_BRANCH=main CI_COMMIT_SHA={tip}",
    "buildkite": BUILDKITE + "BUILDKITE_BRANCH=main BUILDKITE_COMMIT={tip}",
    "buildkite by hand": BUILDKITE + "BUILDKITE_BRANCH=main BUILDKITE_COMMIT=HEAD",
}


@pytest.mark.parametrize("kind", CHANGES)
def test_the_base_of_a_change(remote, folder, kind):
    head, words, base = CHANGES[kind]
    remote.checked_out(folder, head)
    environment = remote.variables(folder, words)
    assert base_in(folder, environment) == remote.at[base]
    assert not base_commit.is_job_of_default_branch(git.Repository(folder.root), environment)


@pytest.mark.parametrize("kind", CHANGES)
def test_a_shallow_clone_is_refused_with_one_command_that_mends_it(remote, folder, kind):
    head, words, base = CHANGES[kind]
    remote.checked_out(folder, head, shallow=True)
    environment = remote.variables(folder, words)
    with pytest.raises(UsageError, match="shallow clone") as refused:
        base_in(folder, environment)
    assert folder.call(*shlex.split(refused.value.hint.partition("run: ")[2])).code == 0
    assert base_in(folder, environment) == remote.at[base]


@pytest.mark.parametrize("kind", MAIN)
def test_the_default_branch_is_its_own_base_whatever_an_earlier_job_fetched(remote, folder, kind):
    remote.checked_out(folder, "tip")
    folder.git("update-ref", "refs/remotes/origin/main", remote.at["first"])
    environment = remote.variables(folder, MAIN[kind])
    assert base_in(folder, environment) == remote.at["tip"]
    assert base_commit.is_job_of_default_branch(git.Repository(folder.root), environment)


def test_a_job_that_acts_for_a_pull_request_is_not_the_default_branchs(remote, folder):
    remote.checked_out(folder, "tip")
    environment = remote.variables(folder, MAIN["github push"] + " GITHUB_EVENT_NAME=workflow_run")
    assert not base_commit.is_job_of_default_branch(git.Repository(folder.root), environment)


def test_a_base_that_is_missing_is_not_replaced_by_an_older_one(remote, folder):
    remote.checked_out(folder, "topic")
    environment = remote.variables(folder, MERGE_REQUEST + "CI_MERGE_REQUEST_TARGET_BRANCH_SHA={merge}")
    with pytest.raises(UsageError, match=remote.at["merge"]):
        base_in(folder, environment)


def test_the_users_base_outranks_what_ci_names(remote, folder):
    remote.checked_out(folder, "merge")
    environment = remote.variables(folder, PULL_REQUEST + "GITHUB_SHA={merge}")
    assert base_in(folder, environment, "origin/release") == remote.at["first"]
    with pytest.raises(UsageError, match=r"--base: .* origin/relaese") as refused:
        base_in(folder, environment, "origin/relaese")
    assert "Did you mean origin/release" in refused.value.hint


@pytest.mark.parametrize("content", ["", "[]", '{"merge_group": null}', '{"merge_group": {"base_ref": null}}'])
def test_an_event_that_names_nothing_is_passed_over(remote, folder, content):
    remote.checked_out(folder, "topic")
    assert base_in(folder, {"GITHUB_EVENT_PATH": str(folder.write("event.json", content))}) == remote.at["fork"]


def test_the_parent_is_asked_for_in_a_shallow_clone_and_is_none_for_the_first_commit(remote, folder):
    remote.checked_out(folder, "tip", shallow=True)
    with pytest.raises(UsageError, match="shallow clone lacks") as refused:
        base_commit.parent_of_head(git.Repository(folder.root))
    assert folder.call(*shlex.split(refused.value.hint.partition("run: ")[2])).code == 0
    assert base_commit.parent_of_head(git.Repository(folder.root)) == remote.at["fork"]
    assert base_commit.well_before(git.Repository(folder.root), remote.at["tip"]) == remote.at["first"]
    folder.git("switch", "--quiet", "--detach", remote.at["first"])
    assert base_commit.parent_of_head(git.Repository(folder.root)) is None


def test_a_repository_with_nothing_to_compare_with_says_so(folder):
    folder.git("init", "--quiet", "--initial-branch=trunk")
    with pytest.raises(UsageError, match="no commit to compare with"):
        base_in(folder, {})
    folder.commit()
    with pytest.raises(UsageError, match="no remote, and no branch main or master"):
        base_in(folder, {})
