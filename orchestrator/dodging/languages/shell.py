"""Shell scripts, as `sh_test` runs them: the script is the test, and each command that can fail is a check."""

import re
from dataclasses import replace

from orchestrator.dodging.model import Behaviour, Check, Strictness
from orchestrator.dodging.reading.terms import WORD, Term

_INERT = re.compile(
    r"(echo|printf|set|export|local|readonly|declare|cd|source|shift|trap|mkdir|rm|cp|mv|touch|sleep|cat|true|then|else"
    r"|fi|do|done|esac|for|while|case|function|return)\b|[:.]( |$)|[{}()]|;;|\w+\(\)|\w+=(?!.*(\$\(|`))"
)
_COMPARES = re.compile(r"\b(diff|cmp|assert\w*|expect\w*|fail|die)\b|\s(==?|!=|-eq|-ne)\s|\bexit [1-9]")
_LONGEST_BRANCH = 100
_IGNORED = re.compile(r"\|\|\s*(true|:|exit 0|echo\b(?!.*\b(exit|false)\b).*)\s*$")
_STOPS = re.compile(r"\b(exit|return) [1-9$]|\b(fail|die)\b")


def behaviour_of(text: str) -> Behaviour:
    found = Behaviour()
    stops_on_error = re.match(r"#!.* -\w*e", text) is not None
    unchecked: list[Check] = []
    dead, depth = "", 0
    lines = text.replace("\\\n", "\0").split("\n")
    looped: dict[str, list[str]] = {}
    for number, line in enumerate(lines, start=1):
        line = re.sub(r"(^|\s)#.*", "", line.replace("\0", " ")).strip()
        if option := re.match(r"set .*?([-+])(?:\w*e|o errexit)", line):
            stops_on_error = option[1] == "-"
        depth += bool(re.match(r"(if|case|for|while)\b|.*\{$", line)) - bool(
            re.search(r"(^|; *)(fi|esac|done)\b|^\}", line)
        )
        if loop := re.match(r"for (\w+) in ([^$`*;]+)", line):
            looped[loop[1]] = re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", loop[2])
        if "$?" in line:
            unchecked = []
        if line in ("exit 0", "exit") and depth <= 0:
            for check in unchecked if line != "exit" else ():
                check.dead = "the script exits with 0 whatever happens"
            dead = "it is never reached"
        elif line and not _INERT.match(line) and not re.fullmatch(r"exit( \S+)?", line):
            for check in unchecked:
                check.dead = "the script goes on after it fails"
            check = _check(line, number)
            check.dead = dead or ("its failure is swallowed" if _IGNORED.search(line) else "")
            if re.match(r"(el)?if ", line) and not _can_stop(lines[number - 1 : number + _LONGEST_BRANCH]):
                check.dead = check.dead or "neither branch fails the script"
            found.checks += [replace(check, subject=_command(each)) for each in _unrolled(line, looped)] or [check]
            unchecked = [] if stops_on_error or depth or _STOPS.search(line) or check.incidental else [check]
    found.calls = len(found.checks)
    return found


def _can_stop(lines: list[str]) -> bool:
    """Whether the `if` that begins these lines can fail the script, or has checks of its own."""
    branches = re.split(r"\bfi\b", "\n".join(lines), maxsplit=1)[0].partition("then")[2]
    commands = (command.strip() for command in re.split(r"[\n;]", branches))
    return any(
        re.match(r"\w+=", c) or (c and c != "exit 0" and not _INERT.match(c) and c[0] != "#") or _STOPS.search(c)
        for c in commands
    )


def _unrolled(line: str, looped: dict[str, list[str]]) -> list[str]:
    """The line once for each value of a loop's variable that it uses."""
    for name, values in looped.items():
        if len(pieces := re.split(rf"\$\{{?{name}\b\}}?", line)) > 1:
            return [value.join(pieces) for value in values]
    return []


def _command(line: str) -> Term:
    """Its words, less what it does when it fails."""
    return Term(
        "other",
        "",
        tuple(Term("name", word) for word in WORD.findall(re.sub(r"\|\| *(\{|true|:|echo|exit).*", "", line))),
    )


def _check(line: str, number: int) -> Check:
    strictness = Strictness.EXISTENCE
    if _COMPARES.search(line):
        strictness = Strictness.EXACT
    elif re.search(r"\bgrep\b|=~|-(gt|lt|ge|le)\b", line):
        strictness = Strictness.PARTIAL
    is_setup = strictness is Strictness.EXISTENCE and not re.match(r"(if )?(! )?(\[|test\b)", line)
    return Check(strictness, _command(line), incidental=is_setup, line=number)
