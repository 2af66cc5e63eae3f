"""The two steps of action.yml that run in Python: `prepare` before the history is restored, and `gate` after."""

import hashlib
import json
import os
import platform
import re
import secrets
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from orchestrator import git
from orchestrator.app.project import Options, Project
from orchestrator.blame import base_commit
from orchestrator.cli.main import main as run_testset
from orchestrator.history.stores import history_files
from orchestrator.model.errors import CommandError, ExitCode, InfrastructureError, UsageError
from orchestrator.report.terminal import Terminal

_FULL_HASH = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True)
class _WorkflowJob:
    inputs: dict[str, str]
    project: Project
    repository: git.Repository

    @classmethod
    def here(cls) -> "_WorkflowJob":
        # Taken out of the environment, which Bazel writes to its logs.
        inputs = {name: str(value).strip() for name, value in json.loads(os.environ.pop("GATE_INPUTS")).items()}
        project = Project(Options())
        if (repository := git.Repository.around(project.workspace.bazel_root)) is None:
            problem = f"{project.workspace.here} is not in a git repository"
            raise UsageError(problem, "Run actions/checkout first. Without git on the PATH, it makes no repository.")
        return cls(inputs, project, repository)

    @property
    def cached_file(self) -> Path | None:
        """The history, unless git, a server or a folder outside the checkout keeps it."""
        files = history_files(self.project.settings, self.project.workspace.root)
        is_inside = files and self.repository.relative(files[0].resolve())
        return files[0] if is_inside and not self.repository.is_tracked(files[0]) else None


def prepare(job: _WorkflowJob) -> int:
    _gate_arguments(job)  # so that a mistake is found before a long fetch
    is_its_own_commit = os.environ.get("GITHUB_SHA") == git.head_commit(job.repository.top)
    if os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target" and is_its_own_commit:
        raise UsageError("pull_request_target has checked out the base, not the pull request", "Use pull_request.")
    _fetch_base(job.repository, job.inputs["base"] or base_commit.default_ref(job.repository, os.environ))
    if file := job.cached_file:
        prefix = _key_prefix(job)
        # No key is used twice. One that matched would restore this job's earlier save, and drop all that came since.
        unique = f"{os.environ['GITHUB_RUN_ID']}-{os.environ['GITHUB_RUN_ATTEMPT']}-{secrets.token_hex(4)}"
        _set_outputs({"history": _in_checkout(file), "prefix": prefix, "key": prefix + unique})
    return ExitCode.OK


def gate(job: _WorkflowJob) -> int:
    cached, records = job.cached_file, base_commit.is_job_of_default_branch(job.repository, os.environ)
    folder = Path(tempfile.mkdtemp(prefix="testset-reports-", dir=os.environ["RUNNER_TEMP"]))
    reports = {"markdown": folder / "summary.md", "junit": folder / "junit.xml"}
    options = [*(f"--{name}={path}" for name, path in reports.items()), *(["--record"] if records else [])]
    code = _testset("gate", *options, *_gate_arguments(job))
    _set_outputs({name: str(path) for name, path in reports.items() if path.exists()})
    _set_outputs({"exit-code": str(code), "save": json.dumps(bool(records and cached and cached.exists()))})
    _summarize(reports["markdown"].read_bytes() if reports["markdown"].exists() else _no_report(code))
    return code


def _testset(*arguments: str) -> int:
    """In this process, so that the signal of a job that is cancelled reaches it."""
    sys.argv = ["testset", *arguments]
    try:
        run_testset()
    except SystemExit as end:
        return int(end.code) if isinstance(end.code, int) else ExitCode.INCONCLUSIVE.value


def _gate_arguments(job: _WorkflowJob) -> list[str]:
    if (affected := job.inputs["affected"].lower()) not in ("true", "false", ""):
        raise UsageError(f"affected: {affected!r} is neither true nor false")
    patterns = _words(job, "patterns")
    if flag := next((word for word in patterns if word.startswith("--")), None):
        raise UsageError(f"patterns: {flag.partition('=')[0]} is a flag", "Give Bazel's flags in bazel-flags.")
    values = {name: job.inputs[name] for name in ("shard", "variant", "time-budget")}
    values["base"] = job.inputs["base"] and _as_fetched(job.repository, job.inputs["base"])
    options = [f"--{name}={value}" for name, value in values.items() if value]
    # Only after `--` may a pattern begin with a minus.
    return [*options, *(["--affected"] if affected == "true" else []), "--", *patterns, *_words(job, "bazel-flags")]


def _words(job: _WorkflowJob, name: str) -> list[str]:
    try:
        return shlex.split(job.inputs[name])
    except ValueError as error:
        raise UsageError(f"{name}: {str(error).lower()}", "Quote it as you would for a shell.") from error


def _as_fetched(repository: git.Repository, ref: str) -> str:
    """CI's clone has the remote's branches at best, so `main` means `origin/main`."""
    is_branch = not re.match(r"HEAD\b", ref) and git.find_commit(repository.top, f"origin/{ref}")
    return f"origin/{ref}" if is_branch else ref


def _fetch_base(repository: git.Repository, ref: str) -> None:
    """The whole history only if need be: a part of it can show an older merge base than the true one."""
    top = repository.top
    if not repository.is_shallow and git.find_commit(top, _as_fetched(repository, ref)):
        return
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    wanted = _refspecs(ref)
    try:
        if repository.is_shallow:
            depth = max(base_commit.COMMITS_TO_BISECT + 2, int(repository.text("rev-list", "--count", "HEAD")))
            # An earlier step may have made HEAD, and the remote then lacks it.
            own = git.find_commit(top, os.environ["GITHUB_SHA"]) or repository.commit_named("HEAD", "The checkout")
            repository.entries(*fetch, f"--depth={depth}", "origin", own, *wanted)
            commit = git.find_commit(top, _as_fetched(repository, ref))
            is_exact = commit and git.is_ancestor_or_unknown(top, commit) and git.find_commit(top, "HEAD^")
            if not is_exact and git.Repository(top).is_shallow:
                repository.entries(*fetch, "--unshallow", "origin", own, *wanted)
        else:
            repository.entries(*fetch, "origin", *wanted)
    except git.Refusal as refusal:
        hint = "Check its name. If the job keeps no credentials, give actions/checkout `fetch-depth: 0`."
        raise InfrastructureError(f"The base, {ref}, could not be fetched: {refusal.problem}", hint) from refusal


def _refspecs(ref: str) -> list[str]:
    name = re.split(r"[~^]", ref)[0]
    if name == "HEAD":
        return []
    if _FULL_HASH.fullmatch(name):
        return [name]
    if name.startswith("origin/"):
        return [f"+refs/heads/{name.removeprefix('origin/')}:refs/remotes/{name}"]
    return ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"]


def _key_prefix(job: _WorkflowJob) -> str:
    """Jobs that run side by side get different ones, since of two saves only the later is ever restored."""
    if not re.fullmatch(r"[\w./-]{0,200}", prefix := job.inputs["cache-key"], re.ASCII):
        raise UsageError(f"cache-key: {prefix!r} is not a key", "Use up to 200 letters, digits and . / - _")
    if not prefix:
        variant = job.inputs["variant"] or os.environ.get("TESTSET_VARIANT", "")
        identity = [platform.system(), platform.machine(), variant, json.loads(os.environ["GATE_MATRIX"])]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
        prefix = f"testset/{os.environ['GITHUB_JOB']}/{digest}/"
    shard = "-of-".join(re.findall(r"[0-9]+", job.inputs["shard"]))
    return f"shard-{shard}/{prefix}" if shard else prefix


def _in_checkout(file: Path) -> str:
    """A cache is found only under the path that saved it, and runners keep their checkouts in different places."""
    return os.path.relpath(file, Path(os.environ["GITHUB_WORKSPACE"]).resolve())


def _set_outputs(values: dict[str, str]) -> None:
    end = secrets.token_hex(16)
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.writelines(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items())


def _summarize(markdown: bytes) -> None:
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as summary:
        summary.write(markdown)


def _no_report(code: int) -> bytes:
    return f"**No verdict.** `testset gate` ended with exit {code} and no report. The step's log says why.\n".encode()


def main() -> int:
    try:
        return {"prepare": prepare, "gate": gate}[sys.argv[1]](_WorkflowJob.here())
    except CommandError as error:
        errors = Terminal(sys.stderr)
        errors.line(("Error: ", "red"), error.problem)
        errors.line(error.hint)
        _set_outputs({"exit-code": str(error.exit_code.value)})
        _summarize(_no_report(error.exit_code.value))
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main())
