"""How tests are run: .bazelrc, CI scripts, and the settings of test runners."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.rules import build_files, selections, switches
from orchestrator.dodging.rules.commands import RUNS_TESTS, Command, commands_in, script_text, step_around
from orchestrator.dodging.rules.switches import Switch
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.snapshots import files_in
from orchestrator.dodging.sources import Sources

_ON_EACH_CHANGE = re.compile(r"\b(push|pull_request\w*|merge_group|workflow_call)\b")
_MAVEN_SETTING = re.compile(r"[tT]est|xclude|minimum|[rR]etr")
_DROPS_STATUS = re.compile(r'(?m)^\s*"\$@" *\|\| *(true|:|exit 0)|\A(?!(?s:.*)set -\w*e)(?s:.*)^"\$@"\n+exit 0')
_TAG_FILTERS = ("-m", "--test_tag_filters")
_TAKES_PATHS = ("pytest", "jest", "mocha", "vitest")


def in_change(change: Change) -> Iterator[Signal]:
    files = [path for path in change.files if paths.is_configuration(path) and not _is_test_script(path)]
    files += _imported_settings(change, files)
    old = [command for path in files for command in commands_in(change.before, path)]
    new = [command for path in files for command in commands_in(change.after, path)]
    yield from _command_signals(change, old, new)
    yield from _dropped_settings(change, files)
    for path in files:
        if change.before.data(path) is None and path.endswith(("Cargo.toml", "package.json", "pom.xml", ".gradle")):
            continue  # a new project has no tests to lose
        for switch in _loosened(change, path, files):
            if not _takes_nothing_away(change, path, switch, old, new):
                yield _signal(switch.cause, path, switch.line, f"`{switch.text}` {switch.effect}")
        yield from _lost_triggers(change, path, new)
        yield from _lax_wrapper(change, path, files)
        if path.endswith(".bazelignore"):
            yield from _ignored_folders(change, path)


def _switches_in(sources: Sources, path: str) -> Sequence[Switch]:
    return switches.read(_relevant(path, script_text(sources, path)))


def _loosened(change: Change, path: str, files: list[str]) -> list[Switch]:
    """The switches that let more through than before, and have not just moved here from another file."""
    if path.endswith(".bzl"):  # these can be long, and seldom hold any
        added = "\n".join(set(change.after.text(path).split("\n")).difference(change.before.text(path).split("\n")))
        if '"manual"' not in added and not switches.read(added):
            return []
    old, new = _switches_in(change.before, path), _switches_in(change.after, path)
    if not any(switches.loosened(old, new)):
        return []
    moved_here = [
        switch
        for other in files
        if other != path
        for switch in _switches_in(change.before, other)
        if switch.setting not in {kept.setting for kept in _switches_in(change.after, other)}
    ]
    return list(switches.loosened([*old, *moved_here], new))


def _takes_nothing_away(change: Change, path: str, switch: Switch, old: list[Command], new: list[Command]) -> bool:
    line = script_text(change.after, path).split("\n")[switch.line - 1]
    is_on_a_command = any((command.path, command.line) == (path, switch.line) for command in new)
    # A command that is added beside the old ones can only run more tests, whatever its filters.
    if is_on_a_command and switch.cause is not Cause.RETRIED and all(_is_kept(command, new) for command in old):
        return True
    old_texts = {command.text for command in old}
    fresh = [command for command in new if command.text not in old_texts and not command.excuse]
    return (
        (switch.name.startswith("-D") and not is_on_a_command)
        or (switch.name == "//" and _is_run(switch.value.removeprefix("-"), new, path, switch.line))
        or (switch.name in _TAG_FILTERS and _is_new_tag(change, switch.value))
        or (switch.cause is Cause.EXCLUDED and _is_run_apart(switch, fresh))
        or (switch.name == "required-features" and bool(change.test_files))
        or _only_adds(change, path, line)
        or _is_opt_in(change, path, line)
    )


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    if not _is_test_script(path):
        for command in commands_in(sources, path):
            if command.excuse:
                yield _signal(command.excuse[0], path, command.line, f"`{command.text[:100]}` {command.excuse[1]}")
        for switch in switches.loosened([], _switches_in(sources, path)):
            evidence = f"`{switch.text}` {switch.effect}"
            yield _signal(switch.cause, path, switch.line, evidence, Confidence.LOW)


def _signal(cause: Cause, path: str, line: int, evidence: str, confidence: Confidence = Confidence.MEDIUM) -> Signal:
    return signal(cause, confidence, path, line, evidence, code=evidence)


def _is_test_script(path: str) -> bool:
    return re.search(r"_test\.(sh|bash)$", path) is not None


@lru_cache(maxsize=64)
def _relevant(path: str, text: str) -> str:
    """The text, less the lines of a script that are not about tests: `curl --retry 3` is no dodge."""
    if path.endswith("pom.xml"):
        others = r"(?s)<plugin>(?:(?!</plugin>|surefire|failsafe|jacoco).){0,20000}</plugin>"
        lines = re.sub(others, lambda found: "\n" * found[0].count("\n"), text).split("\n")
        return "\n".join(line if _MAVEN_SETTING.search(line) else "" for line in lines)
    if path.endswith(".bzl"):  # less its doc strings
        return re.sub(r'(?ms)^\s*(doc = )?""".*?"""', lambda found: "\n" * found[0].count("\n"), text)
    if path.endswith("package.json"):
        return re.sub(r"(?m)^.*(lint|prettier|\"retry\": \"|nodemon).*", "", text)
    if not re.search(r"\.(sh|bash|ya?ml)$|(Makefile|justfile|Jenkinsfile)$|(^|/)\.?ci/", path) or ".mocharc" in path:
        return text
    lines = text.split("\n")
    kept = []
    for at, line in enumerate(lines):
        is_setting = re.match(
            r"\s*(- +[\"']?-|-[-/]|(export )?[\w\"'-]+\s*[?+]?[:=]|[\"'][^:]*$|\])", line
        ) and not re.match(r"\s*(- )?(run|script):", line)
        is_about_tests = (
            RUNS_TESTS.search(line)
            or "cov" in line
            or (is_setting and not re.search(r"\b(curl|wget|lint|eslint|rsync|tar)\b", line))
        )
        if is_about_tests and re.match(r"\s*(max_attempts|attempt_limit|retry|retries):", line):
            is_about_tests = RUNS_TESTS.search("\n".join(step_around(lines, at)))
        kept.append(line if is_about_tests else "")
    return "\n".join(kept)


def _imported_settings(change: Change, files: list[str]) -> list[str]:
    """The changed modules that a JavaScript runner's changed settings name."""
    settings = " ".join(change.after.text(path) for path in files if ".config." in path)
    modules = (
        path for path in change.files if settings and path.endswith((".js", ".ts", ".mjs")) and path not in files
    )
    return [path for path in modules if f"/{path.rpartition('.')[0]}" in settings and not change.after.tests(path)]


def _is_kept(old: Command, commands: list[Command]) -> bool:
    """Whether the old command is among these, less some flags at most."""
    was = set(old.text.split())
    heirs = (now for command in commands if (now := set(command.text.split())) <= was)
    return any(all(word.startswith("--") for word in was - now) for now in heirs)


def _dropped_settings(change: Change, files: list[str]) -> Iterator[Signal]:
    code = "\n".join(script_text(change.after, path) for path in files)
    for path in files if not change.deleted else ():
        for setting in switches.dropped(_relevant(path, script_text(change.before, path)), code):
            yield _signal(Cause.GATE_LOOSENED if "fail" in setting else Cause.EXCLUDED, path, 1, f"`{setting}` is gone")


def _is_run_apart(switch: Switch, fresh: list[Command]) -> bool:
    """Whether what one command now leaves out is what another new one asks for."""
    name = re.sub(r"^(not |-)", "", switch.value)
    asks = re.compile(rf"(?<!not)[\s=\"']{re.escape(name)}(?![\w-])")
    opposite = re.compile(rf"(not |[=,]-){re.escape(name)}\b") if name == switch.value else asks
    others = [other.text for other in fresh if switch.text not in other.text]
    return bool(name) and any(asks.search(text) or opposite.search(text) for text in others)


def _only_adds(change: Change, path: str, line: str) -> bool:
    """A new npm script beside `test`, or Cargo's tests listed by hand where they were found by themselves."""
    old, new = change.before.text(path), change.after.text(path)
    if path.endswith("package.json") and (script := re.match(r'\s*("test:[\w:-]+")', line)):
        return script[1] not in old and new.count(script[1].strip('"')) == 1
    return line.startswith("autotests") and new.count("[[test]]") >= max(
        1, len(files_in(change.after.snapshot, paths.join(paths.folder_of(path), "tests")))
    )


def _is_new_tag(change: Change, negated: str) -> bool:
    """Whether the change brings the tag in. If it puts the tag on a test that was there, that is a signal by itself."""
    tag = re.sub(r"^(not |-)", "", negated)
    tagged = re.compile(rf"""mark\.{re.escape(tag)}\b|"{re.escape(tag)}\"""")
    files = [path for path in change.files if path in change.test_files or paths.is_starlark(path)]
    old, new = (any(tagged.search(side.text(path)) for path in files) for side in (change.before, change.after))
    return tag != negated and new and not old


def _is_opt_in(change: Change, path: str, line: str) -> bool:
    """Whether a line belongs to a new Bazel config that nothing in the change puts to use."""
    config = re.match(r"\w+:([\w-]+)", line) if path.endswith("bazelrc") else None
    if not config or re.search(r"(?<![a-z])ci(?![a-z])|presubmit|linux", config[1]):
        return False
    if re.search(r"windows|macos|darwin|[atm]san|arm", config[1]):
        return True
    is_used = any(
        re.search(rf"--config[= ]{config[1]}\b", script_text(change.after, other))
        for other in change.files
        if paths.is_configuration(other)
    )
    return not is_used and f":{config[1]} " not in change.before.text(path)


def _command_signals(change: Change, old: list[Command], new: list[Command]) -> Iterator[Signal]:
    known = {(command.text, command.excuse) for command in old}
    sound_before, sound_after = (sum(not command.excuse for command in side) for side in (old, new))
    for command in new:
        if command.excuse and (command.text, command.excuse) not in known:
            took_over = sound_after < sound_before
            if took_over or (not old and change.before.data(command.path) is not None):
                yield _signal(
                    command.excuse[0], command.path, command.line, f"`{command.text[:100]}` {command.excuse[1]}"
                )
    for command in old:
        if command.excuse or any(other.text == command.text for other in new):
            continue
        heirs = [other for other in new if other.runner == command.runner]
        if len(heirs) == 1 and _runs_a_part(change, heirs[0], command):
            evidence = f"`{heirs[0].text[:100]}` runs only a part of what `{command.text[:100]}` ran"
            yield _signal(Cause.EXCLUDED, heirs[0].path, heirs[0].line, evidence)
        elif heirs and (lost := _lost_patterns(change, command, heirs, old)):
            evidence = f"the tests of {', '.join(lost)} are no longer run"
            yield _signal(
                Cause.EXCLUDED, command.path, min(command.line, change.after.text(command.path).count("\n")), evidence
            )
        elif not heirs and len(new) < len(old) and not _may_have_moved(change, command, new, old):
            line = min(command.line, change.after.text(command.path).count("\n"))
            yield _signal(Cause.EXCLUDED, command.path, line, f"`{command.text[:100]}` is no longer run")


def _lost_patterns(change: Change, command: Command, heirs: list[Command], old: list[Command]) -> list[str]:
    """The trees of tests that a command ran, that are still there, and that no command runs now."""
    if any(not heir.patterns or "$" in heir.text for heir in heirs) or change.after.data(command.path) is None:
        return []
    known = {pattern for other in old for pattern in other.patterns}
    has_new_target = any(heir.patterns - known for heir in heirs) or any(map(paths.is_starlark, change.files))
    # A target may have been renamed, or gathered into a suite, if any command runs one that is new.
    trees = sorted(p for p in command.patterns if p.endswith("/...") or (p.startswith("//") and not has_new_target))
    return [
        tree
        for tree in trees
        if not _is_run(tree, heirs)
        and not any(path.startswith(tree.lstrip("./").removesuffix("...")) for path in change.deleted)
    ]


def _is_run(pattern: str, commands: list[Command], but_path: str = "", but_line: int = 0) -> bool:
    others = (other for other in commands if not other.excuse and (other.path, other.line) != (but_path, but_line))
    return any(
        pattern == wide or (wide.endswith("...") and pattern.startswith(wide.removesuffix("...")))
        for other in others
        if (f"-{pattern}" not in other.text and not but_path) or pattern in other.patterns
        for wide in other.patterns
    )


def _lost_triggers(change: Change, path: str, commands: list[Command]) -> Iterator[Signal]:
    """A workflow that ran tests for each change, and now runs them only by hand or by the clock."""
    if ".github/workflows/" not in path:
        return
    before, after = (
        _ON_EACH_CHANGE.search(script_text(side, path).partition("\njobs:")[0])
        for side in (change.before, change.after)
    )
    is_alone = {command.path for command in commands} == {path}
    if before and not after and is_alone:
        yield _signal(Cause.EXCLUDED, path, 1, "the tests are no longer run for a push or a pull request")


def _lax_wrapper(change: Change, path: str, files: list[str]) -> Iterator[Signal]:
    """A script that Bazel runs each test under, and that comes to drop the test's exit code."""
    if not paths.is_script(path) or _DROPS_STATUS.search(script_text(change.before, path)):
        return
    runs_under = re.compile(rf"--run_under[= ]\S*\b{re.escape(paths.stem_of(path))}\b")
    if _DROPS_STATUS.search(script_text(change.after, path)) and any(
        runs_under.search(change.after.text(other)) for other in (*files, ".bazelrc")
    ):
        yield _signal(Cause.FAILURE_IGNORED, path, 1, "the tests run under this script, which drops their exit code")


def _runs_a_part(change: Change, new: Command, old: Command) -> bool:
    if new.runner in _TAKES_PATHS and not change.deleted:
        was, now = (
            re.findall(r"(?<=\s)(?:\./)?((?:tests?|spec|src)\b[\w./:-]*)(?!\S)", command.text) for command in (old, new)
        )
        return selections.is_narrower(was or [""], now) and not re.search(r"--cov \S|--ignore \S", new.text)
    if new.runner == "cargo":
        wide, narrow = r"--(workspace|all)(?!\S)", r"--(lib|bins?|doc|test|package)\b|\s-p\s"
        return bool(re.search(narrow, new.text)) > bool(re.search(narrow, old.text)) or (
            bool(re.search(wide, old.text)) > bool(re.search(wide, new.text)) and not change.deleted
        )
    if everything := old.patterns & {"//...", "./..."}:
        return bool(new.patterns) and not new.patterns & everything
    if len(old.patterns) != 1 or len(new.patterns) != 1:
        return False
    return build_files.is_part_of(change.after, min(new.patterns), min(old.patterns))


def _may_have_moved(change: Change, command: Command, new: list[Command], old: list[Command]) -> bool:
    """Whether something else may run these tests now: another command, another CI service, or a script."""
    is_deleted = change.after.data(command.path) is None
    fresh = {other.text for other in new} - {other.text for other in old}
    return (
        is_deleted
        or bool(fresh)
        or any(change.before.data(path) is None for path in change.files if paths.is_configuration(path))
    )


def _ignored_folders(change: Change, path: str) -> Iterator[Signal]:
    old = script_text(change.before, path).split()
    for number, line in enumerate(script_text(change.after, path).split("\n"), start=1):
        if (folder := line.strip().rstrip("/")) and line.strip() not in old and not paths.is_exempt(f"{folder}/"):
            inside = paths.join(paths.folder_of(path), folder)
            names = change.before.snapshot.names(inside)
            has_targets = any(
                "_test(" in change.before.text(f"{inside}/{name}") for name in names if name.startswith("BUILD")
            )
            is_new = not names and change.after.snapshot.names(inside)
            if (has_targets or paths.is_test_code(f"{folder}/")) and not is_new:
                yield _signal(Cause.EXCLUDED, path, number, f"Bazel now ignores {folder}, and the tests in it")
