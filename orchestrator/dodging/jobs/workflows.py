"""The scripts in a CI service's YAML, each with what its step and its job do to a failure."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from orchestrator.dodging.data import table
from orchestrator.dodging.jobs.expressions import evaluate
from orchestrator.dodging.jobs.shell import IGNORED, Excuse
from orchestrator.dodging.jobs.yaml_tree import Scalar, at, items, load
from orchestrator.dodging.signals import Cause

_Scope = dict[str, Any]
# Templates can extend each other in a circle, and each step of a job is compared with the others.
_MAX_TEMPLATES, _MAX_STEPS = 20, 200


class Script(NamedTuple):
    text: str
    line: int
    flags: str
    """Those that its shell starts with."""
    excuse: Excuse | None = None
    retries: tuple[int, str] | None = None
    """The line and the text of a setting that runs it again when it fails."""
    hands_over: bool = False
    """Whether it leaves its result for a later step, which fails the job."""


def scripts_in(path: str, text: str) -> Iterator[Script]:
    flags = next(shell["flags"] for shell in table("commands")["shell"] if re.search(shell["path"], path))
    for document in load(text):
        if isinstance(document, dict) and ("gitlab" in path or "stages" in document):
            jobs = (name for name in document if not name.startswith(".") or path != ".gitlab-ci.yml")
            document = {name: _extended(document, name) for name in jobs}
        for key, value, scopes in _entries(document, []):
            shells = (at(scope, "shell") or at(scope, "defaults", "run", "shell") for scope in reversed(scopes))
            shell = str(next(filter(None, shells), ""))
            own_flags = {"": flags, "sh": "-e"}.get(shell, shell if " " in shell else "-eo pipefail")
            for code, line in _code(key, value, scopes, is_each_alone="travis" in path):
                excuse = IGNORED if key == "after_script" else _excuse(scopes, code)
                shared = re.findall(r"(\w+)=.*>> *\W*GITHUB_(?:ENV|OUTPUT)", code)
                hands_over = any(_is_judged_later(name, scopes) for name in shared)
                yield Script(_as_shell(code, scopes, path), line, own_flags, excuse, _retries(scopes, code), hands_over)


def triggers(document: Any) -> set[str]:
    """The events of a GitHub workflow."""
    return {event for each in items(at(document, "on")) for event in (each if isinstance(each, dict) else [each])}


def _extended(document: _Scope, name: str) -> Any:
    """A GitLab job, with the keys of the templates that it extends."""
    names = [name]
    for each in names:
        bases = reversed(items(at(document, each, "extends")))
        names += [base for base in bases if isinstance(base, str) and len(names) < _MAX_TEMPLATES]
    layers = [document[each] for each in ("default", *reversed(names)) if isinstance(document.get(each), dict)]
    job = {key: value for layer in layers for key, value in layer.items()}
    if isinstance(script := job.get("script"), list):  # `!reference [.template, script]`
        job["script"] = _referred(document, script) or [_referred(document, step) or step for step in script]
    return job if isinstance(document[name], dict) else document[name]


def _referred(document: _Scope, keys: Any) -> Any:
    return at(document, *map(str, keys)) if isinstance(keys, list) and keys else None


def _entries(node: Any, scopes: list[_Scope]) -> Iterator[tuple[str, Any, list[_Scope]]]:
    """Each key and value, with the mappings around it, outermost first."""
    for mapping in (each for each in items(node) if isinstance(each, dict)):
        for key, value in mapping.items():
            yield key, value, [*scopes, mapping]
            yield from _entries(value, [*scopes, mapping])


def _code(key: str, value: Any, scopes: list[_Scope], is_each_alone: bool) -> Iterator[tuple[str, int]]:
    if not (lines := [each for each in items(value) if isinstance(each, Scalar)]):
        return
    if key == "uses" and re.search(r"/rules_test_set@|^\./", lines[0]):
        given = (" ".join(str(at(scopes[-1], "with", name) or "").split()) for name in ("patterns", "bazel-flags"))
        yield "testset gate {} -- {}".format(*given) if "@" in lines[0] else f"uses {lines[0]}", lines[0].line
    elif key == "args":  # of a container
        program = str(scopes[-1].get("entrypoint") or scopes[-1].get("name") or "").rpartition("/")[2]
        yield lines[-1] if "-c" in lines else " ".join([program, *lines]), lines[0].line
    elif (is_script := re.search(table("commands")["script_keys"], key)) and is_each_alone:
        yield from ((line, line.line) for line in lines)
    elif is_script:
        code = lines[0].rstrip("\n")
        for line in lines[1:]:  # each stays on its own line of the file
            code += "\n" * max(1, min(line.line - lines[0].line - code.count("\n"), 100)) + line.rstrip("\n")
        yield code, lines[0].line


def _as_shell(code: str, scopes: list[_Scope], path: str) -> str:
    """Less what the service fills in. A target pattern that varies with the matrix is given for every leg."""

    def legs(use: re.Match[str]) -> str:
        values = [leg for scope in scopes for leg in items(at(scope, "strategy", "matrix", use[2]))]
        return " ".join(f"{use[1]}{leg}{use[3]}" for leg in values if isinstance(leg, str)) or use[0]

    code = re.sub(r"(?<!\S)((?://|\./)[\w/]*)\$\{\{ *matrix\.(\w+) *\}\}(\S*)", legs, code)
    code = re.sub(
        r"\$\{\{(.{0,300}?)\}\}|<< ([\w.-]+) >>", lambda use: "$" + re.sub(r"\W", "_", (use[1] or use[2]).strip()), code
    )
    return code.replace("$$", "$") if "buildkite" in path else code


def _truths(condition: str, scopes: list[_Scope]) -> list[Any]:
    """Its value for each event that gates a merge."""

    def constant(use: re.Match[str]) -> str:
        values = {str(value).lower() for scope in scopes for value in items(at(scope, "strategy", "matrix", use[1]))}
        is_extended = any(at(scope, "strategy", "matrix", "include") for scope in scopes)
        return values.pop() if values in ({"true"}, {"false"}) and not is_extended else use[0]

    events = triggers(scopes[0])
    gating = events & {"pull_request", "pull_request_target", "merge_group"} or events & {"push"}
    expression = re.sub(r"\$\{\{|\}\}", "", re.sub(r"\bmatrix\.([\w-]+)", constant, condition)).lower()
    names = table("commands")["constants"]
    return [evaluate(expression, {**names, "github.event_name": event}) for event in gating or [None]]


def _excuse(scopes: list[_Scope], code: str) -> Excuse | None:
    for scope in scopes:
        rules = [rule for rule in items(scope.get("rules")) if isinstance(rule, dict)]
        # GitLab takes the first rule that matches, so none after one that always does.
        always = (n + 1 for n, rule in enumerate(rules) if rule.keys().isdisjoint(["if", "changes", "exists"]))
        rules = rules[: next(always, None)]
        live = [rule for rule in rules if rule.get("when") not in ("never", "manual")]
        if rules and not live:
            return Cause.SKIPPED, f"is under `when: {rules[-1]['when']}`"
        for key, value in (entry for settings in (scope, *live) for entry in settings.items()):
            shown = f"is under `{key}: {value}`" if isinstance(value, str) else f"is under `{key}`"
            if key in table("commands")["forgiving_keys"] and _forgives(value, scopes, code):
                if not _is_judged_later(f"steps.{scope.get('id')}.outcome", scopes):
                    return Cause.FAILURE_IGNORED, shown
            elif isinstance(value, str) and _skips(key, value, scopes):
                return Cause.SKIPPED, shown
    return None


def _skips(key: str, value: str, scopes: list[_Scope]) -> bool:
    if key in ("if", "condition", "enabled"):
        return all(truth is not None and not truth for truth in _truths(value, scopes))
    return (key == "when" and value in ("manual", "never", "on_fail", "on_failure")) or (
        key == "skip" and value.lower() not in ("false", "no", "")
    )


def _forgives(value: Any, scopes: list[_Scope], code: str) -> bool:
    if not isinstance(value, str):
        return _names_a_failure(value, code)
    truths = _truths(value, scopes)
    # One leg of a matrix may fail, unless it tries something unreleased.
    return any(truths) or (None in truths and "==" in value and not re.search(table("commands")["unreleased"], value))


def _names_a_failure(setting: Any, code: str) -> bool:
    """Whether a setting that lists exit codes has the one of a failed test."""
    codes = [each for part in items(setting) for each in items(at(part, "exit_codes") or at(part, "exit_status"))]
    return any(each in ("*", "1") or (each == "3" and re.search(r"bazel\S* ", code)) for each in codes)


def _is_judged_later(result: str, scopes: list[_Scope]) -> bool:
    """Whether a step of a GitHub job reads an earlier one's outcome, output or variable, and fails on it."""
    steps: list[Any] = next((scope["steps"] for scope in scopes if isinstance(scope.get("steps"), list)), [])
    for step in steps[:_MAX_STEPS]:
        condition, script = str(at(step, "if")), str(at(step, "run"))
        if step is scopes[-1] or result not in f"{condition} {script}" or at(step, "continue-on-error"):
            continue
        runs = not _skips("if", re.sub(r"steps\.[\w-]+\.outcome", "'failure'", condition), scopes)
        if runs and re.search(r'\bexit "?[1-9$]|^false$|^(test|\[+) ', script):
            return True
    return False


def _retries(scopes: list[_Scope], code: str) -> tuple[int, str] | None:
    for key, value in (entry for scope in scopes for entry in scope.items()):
        if key in table("commands")["retry_keys"]:
            for rule in items(at(value, "automatic") or value):
                count = at(rule, "max") or at(rule, "limit") or rule
                is_any = not (at(rule, "when") or at(rule, "exit_codes") or at(rule, "exit_status"))
                is_for_tests = any(when in ("always", "script_failure") for when in items(at(rule, "when")))
                if isinstance(count, Scalar) and (is_any or is_for_tests or _names_a_failure(rule, code)):
                    name = key if "attempt" in key else "retry"
                    return count.line, f"{name}: {'2' if count == 'true' else count}"
    return None
