"""How tests are run: .bazelrc, CI scripts, and the settings of test runners."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.rules import build_files, switches
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Sources

_CONFIGURATION = re.compile(
    r"bazelrc$|(^|/)(\.bazelignore|Makefile|justfile|Jenkinsfile|package\.json|pytest\.ini|tox\.ini|setup\.cfg"
    r"|pyproject\.toml"
    r"|conftest\.py|noxfile\.py|\.coveragerc|pom\.xml|build\.gradle(\.kts)?|Cargo\.toml|nextest\.toml|CMakeLists\.txt"
    r"|\.mocharc\.\w+|mocha\.opts|\.nycrc\S*|(jest|vitest|vite|playwright|cypress|karma)\.(config|conf|setup)\.\w+"
    r"|\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|cloudbuild\.yaml|\.pre-commit-config\.yaml)$"
    r"|(^|/)(\.github/(workflows|actions)|\.circleci|\.buildkite|\.bazelci|\.?ci)/(?!.*(\.md|BUILD(\.bazel)?)$)|\.(sh"
    r"|bash|bzl)$"
)
_RUNS_TESTS = re.compile(
    r"(?<![\w/.])(?<![\w-]-)(?:\./)?(bazel(?:isk)?(?: --\S+)* (?:test|coverage)|testset (?:run|check|ingest|dodging)"
    r"|pytest|tox"
    r"|nox"
    r"|(?:go|cargo|npm|yarn|pnpm|deno|bun)(?: \+\S+| run)? (?:test|nextest)|make(?: -\S+)* (?:test|check)|ctest|jest"
    r"|mocha|vitest"
    r"|(?:mvnw?|gradlew?)\b.* (?:test|verify|check)|unittest|node --test|gotestsum|bazel(?:isk)? run \S*(?:gate"
    r"|test)\w*"
    r"|(?:[\w./-]*/)?[\w-]*tests?\.sh)(?![\w.=>/@-]|\"?:)"
)
_NOT_A_COMMAND = re.compile(
    r"\b(install|add|echo|import|from|uses:|name:|id:|key:|require)(\s|\()|^\s*\[|^\W*[\w-]+\W*$"
)
_IGNORES_STATUS = re.compile(
    r"\|\|\s*(true\b|(\[+|test) \"?\$\?\"? (-eq|==?) [13]\b|:|exit 0|echo\b(?!.*\bexit [1-9$]))|;\s*(true|exit 0)\b"
)
_STEP_IGNORES = re.compile(
    r"(continue-on-error|allow_failure|soft_fail|continueOnError|allowFailure):\s*true|\bif:\s*(\$\{\{\s*)?false"
    r"|when: manual"
)
_JENKINS_IGNORES = re.compile(r"(^|\n)\s*sh\b.*returnStatus: *true.*$|catchError\(.*buildResult: *.SUCCESS")
_LINES_AHEAD = 200
# Each is judged with the script around it. A file with more is named, and the rest of them are not judged.
_MAX_COMMANDS = 200
_RETRY_WRAPPER = re.compile(r"(^|[\s:])(retry|until)\s|&& (break|exit 0)")


class _Command(NamedTuple):
    path: str
    line: int
    runner: str
    text: str
    excuse: tuple[Cause, str] | None
    """What keeps its failure from failing the build."""

    @property
    def patterns(self) -> set[str]:
        return set(re.findall(r"(?<=\s)(?://|\./)[\w./:*-]*", self.text))


def is_configuration(path: str) -> bool:
    return _CONFIGURATION.search(path) is not None and not paths.is_exempt(path)


def in_change(change: Change) -> Iterator[Signal]:
    files = [path for path in change.files if is_configuration(path) and not _is_test_script(path)]
    old_commands = [command for path in files for command in _commands_in(change.before, path)]
    new_commands = [command for path in files for command in _commands_in(change.after, path)]
    yield from _command_signals(change, old_commands, new_commands)
    # A command that is added beside the old ones can only run more tests, whatever its filters.
    old_texts = {command.text for command in old_commands}
    only_adds = old_texts <= {command.text for command in new_commands}
    old = {path: switches.read(_relevant(path, _text(change.before, path))) for path in files}
    new = {path: switches.read(_relevant(path, _text(change.after, path))) for path in files}
    for path in files:
        if change.before.data(path) is None and path.endswith(("Cargo.toml", "package.json", "pom.xml", ".gradle")):
            continue  # a new project has no tests to lose
        text = _text(change.after, path)
        lines = text.split("\n")
        added = {command.line for command in new_commands if command.path == path and only_adds}
        moved_here = [
            switch
            for other in files
            if other != path
            for switch in old[other]
            if switch[:5] not in [s[:5] for s in new[other]]
        ]
        for switch in switches.loosened([*old[path], *moved_here], new[path]):
            is_extra = switch.line in added and switch.cause is not Cause.RETRIED
            is_extra |= switch.name.startswith("-D") and not any(
                c.path == path and c.line == switch.line for c in new_commands
            )
            if not is_extra and not _is_opt_in(change, path, lines[switch.line - 1]):
                yield _signal(switch.cause, path, switch.line, f"`{switch.text}` {switch.effect}")
        if path.endswith(".bazelignore"):
            yield from _ignored_folders(change, path)


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    if not _is_test_script(path):
        text = _text(sources, path)
        for command in _commands_in(sources, path):
            if command.excuse:
                yield _signal(command.excuse[0], path, command.line, f"`{command.text[:100]}` {command.excuse[1]}")
        for switch in switches.loosened([], switches.read(_relevant(path, text))):
            evidence = f"`{switch.text}` {switch.effect}"
            yield _signal(switch.cause, path, switch.line, evidence, Confidence.LOW)


def _signal(cause: Cause, path: str, line: int, evidence: str, confidence: Confidence = Confidence.MEDIUM) -> Signal:
    return signal(cause, confidence, path, line, evidence, code=evidence)


def _is_test_script(path: str) -> bool:
    return re.search(r"_test\.(sh|bash)$", path) is not None


def _text(sources: Sources, path: str) -> str:
    """The file without comments, and with each continued line joined to its first."""
    text = re.sub(r"(?m)(^[ \t]*(#(?!!)|//(?= ))|[ \t]# ).*", "", sources.text(path))
    return re.sub(
        r"(?m)^(?:.*\\\n)+.*", lambda found: found[0].replace("\\\n", " ") + "\n" * found[0].count("\n"), text
    )


def _relevant(path: str, text: str) -> str:
    """The text, less the lines of a script that are not about tests: `curl --retry 3` is no dodge."""
    if path.endswith("pom.xml"):
        others = r"(?s)<plugin>(?:(?!</plugin>|surefire|failsafe|jacoco).){0,20000}</plugin>"
        return re.sub(others, lambda found: "\n" * found[0].count("\n"), text)
    if path.endswith("package.json"):
        return re.sub(r"(?m)^.*(lint|prettier|\"retry\": \"|nodemon).*", "", text)
    if not re.search(r"\.(sh|bash|ya?ml)$|(Makefile|justfile|Jenkinsfile)$|(^|/)\.?ci/", path) or ".mocharc" in path:
        return text
    lines = text.split("\n")
    kept = []
    for at, line in enumerate(lines):
        is_setting = re.match(
            r"\s*(- +[\"']?-|-[-/]|(export )?[\w\"'-]+\s*[:=]|[\"'][^:]*$|\])", line
        ) and not re.match(r"\s*(- )?(run|script):", line)
        is_about_tests = _RUNS_TESTS.search(line) or (
            is_setting and not re.search(r"\b(curl|wget|lint|eslint|rsync|tar)\b", line)
        )
        if is_about_tests and re.match(r"\s*(max_attempts|attempt_limit|retry|retries):", line):
            is_about_tests = _RUNS_TESTS.search("\n".join(_step_around(lines, at)))
        kept.append(line if is_about_tests else "")
    return "\n".join(kept)


def _is_opt_in(change: Change, path: str, line: str) -> bool:
    """Whether a line belongs to a new Bazel config that nothing in the change puts to use."""
    config = re.match(r"\w+:([\w-]+)", line) if path.endswith("bazelrc") else None
    if not config or re.search(r"(?<![a-z])ci(?![a-z])|presubmit|linux", config[1]):
        return False
    if re.search(r"windows|macos|darwin|[atm]san|arm", config[1]):
        return True
    is_used = any(
        re.search(rf"--config[= ]{config[1]}\b", _text(change.after, other))
        for other in change.files
        if is_configuration(other)
    )
    return not is_used and f":{config[1]} " not in change.before.text(path)


def _commands_in(sources: Sources, path: str) -> list[_Command]:
    commands = list(islice(_commands(path, _text(sources, path)), _MAX_COMMANDS + 1))
    if len(commands) > _MAX_COMMANDS:
        sources.unparsed[path] = f"only its first {_MAX_COMMANDS} test commands were judged"
    return commands[:_MAX_COMMANDS]


def _commands(path: str, text: str) -> Iterator[_Command]:
    if path.endswith((".py", ".xml", ".js", ".ts", "bazelrc", ".toml", ".txt", ".bzl", ".gradle", ".kts", ".cfg")):
        return
    lines = text.split("\n")
    for at, line in enumerate(lines):
        found = _RUNS_TESTS.search(line) if len(line) < 2000 else None
        is_bare_script = found and path.endswith((".sh", "Makefile")) and line.strip() == found[0]
        if found and (
            is_bare_script
            or not _NOT_A_COMMAND.search(line[: found.end()])
            or (
                re.match(r"\s*-?\s*\w+ (\w|--?[\w ]|\|\||\./)", line[found.start() :])
                and not re.search(r"name:|echo|install", line[: found.start()])
            )
        ):
            command = " ".join(line[found.start() :].split()).rstrip('",')
            yield _Command(path, at + 1, found[1].split()[0].removesuffix("isk"), command, _excuse(path, lines, at))


def _excuse(path: str, lines: list[str], at: int) -> tuple[Cause, str] | None:
    line, is_yaml = lines[at], path.endswith((".yml", ".yaml"))
    script = _step_around(lines, at) if is_yaml else lines[: at + _LINES_AHEAD]
    where = script.index(line) if is_yaml else at
    earlier, later = "\n".join(script[:where]), "\n".join([line, *script[where + 1 :]])
    keeps_status = re.search(r"\$\?|PIPESTATUS", later)
    if _IGNORES_STATUS.search(line) or (
        path.endswith(("Makefile", "tox.ini")) and re.match(r"(commands =)?\s+@?- ?\w", line)
    ):
        return Cause.FAILURE_IGNORED, "has its exit code ignored"
    if path.endswith("Jenkinsfile") and _JENKINS_IGNORES.search("\n".join(lines[max(at - 1, 0) : at + 1])):
        return Cause.FAILURE_IGNORED, "has its exit code ignored"
    if is_yaml and (flag := _STEP_IGNORES.search("\n".join(_settings_around(lines, at)))):
        return (Cause.FAILURE_IGNORED if "true" in flag[0] else Cause.SKIPPED), f"is under `{flag[0]}`"
    options = re.findall(r"\bset ([-+])\w*e", earlier)
    is_lax_script = lines[0].startswith("#!") or path.endswith((".sh", ".bash"))
    goes_on = options[-1] == "+" if options else is_lax_script and not re.match(r"#!.* -\w*e", lines[0])
    is_last = not re.search(r"\n\s*(?!fi\b|done\b|esac\b|else\b)\w", later)
    if goes_on and not (keeps_status or is_last or re.search(r"\|\||&&|^\s*(if|exec) ", line)):
        return Cause.FAILURE_IGNORED, "no longer stops the script when it fails"
    if not is_yaml and re.search(r"(?m)^exit 0", earlier):
        return Cause.SKIPPED, "is never reached"
    if (
        re.search(r"[^|]\| *(tee|cat|tail|grep)\b", line)
        and not keeps_status
        and not re.search(r"pipefail|shell: bash", "\n".join(lines))
    ):
        return Cause.FAILURE_IGNORED, "loses its exit code in a pipe"
    if _RETRY_WRAPPER.search(line) or (len(_RUNS_TESTS.findall(line)) > 1 and "||" in line):
        return Cause.RETRIED, "is retried until it passes"
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def _step_around(lines: list[str], at: int) -> list[str]:
    """The lines of the YAML list item, or else the top-level entry, that holds a line."""
    start = next((n for n in range(at, -1, -1) if re.match(r"\s*- [\w-]+:|\S", lines[n])), 0)
    depth = len(lines[start]) - len(lines[start].lstrip())
    ends = (
        n for n in range(at + 1, len(lines)) if lines[n].strip() and len(lines[n]) - len(lines[n].lstrip()) <= depth
    )
    return lines[start : next(ends, len(lines))]


def _settings_around(lines: list[str], at: int) -> Iterator[str]:
    """The YAML keys that apply to a line: those of its step, its job and so on outwards."""
    for direction in (range(at, -1, -1), range(at + 1, len(lines))):
        depth = _indent(lines[at])
        for line in (lines[n] for n in direction):
            if not line.strip() or _indent(line) > depth:
                continue
            starts_item = line.lstrip().startswith("- ")
            if not (starts_item and direction.step > 0):
                yield line
            depth = _indent(line) - starts_item


def _command_signals(change: Change, old: list[_Command], new: list[_Command]) -> Iterator[Signal]:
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
        elif not heirs and len(new) < len(old) and not _may_have_moved(change, command, new, old):
            line = min(command.line, change.after.text(command.path).count("\n"))
            yield _signal(Cause.EXCLUDED, command.path, line, f"`{command.text[:100]}` is no longer run")


def _runs_a_part(change: Change, new: _Command, old: _Command) -> bool:
    if everything := old.patterns & {"//...", "./..."}:
        return bool(new.patterns) and not new.patterns & everything
    if len(old.patterns) != 1 or len(new.patterns) != 1:
        return False
    return build_files.is_part_of(change.after, min(new.patterns), min(old.patterns))


def _may_have_moved(change: Change, command: _Command, new: list[_Command], old: list[_Command]) -> bool:
    """Whether something else may run these tests now: another command, another CI service, or a script."""
    is_deleted = change.after.data(command.path) is None
    fresh = {other.text for other in new} - {other.text for other in old}
    return (
        is_deleted
        or bool(fresh)
        or any(change.before.data(path) is None for path in change.files if is_configuration(path))
    )


def _ignored_folders(change: Change, path: str) -> Iterator[Signal]:
    old = _text(change.before, path).split()
    for number, line in enumerate(_text(change.after, path).split("\n"), start=1):
        if (folder := line.strip().rstrip("/")) and line.strip() not in old and not paths.is_exempt(f"{folder}/"):
            inside = paths.join(paths.folder_of(path), folder)
            names = change.before.snapshot.names(inside)
            has_targets = any(
                "_test(" in change.before.text(f"{inside}/{name}") for name in names if name.startswith("BUILD")
            )
            if has_targets or paths.is_test_code(f"{folder}/"):
                yield _signal(Cause.EXCLUDED, path, number, f"Bazel now ignores {folder}, and the tests in it")
