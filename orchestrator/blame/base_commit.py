"""Finds the commit that a change is compared with."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator import git
from orchestrator.model.errors import UsageError

# Each names a commit, or with a prefix a branch. A merge queue's and a pull request's come before the default branch.
_CI_VARIABLES = (
    ("GITHUB_BASE_REF", "origin/"),
    ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", ""),
    ("CI_MERGE_REQUEST_DIFF_BASE_SHA", ""),
    ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "origin/"),
    ("BUILDKITE_MERGE_QUEUE_BASE_COMMIT", ""),
    ("BUILDKITE_MERGE_QUEUE_BASE_BRANCH", "origin/"),
    ("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "origin/"),
)
_DEFAULT_BRANCH_VARIABLES = ("CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH")
_USUAL_BRANCHES = ("main", "master")
_COMMITS_TO_BISECT = 100


def merge_base(repository: git.Repository, ref: str | None, environment: Mapping[str, str]) -> str:
    if not git.head_commit(repository.top):
        raise UsageError(f"{repository.top} has no commit to compare with", "Commit first, or use testset run.")
    refs = [ref] if ref else [*_named_by_ci(repository, environment)] or _default_branches(repository, environment)
    chosen = next((each for each in refs if git.find_commit(repository.top, each)), refs[0])
    subject = "--base" if ref else "The base"
    return repository.merge_base(repository.commit_named(chosen, subject), "HEAD", f"{subject} {chosen}")


def parent_of_head(repository: git.Repository) -> str | None:
    """None for the first commit."""
    parent = git.find_commit(repository.top, "HEAD^")
    if parent is None and "\nparent " in repository.text("cat-file", "commit", "HEAD").partition("\n\n")[0]:
        problem = "The base is the parent of HEAD, which this shallow clone lacks"
        raise UsageError(problem, f"To get it, run: {repository.command_to_deepen}")
    return parent


def well_before(repository: git.Repository, commit: str) -> str | None:
    """Where a bisection can start, if the history knows of no good commit."""
    listing = repository.ask("rev-list", "--first-parent", f"--max-count={_COMMITS_TO_BISECT}", f"{commit}^", "--")
    return listing.split()[-1] if listing else None


def _named_by_ci(repository: git.Repository, environment: Mapping[str, str]) -> Iterator[str]:
    if queued_on := _of_event(environment, "merge_group", "base_sha"):
        yield queued_on
    for variable, prefix in _CI_VARIABLES:
        if value := environment.get(variable, "").strip():
            yield prefix + value.removeprefix("refs/heads/")
    # GitHub checks out a pull request as its merge with the base branch, which need not have been fetched.
    is_merge_ref = environment.get("GITHUB_REF", "").endswith("/merge") and git.find_commit(repository.top, "HEAD^2")
    if is_merge_ref and environment.get("GITHUB_SHA") == git.head_commit(repository.top):
        yield "HEAD^1"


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
