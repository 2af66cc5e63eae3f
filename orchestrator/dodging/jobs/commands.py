"""The commands that run tests, in any file that holds shell code."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from orchestrator.dodging import paths
from orchestrator.dodging.data import table
from orchestrator.dodging.jobs import workflows
from orchestrator.dodging.jobs.shell import ARGUMENTS, IGNORED, Call, Excuse, Shell
from orchestrator.dodging.jobs.workflows import Script
from orchestrator.dodging.jobs.yaml_tree import at
from orchestrator.dodging.signals import Cause
from orchestrator.dodging.sources import Sources

_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:readonly |local |export )?(\w+)(?:=| *[:?]= *| = |: )(\([^()]*\)|.*)")
_EXPANSION = re.compile(r'"?\$[{(]?(\w+)(?:\[[@*]\])?[})]?"?')
_JENKINS_STEP = re.compile(r"""\bsh\b[^'"\n]*(?:label: *'[^']*'[^'"\n]*)?('{3}|"{3}|'|")((?s:.*?))(?<!\\)\1.*""")
_OF_MAKE = re.compile(r"(?<!\$)\$(?:[<^+%|]|\((?!shell\b)[^()]*\))")  # `$<`, `$(A:.c=.o)`, `$(if a,b,c)`
_MAX_NESTING = 5
_MAX_WORDS = 300
# Each is compared with every other. A file with more is named, and the rest of them are not judged.
_MAX_COMMANDS = 200


class Command(NamedTuple):
    path: str
    line: int
    runner: str
    text: str
    whole: str
    """With what comes before the runner's name, such as variables for it."""
    excuse: Excuse | None
    retries: tuple[int, str] | None

    @property
    def patterns(self) -> set[str]:
        named = set(re.findall(r"(?<=\s)(?://|\./)[\w./:*-]*", self.text))
        return named or ({"//..."} if re.match(r"testset gate(?! \"?\$|.*--from)", self.text) else set())

    def covers(self, pattern: str) -> bool:
        trees = (wide.removesuffix("...") for wide in self.patterns if wide.endswith("..."))
        return not self.excuse and (pattern in self.patterns or pattern.startswith(tuple(trees)))


_READ: WeakKeyDictionary[Sources, dict[str, list[Command] | None]] = WeakKeyDictionary()


def script_text(sources: Sources, path: str) -> str:
    """The file without comments, and with each continued line joined to its first."""
    text = re.sub(r"(?m)(^[ \t]*(#(?!!)|//(?= ))|[ \t]# ).*", "", sources.text(path))
    return re.sub(r"(?m)^(?:.*\\\n)+.*", lambda it: it[0].replace("\\\n", " ") + "\n" * it[0].count("\n"), text)


def commands_in(sources: Sources, path: str) -> list[Command] | None:
    """None if the file cannot be read. `sources.unparsed` then says why."""
    known = _READ.setdefault(sources, {})
    if path not in known:
        known[path] = _read(sources, path)
    return known[path]


def _read(sources: Sources, path: str) -> list[Command] | None:
    commands, text = [], script_text(sources, path)
    assigned = Counter(name for name, _ in _ASSIGNMENT.findall(text)) + Counter(re.findall(r"\b(\w+)\+=", text))
    values = {
        name: " ".join(re.sub(r"[()\"']", "", value).split())
        for name, value in _ASSIGNMENT.findall(text)
        if assigned[name] == 1
    }
    shell = Shell(partial(_recognise, sources, path, values))
    try:
        for script in _scripts(path, sources.text(path), text) if re.search(table("commands")["signs"], text) else ():
            for call, own_excuse in shell.judge(script.text, script.flags).items():
                line, spelled = script.line + call.row, _filled(call.text, values, r"(^|\s)(//|\./)")
                excuse = script.excuse or (None if script.hands_over else own_excuse)
                commands.append(Command(path, line, call.runner, spelled, call.whole, excuse, script.retries))
            if len(commands) > _MAX_COMMANDS:
                sources.unparsed[path] = f"only its first {_MAX_COMMANDS} test commands were judged"
                break
    except (ValueError, RecursionError) as error:
        sources.unparsed[path] = str(error) if isinstance(error, ValueError) else "nested too deeply"
        return None
    commands = commands[:_MAX_COMMANDS]
    return [each._replace(excuse=None) if _is_judged_by_testset(each, commands) else each for each in commands]


def drops_status(sources: Sources, path: str) -> bool:
    """Whether a script that runs its arguments as a command can exit with 0 when that fails."""
    shell = Shell(lambda words: Call("", "") if ARGUMENTS.intersection(words) and words[0] != "echo" else None)
    try:
        return any(any(shell.judge(it.text, it.flags).values()) for it in _scripts(path, sources.text(path), ""))
    except (ValueError, RecursionError):
        return False  # `commands_in` names the file


def _scripts(path: str, raw: str, text: str) -> Iterator[Script]:
    def line(start: int) -> int:
        return text.count("\n", 0, start) + 1

    name = path.rpartition("/")[2]
    if name.endswith((".yml", ".yaml")):
        yield from workflows.scripts_in(path, raw)
    elif name == "package.json":
        for key, code in (found if isinstance(found := at(msgspec.json.decode(raw), "scripts"), dict) else {}).items():
            yield Script(str(code), line(text.find(f'"{key}"', text.find('"scripts"'))), "")
    elif name == "Jenkinsfile":
        for step in _JENKINS_STEP.finditer(text):
            statement = text[text.rfind("\n", 0, step.start()) + 1 : step.end()]
            is_dropped = re.match(r"(?s)\s*sh\b.*returnStatus: *true", statement)
            is_caught = re.search(r"catchError\(.*buildResult: *.SUCCESS.*\{[^{}]*$", text[: step.start()])
            yield Script(step[2], line(step.start(2)), "-e", IGNORED if is_dropped or is_caught else None)
    elif name in ("Makefile", "justfile", "tox.ini"):  # each line has a shell of its own, and `-` forgives it
        flags = " ".join(re.findall(r"(?m)^(?:\.?SHELL|set shell).*", text)).replace('"', " ").replace(",", " ")
        forgives_all = re.search(r"(?m)^(\.IGNORE:|MAKEFLAGS.* (-i|--ignore-errors)\b)", text)
        for recipe in re.finditer(table("commands")["recipes"][name], text):
            code = re.sub(r"\$\((\w+)\)|\{\{? *(\w+)[^{}]*\}\}?(?<!\$\{)", _as_variable, recipe["code"])
            code = _without_make(code) if name == "Makefile" else code
            excuse = IGNORED if "-" in recipe["prefix"] or forgives_all else None
            yield Script(code.replace("$$", "$"), line(recipe.start("code")), flags, excuse)
    elif paths.is_script(path) or name.endswith((".bat", ".cmd", ".ps1")) or not re.search(r"\.|bazelrc", name):
        is_shell = raw.startswith("#!") or paths.is_script(path)
        yield Script(raw, 1, (raw.partition("\n")[0] if raw.startswith("#!") else "") if is_shell else "-e")


def _without_make(recipe: str) -> str:
    """With a variable for each thing that only Make can work out, innermost first. A test command is left as it is."""
    for _ in range(_MAX_NESTING):
        recipe = _OF_MAKE.sub(lambda use: use[0] if _runners().search(use[0]) else "${_}", recipe)
    return recipe


def _as_variable(use: re.Match[str]) -> str:
    is_the_shells = use.string[: use.start()].endswith("$")
    return use[0] if is_the_shells else f"${{{use[1] or use[2]}}}"


@cache
def _runners() -> re.Pattern[str]:
    each = "|".join(f"(?P<{name}>{runner['command']})" for name, runner in table("commands")["runner"].items())
    return re.compile(rf"(?:^|(?<=[\s/\"'(`;&|=@\[-]))(?:{each})(?![\w.=/@:-])")


def _recognise(sources: Sources, path: str, values: dict[str, str], words: list[str]) -> Call | None:
    """The test command in these words, after any that only start it, such as `timeout 60` or `uv run`."""
    known = table("commands")
    if _EXPANSION.fullmatch(words[0]) and "BAZEL" not in words[0]:
        words = [*_filled(words[0], values, r"\S").split(), *words[1:]]
    if words[words[0] == "sudo" and len(words) > 1] in known["run_nothing"]:
        return None
    for index, word in enumerate(words[:_MAX_WORDS]):
        if word in known["not_to_run"] or "--version" in words or words[:2] == ["command", "-v"]:
            break
        if " " in (word := word.replace('"', "").strip("'")):
            continue
        program = word.rpartition("/")[2] if not index or "bin/" in word or word.startswith("./") else word
        text = re.sub(known["testset"], "testset", " ".join([program, *words[index + 1 : _MAX_WORDS]]))
        if found := _runners().match(text):
            runner = known["runner"][found.lastgroup]
            return Call(runner.get("family", found.lastgroup), " ".join(text.split()), runner.get("failure", 1))
        if _runs_tests(sources, path, file := re.sub(r"^(\$[\w{}]+|\.)/", "", word), index == 1 and words[0] == "uses"):
            return Call(file, " ".join([file, *words[index + 1 :]]))
    return None


def _runs_tests(sources: Sources, caller: str, path: str, is_action: bool) -> bool:
    """Whether a script, or a local action or workflow, does."""
    if re.search(r"tests?\.sh$", path):
        return True
    if path == caller or not (is_action or paths.is_script(path)) or re.search(r"^/|\.\.|[^\w./-]", path):
        return False
    files = (
        [path] if path.endswith(("sh", "ml")) else [paths.join(path, name) for name in ("action.yml", "action.yaml")]
    )
    return any(_runners().search(script_text(sources, file)) for file in files)


def _filled(text: str, values: dict[str, str], wanted: str) -> str:
    """With those variables filled in whose value has the pattern."""
    return _EXPANSION.sub(lambda use: value if re.search(wanted, value := values.get(use[1], "")) else use[0], text)


def _is_judged_by_testset(command: Command, commands: list[Command]) -> bool:
    """Whether `testset ingest` or `gate --from` reads its event stream later, and gives the job its exit code."""
    if command.runner != "bazel" or not command.excuse or command.excuse[0] is not Cause.FAILURE_IGNORED:
        return False
    stream = re.search(r"--build_event_\w+_file[= ](\S+)", command.text)
    if not stream and any("--build_event" in other.text for other in commands):
        return False  # where none names a stream, .bazelrc may
    file = re.escape(stream[1].strip("\"'").rpartition("/")[2]) if stream else ""
    reads_it = re.compile(rf'testset (ingest|gate.* --from)(.*({file}|\*)|[ =]"?\$)')
    return any(reads_it.match(other.text) and not other.excuse and other.line >= command.line for other in commands)
