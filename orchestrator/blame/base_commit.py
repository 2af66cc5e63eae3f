"""Finds the commit that a change is compared with."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator import git
from orchestrator.model.errors import UsageError

# Each names a commit, or with a prefix a branch. The first that is set holds: a later one may name an older commit.
_CI_VARIABLES = (
    ("GITHUB_BASE_REF", "origin/"),
    ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", ""),  # what a merged result or a merge train is built on; else empty
    ("CI_MERGE_REQUEST_DIFF_BASE_SHA", ""),
    ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "origin/"),
    ("CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME", "origin/"),
    ("BUILDKITE_MERGE_QUEUE_BASE_BRANCH", "origin/"),
    ("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "origin/"),
)
# Others, such as workflow_run, also run as the default branch, but may do so for code that is not merged.
_GITHUB_EVENTS_OF_A_BRANCH = ("push", "schedule", "workflow_dispatch")
_DEFAULT_BRANCH_VARIABLES = ("CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH")
_USUAL_BRANCHES = ("main", "master")
COMMITS_TO_BISECT = 100
# Most set the first. The last five are of Azure Pipelines, Jenkins, TeamCity, CodeBuild and Bamboo.
MARKS_OF_CI = (
    "CI",
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "BUILDKITE",
    "TF_BUILD",
    "JENKINS_URL",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
    "bamboo_buildKey",
)


def is_ci_job(environment: Mapping[str, str]) -> bool:
    return any(environment.get(mark, "").lower() not in ("", "0", "false") for mark in MARKS_OF_CI)


def merge_base(repository: git.Repository, ref: str | None, environment: Mapping[str, str]) -> str:
    if not git.head_commit(repository.top):
        raise UsageError(f"{repository.top} has no commit to compare with", "Commit first, or use testset run.")
    chosen = ref or default_ref(repository, environment)
    subject = "--base" if ref else "The base"
    return repository.merge_base(repository.commit_named(chosen, subject), "HEAD", f"{subject} {chosen}")


def default_ref(repository: git.Repository, environment: Mapping[str, str]) -> str:
    """What to compare with when the user does not say. The clone may lack it."""
    if named := next(_named_by_ci(repository, environment), None):
        return named
    if is_job_of_default_branch(repository, environment):
        return "HEAD"  # a checkout that is used again may hold an old origin/main
    branches = _default_branches(repository, environment)
    return next((each for each in branches if git.find_commit(repository.top, each)), branches[0])


def is_job_of_default_branch(repository: git.Repository, environment: Mapping[str, str]) -> bool:
    """Whether CI started this job for a commit of the default branch, and that commit is checked out."""
    if any(_named_by_ci(repository, environment)):  # a fork's branch may be called main too
        return False
    head, get = git.head_commit(repository.top), environment.get
    if (event := get("GITHUB_EVENT_NAME")) in _GITHUB_EVENTS_OF_A_BRANCH:
        default = f"refs/heads/{_of_event(environment, 'repository', 'default_branch')}"
        return get("GITHUB_SHA") == head and (event == "schedule" or get("GITHUB_REF") == default)
    if branch := get("CI_COMMIT_BRANCH"):
        return branch == get("CI_DEFAULT_BRANCH") and get("CI_COMMIT_SHA") == head
    if branch := get("BUILDKITE_BRANCH"):
        return branch == get("BUILDKITE_PIPELINE_DEFAULT_BRANCH") and get("BUILDKITE_COMMIT") in (head, "HEAD")
    return False


def parent_of_head(repository: git.Repository) -> str | None:
    """None for the first commit."""
    parent = git.find_commit(repository.top, "HEAD^")
    if parent is None and _parents_of_head(repository):
        problem = "The base is the parent of HEAD, which this shallow clone lacks"
        raise UsageError(problem, f"To get it, run: {repository.command_to_deepen}")
    return parent


def well_before(repository: git.Repository, commit: str) -> str | None:
    """Where a bisection can start, if the history knows of no good commit."""
    listing = repository.ask("rev-list", "--first-parent", f"--max-count={COMMITS_TO_BISECT}", f"{commit}^", "--")
    return listing.split()[-1] if listing else None


def _parents_of_head(repository: git.Repository) -> list[str]:
    """Also those that a shallow clone lacks."""
    header = repository.text("cat-file", "commit", "HEAD").partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def _named_by_ci(repository: git.Repository, environment: Mapping[str, str]) -> Iterator[str]:
    # A queue's base_sha holds the entries ahead, and GitHub can be set to merge a red entry along with a green one
    # behind it. So what they break must not count as the base's.
    if branch := _of_event(environment, "merge_group", "base_ref"):
        yield f"origin/{branch.removeprefix('refs/heads/')}"
    if commit := _of_event(environment, "merge_group", "base_sha"):
        yield commit
    # GitHub checks out a pull request as its merge with the base branch, which need not have been fetched.
    is_merge_ref = re.fullmatch(r"refs/pull/\d+/merge", environment.get("GITHUB_REF", ""))
    is_checked_out = is_merge_ref and environment.get("GITHUB_SHA") == git.head_commit(repository.top)
    if is_checked_out and len(parents := _parents_of_head(repository)) == 2:
        yield parents[0]
    for variable, prefix in _CI_VARIABLES:
        if value := environment.get(variable, "").strip():
            yield prefix + value.removeprefix("refs/heads/")


def _default_branches(repository: git.Repository, environment: Mapping[str, str]) -> list[str]:
    remotes = (repository.ask("remote") or "").split()
    remote = "origin" if "origin" in remotes or not remotes else remotes[0]
    named = [_of_event(environment, "repository", "default_branch"), *map(environment.get, _DEFAULT_BRANCH_VARIABLES)]
    if branches := [f"{remote}/{name}" for name in named if name]:
        return branches
    own = repository.ask("symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD")
    guesses = [*filter(None, [own]), *(f"{remote}/{name}" for name in _USUAL_BRANCHES), *_USUAL_BRANCHES]
    if not remotes and not any(git.find_commit(repository.top, guess) for guess in guesses):
        raise UsageError("This repository has no remote, and no branch main or master", "Name the base with --base.")
    return guesses


def _of_event(environment: Mapping[str, str], section: str, key: str) -> str:
    """From the file in which GitHub describes what started the job."""
    with suppress(KeyError, OSError, TypeError, ValueError):
        return str(json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())[section][key] or "")
    return ""
