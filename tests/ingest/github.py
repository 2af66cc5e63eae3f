"""Runs the steps of a GitHub workflow in a local repository, by the rules in GitHub's reference.

The job's commit is HEAD. As for a fork, `vars` and `secrets` are empty. Nothing is installed, uploaded or posted.
"""

import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from devtools.environment import PYTHON, ROOT, VENV
from devtools.programs import write_program

OUR_ACTION = "OWNER/rules_test_set"
_OUTPUT = re.compile(r"^([\w-]+)(?:<<(\w+)\n(.*?)\n\2|=([^\n]*))$", re.MULTILINE | re.DOTALL)
_TOKEN = re.compile(r"toJSON\(\w+\)|'[^']*'|[A-Za-z_][\w.-]*(?:\(\))?|&&|\|\||!(?!=)")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
_STAND_INS = {
    "pipx": '[ "$1" = install ] && [ -n "$2" ]',
    "gh": 'for last; do :; done; [ -n "$3" ] && cp "$last" "$RUNNER_TEMP/posted"',
    "bazel": 'exec "$BAZEL" "$@"',
}


@dataclass
class Job:
    codes: list = field(default_factory=list)
    """Of the `run` steps that ran."""
    summary: str = ""
    comment: str | None = None
    log: str = ""
    outputs: dict = field(default_factory=dict)
    """Of our action."""
    files: dict = field(default_factory=dict)
    """What those of them hold that name a file."""

    @property
    def passed(self):
        return not any(self.codes)


class GitHub:
    def __init__(self, folder):
        self._folder = folder
        self.caches = {}
        """Each holds one file. Oldest first."""

    def run(self, text, trigger, event=None, run=1, attempt=1, matrix=None, **variables):
        workflow = yaml.safe_load(text)
        triggers = workflow[True]  # which is how YAML 1.1 reads `on`
        assert trigger in ([triggers] if isinstance(triggers, str) else triggers)
        ((job_id, definition),) = workflow["jobs"].items()
        github = {"event": event, "run_id": run, "run_attempt": attempt, "repository": "team/project"}
        context = {"github": github, "matrix": matrix, "always()": True, "cancelled()": False}
        job = Job()
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            (scratch / "event.json").write_text(json.dumps(event))
            variables |= {"GITHUB_EVENT_NAME": trigger, "GITHUB_JOB": job_id, "GITHUB_RUN_ATTEMPT": attempt}
            runner = self._runner(scratch, run) | variables | workflow.get("env", {}) | definition.get("env", {})
            self._run_steps(definition["steps"], context, _expanded(runner, context), job)
            job.summary, job.comment = _read(scratch / "summary") or "", _read(scratch / "posted")
            job.files = {name: _read(Path(path)) for name, path in job.outputs.items() if path.startswith(str(scratch))}
        return job

    def _run_steps(self, steps, context, runner, job):
        """Gives the context as they leave it."""
        context = context | {"steps": {}}
        for step in steps:
            condition = step.get("if", "").removeprefix("${{").removesuffix("}}")
            if not (job.passed or "()" in condition) or (condition and not _value(condition, context)):
                continue
            environment = runner | _expanded(step.get("env", {}), context)
            action, given = step.get("uses", "").partition("@")[0], _expanded(step.get("with", {}), context)
            if action == OUR_ACTION:
                job.outputs = self._run_our_action(given, context, environment, job)
            elif action:
                self._use(action, given)
                context["steps"][step.get("id")] = {"outcome": "success"}
            else:
                (outputs := Path(runner["GITHUB_OUTPUT"])).write_text("")
                folder = _expanded({"": step.get("working-directory", "")}, context)[""]
                done = self._folder.call("bash", "-e", "-c", step["run"], cwd=folder, **environment)
                print(done.output)
                job.codes.append(done.code)
                job.log += done.output
                written = _OUTPUT.finditer(outputs.read_text())
                context["steps"][step.get("id")] = {"outputs": {each[1]: each[3] or each[4] for each in written}}
        return context

    def _run_our_action(self, given, context, environment, job):
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        assert given.keys() <= action["inputs"].keys()
        inputs = {name: declared["default"] for name, declared in action["inputs"].items()} | given
        install, *rest = action["runs"]["steps"]
        steps = [install | {"run": f'echo "python={PYTHON}" >> "$GITHUB_OUTPUT"'}, *rest]
        context = self._run_steps(steps, context | {"inputs": inputs}, environment, job)
        return _expanded({name: declared["value"] for name, declared in action["outputs"].items()}, context)

    def _runner(self, scratch, run):
        for name, script in _STAND_INS.items():
            write_program(scratch / "bin" / name, f"#!/bin/sh\n{script}\n".encode())
        return {
            "PATH": os.pathsep.join([str(scratch / "bin"), str(VENV / "bin"), os.environ["PATH"]]),
            "RUNNER_TEMP": scratch,
            "GITHUB_STEP_SUMMARY": scratch / "summary",
            "GITHUB_OUTPUT": scratch / "outputs",
            "GITHUB_EVENT_PATH": scratch / "event.json",
            "GITHUB_WORKSPACE": self._folder.root,
            "GITHUB_RUN_ID": run,
            "GITHUB_SHA": self._folder.git("rev-parse", "HEAD"),
        }

    def _use(self, action, given):
        path = self._folder.root / given.get("path", "")
        if action == "actions/checkout":
            self._folder.git("clean", "--quiet", "-dxf", "--exclude=MODULE.bazel.lock")
        elif action == "actions/cache/restore":
            # The key itself, then the newest that begins with it, then the same for each of the other keys.
            for key in (given["key"], *given.get("restore-keys", "").split()):
                if matches := [name for name in self.caches if name.startswith(key)]:
                    self._folder.write(given["path"], self.caches[key if key in self.caches else matches[-1]])
                    break
        elif action == "actions/cache/save":
            if path.exists():
                self.caches.setdefault(given["key"], path.read_bytes())
        else:
            assert action == "actions/upload-artifact"


def _read(path):
    return path.read_text() if path.exists() else None


def _expanded(settings, context):
    def replace(match):
        return str(_value(match[1], context) or "")

    return {name: re.sub(r"\$\{\{(.*?)\}\}", replace, str(text)) for name, text in settings.items()}


def _value(expression, context):
    def as_python(match):
        if match[0] in _OPERATORS or match[0].startswith("'"):
            return _OPERATORS.get(match[0], match[0])
        if match[0].startswith("toJSON("):
            return repr(json.dumps(context[match[0][len("toJSON(") : -1]], indent=2))
        found = context
        for key in match[0].split("."):
            found = (found or {}).get(key)
        return repr(found)

    return eval(_TOKEN.sub(as_python, expression).strip())
