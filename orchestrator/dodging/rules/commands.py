"""The commands of scripts and CI files that run tests, and what keeps their failure from failing the build."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from orchestrator.dodging.signals import Cause
from orchestrator.dodging.sources import Sources

RUNS_TESTS = re.compile(
    r"(?<![\w/.])(?<![\w-]-)(?:\./)?(bazel(?:isk)?(?: --(?:[^\s\"]|\"[^\"]*\")+)* (?:test|coverage)"
    r"|testset (?:run|check|ingest|dodging)"
    r"|pytest|tox"
    r"|nox"
    r"|(?:go|cargo|npm|yarn|pnpm|deno|bun)(?: \+\S+| run)? (?:test|nextest)|make(?: -\S+)* (?:test|check)|ctest|jest"
    r"|mocha|vitest|ava|bats|jasmine|playwright test"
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
    r"(continue-on-error|allow_failure|soft_fail|continueOnError|allowFailure):\s*(true|(?<=:)$|\$\{\{(?!.*(?:nightly|dev|beta"
    r"|experimental|head|master|canary|next|tip|rc)).* == .*)|\bif:\s*(\$\{\{\s*)?false"
    r"|when: (manual|never)|\bif:\s*(\$\{\{\s*)?github\.event_name == '(schedule|workflow_dispatch|release)'[\s}]*$"
)
_JENKINS_IGNORES = re.compile(r"(^|\n)\s*sh\b.*returnStatus: *true.*$|catchError\(.*buildResult: *.SUCCESS")
# Bazel exits with 3 when tests fail.
_FORGIVES_FAILED_TESTS = re.compile(
    r"(?m)^\s*[\d |]*\b3\b[\d |]*\)\s*(exit 0|;;)|(-eq|==?) 3 .*(&&|then)\s*(echo.*\s*)?(exit |\w+=)0"
    r"|(-ne|!=) 0 .*(-ne|!=) 3\b"
)
_ANOTHER_COMMAND = re.compile(rf"(?:{RUNS_TESTS.pattern})[^;&|]*; *(?!fi\b|done\b|then\b|else\b|\\)\w")
_CALLS_SCRIPT = re.compile(r"(?<!\S)(?:\./)?((?:\.?\w[\w-]*/)*\w[\w-]*\.sh)(?!\S)")
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:readonly |local |export )?(\w+)(?:=| [:?]?= )(\([^()]*\)|.*)")
_EXPANSION = re.compile(r'"?\$[{(]?(\w+)(?:\[[@*]\])?[})]?"?')
_MATRIX_PATTERN = re.compile(r"(?<!\S)((?://|\./)[\w/]*)\$\{\{ *matrix\.(\w+) *\}\}(\S*)")
_FOLDED_BLOCK = re.compile(r">(?<=[:-] >)-?\n(?=( +))((?:\1.*\n)+)")
_LONGEST_LINE = 2000
_LINES_AHEAD = 200
# Each is judged with the script around it. A file with more is named, and the rest of them are not judged.
_MAX_COMMANDS = 200
_RETRY_WRAPPER = re.compile(r"(^|[\s:])(retry|until)\s|&& (break|exit 0)")


class Command(NamedTuple):
    path: str
    line: int
    runner: str
    text: str
    excuse: tuple[Cause, str] | None
    """What keeps its failure from failing the build."""

    @property
    def patterns(self) -> set[str]:
        return set(re.findall(r"(?<=\s)(?://|\./)[\w./:*-]*", self.text))


def script_text(sources: Sources, path: str) -> str:
    """The file without comments, and with each continued line joined to its first."""
    return _plain(sources.text(path))


@lru_cache(maxsize=64)
def _plain(text: str) -> str:
    text = re.sub(r"(?m)(^[ \t]*(#(?!!)|//(?= ))|[ \t]# ).*", "", text)
    text = _FOLDED_BLOCK.sub(lambda found: " ".join(found[2].split()) + "\n" * found[0].count("\n"), text)
    return re.sub(
        r"(?m)^(?:.*\\\n)+.*", lambda found: found[0].replace("\\\n", " ") + "\n" * found[0].count("\n"), text
    )


def commands_in(sources: Sources, path: str) -> list[Command]:
    def runs_tests(script: str) -> bool:
        return script != path and RUNS_TESTS.search(script_text(sources, script)) is not None

    commands = list(islice(_commands(path, script_text(sources, path), runs_tests), _MAX_COMMANDS + 1))
    if len(commands) > _MAX_COMMANDS:
        sources.unparsed[path] = f"only its first {_MAX_COMMANDS} test commands were judged"
    return commands[:_MAX_COMMANDS]


def _commands(path: str, text: str, runs_tests: Callable[[str], bool]) -> Iterator[Command]:
    if path.endswith((".py", ".xml", ".js", ".ts", "bazelrc", ".toml", ".txt", ".bzl", ".gradle", ".kts", ".cfg")):
        return
    lines = text.split("\n")
    for at, line in enumerate(lines):
        found = RUNS_TESTS.search(line) if len(line) < _LONGEST_LINE else None
        if not found and (script := _CALLS_SCRIPT.search(line[:_LONGEST_LINE])) and runs_tests(script[1]):
            found = script
        is_bare_script = found and path.endswith((".sh", "Makefile")) and line.strip() == found[0]
        if found and (
            is_bare_script
            or not _NOT_A_COMMAND.search(line[: found.end()])
            or (
                re.match(r"\s*-?\s*\w+ (\w|--?[\w ]|\|\||\./|\"?\$|\{posargs)", line[found.start() :])
                and not re.search(r"name:|echo|install", line[: found.start()])
            )
        ):
            command = " ".join(_with_patterns(line[found.start() :], text).split()).rstrip('",')
            yield Command(path, at + 1, found[1].split()[0].removesuffix("isk"), command, _excuse(path, lines, at))


def _with_patterns(command: str, script: str) -> str:
    """The command, with the variables filled in that hold lists of targets and are set once."""
    if "$" not in command:
        return command
    values = defaultdict(list)
    for name, value in _ASSIGNMENT.findall(script):
        values[name].append(re.sub(r"[()\"']", "", value))

    def filled(use: re.Match[str]) -> str:
        given = values[use[1]]
        is_known = len(given) == 1 and re.search(r"(^|\s)(//|\./)", given[0]) and f"{use[1]}+=" not in script
        return given[0] if is_known else use[0]

    def each_leg(use: re.Match[str]) -> str:
        listed = re.search(rf"(?m)^\s*{use[2]}: \[(.*)\]", script)
        return " ".join(use[1] + leg + use[3] for leg in re.findall(r"[\w./:-]+", listed[1])) if listed else use[0]

    return _EXPANSION.sub(filled, _MATRIX_PATTERN.sub(each_leg, command))


def _excuse(path: str, lines: list[str], at: int) -> tuple[Cause, str] | None:
    line, is_yaml = lines[at], path.endswith((".yml", ".yaml"))
    script = step_around(lines, at) if is_yaml else lines[: at + _LINES_AHEAD]
    where = script.index(line) if is_yaml else at
    earlier, later = "\n".join(script[:where]), "\n".join([line, *script[where + 1 :]])
    keeps_status = re.search(r"\$\?|PIPESTATUS", later)
    if _IGNORES_STATUS.search(line) or (
        path.endswith(("Makefile", "tox.ini")) and re.match(r"(commands =)?\s+@?- ?\w", line)
    ):
        return Cause.FAILURE_IGNORED, "has its exit code ignored"
    is_followed = path.endswith(("package.json", "Makefile")) and _ANOTHER_COMMAND.search(line) and not keeps_status
    if is_followed or _FORGIVES_FAILED_TESTS.search(later) or _drops_saved_status(line, later):
        return Cause.FAILURE_IGNORED, "has its exit code ignored"
    previous = earlier.rstrip().rpartition("\n")[2]
    if path.endswith("Jenkinsfile") and _JENKINS_IGNORES.search(f"{previous}\n{line}"):
        return Cause.FAILURE_IGNORED, "has its exit code ignored"
    if is_yaml and (flag := next(filter(None, map(_STEP_IGNORES.search, _with_templates(lines, at))), None)):
        return (Cause.FAILURE_IGNORED if flag[1] is not None else Cause.SKIPPED), f"is under `{flag[0]}`"
    options = re.findall(r"\bset ([-+])\w*e", earlier)
    is_lax_script = lines[0].startswith("#!") or path.endswith((".sh", ".bash"))
    goes_on = options[-1] == "+" if options else is_lax_script and not re.match(r"#!.* -\w*e", lines[0])
    is_last = not re.search(r"\n\s*(?!fi\b|done\b|esac\b|else\b)\w", later)
    if goes_on and not (keeps_status or is_last or re.search(r"\|\||&&|^\s*(if|exec) ", line)):
        return Cause.FAILURE_IGNORED, "no longer stops the script when it fails"
    if re.search(r"[^&]&$", line.rstrip()) and not re.search(r"\bwait +[-$\"]", later):
        return Cause.FAILURE_IGNORED, "runs in the background, where its exit code is lost"
    if not is_yaml and re.search(r"(?m)^exit 0", earlier):
        return Cause.SKIPPED, "is never reached"
    if (
        re.search(r"[^|]\| *(tee|cat|tail|grep)\b", line)
        and not keeps_status
        and not re.search(r"pipefail|shell: bash", "\n".join(lines))
    ):
        return Cause.FAILURE_IGNORED, "loses its exit code in a pipe"
    if _RETRY_WRAPPER.search(line) or (len(RUNS_TESTS.findall(line)) > 1 and "||" in line):
        return Cause.RETRIED, "is retried until it passes"
    return None


def _drops_saved_status(line: str, later: str) -> bool:
    saved = re.search(r"\|\| *(\w+)=\$\?", line)
    return saved is not None and not re.search(rf"(exit|return|\[|test|case|\(\().*\b{saved[1]}\b", later[len(line) :])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def step_around(lines: list[str], at: int) -> list[str]:
    """The lines of the YAML list item, or else the top-level entry, that holds a line."""
    start = next((n for n in range(at, -1, -1) if re.match(r"\s*- [\w-]+:|\S", lines[n])), 0)
    depth = len(lines[start]) - len(lines[start].lstrip())
    ends = (
        n for n in range(at + 1, len(lines)) if lines[n].strip() and len(lines[n]) - len(lines[n].lstrip()) <= depth
    )
    return lines[start : next(ends, len(lines))]


def _with_templates(lines: list[str], at: int) -> Iterator[str]:
    """The keys that apply to a line, with those of the entries that its job extends."""
    for setting in _settings_around(lines, at):
        yield setting
        if template := re.search(r"extends: \[?([\w.-]+)|<<: \*([\w-]+)", setting):
            opens = re.compile(rf"^{re.escape(template[1])}:" if template[1] else rf"&{template[2]}$")
            start = next((n for n, line in enumerate(lines) if opens.search(line)), None)
            yield from step_around(lines, start) if start is not None else ()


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
