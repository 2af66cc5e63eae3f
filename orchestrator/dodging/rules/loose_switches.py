"""A runner's flag or setting that lets more through than before, such as a filter or a retry. No test has to change."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.jobs.commands import Command, commands_in, script_text
from orchestrator.dodging.rules import switches
from orchestrator.dodging.rules.switches import Switch
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.snapshots import files_in
from orchestrator.dodging.sources import Sources

_MAVEN_SETTING = re.compile(r"[tT]est|xclude|minimum|[rR]etr")
_SETTING = re.compile(r"""\s*(?!(- )?(run|script):)(- +["']?-|-[-/]|(export )?[\w"'-]+\s*[?+]?[:=]|["'][^:]*$|\])""")
# Retries count only where `Command.retries` says that they apply to tests.
_OF_OTHER_TOOLS = re.compile(r"\b(curl|wget|lint|eslint|rsync|tar)\b|^\s*(max_attempts|attempt_limit|retry|retries):")
_TAG_FILTERS = ("-m", "--test_tag_filters")


def in_change(change: Change, files: list[str], old: list[Command], new: list[Command]) -> Iterator[Signal]:
    code = "\n".join(script_text(change.after, path) for path in files)
    for path in files:
        for setting in switches.dropped(_relevant(change.before, path), code) if not change.deleted else ():
            cause, evidence = Cause.GATE_LOOSENED if "fail" in setting else Cause.EXCLUDED, f"`{setting}` is gone"
            yield signal(cause, Confidence.MEDIUM, path, 1, evidence, code=evidence)
        if change.before.data(path) is None and path.endswith(("Cargo.toml", "package.json", "pom.xml", ".gradle")):
            continue  # a new project has no tests to lose
        for switch in _loosened(change, path, files):
            if not _takes_nothing_away(change, path, switch, old, new):
                yield _signal(path, switch, Confidence.MEDIUM)


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    return (_signal(path, switch, Confidence.LOW) for switch in switches.loosened([], _switches_in(sources, path)))


def _signal(path: str, switch: Switch, confidence: Confidence) -> Signal:
    evidence = f"`{switch.text}` {switch.effect}"
    return signal(switch.cause, confidence, path, switch.line, evidence, code=evidence)


def _switches_in(sources: Sources, path: str) -> Sequence[Switch]:
    return switches.read(_relevant(sources, path))


def _relevant(sources: Sources, path: str) -> str:
    """The text, less the lines of a script that are not about tests: `curl --retry 3` is no dodge."""
    text = script_text(sources, path)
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
    lines = [
        line if "cov" in line or (_SETTING.match(line) and not _OF_OTHER_TOOLS.search(line)) else ""
        for line in text.split("\n")
    ]
    for command in commands_in(sources, path) or ():
        for number, words in filter(None, [(command.line, command.whole), command.retries]):
            lines[min(number, len(lines)) - 1] += f" {words}"
    return "\n".join(lines)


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
    elsewhere = (other for other in new if not other.excuse and (other.path, other.line) != (path, switch.line))
    return (
        (switch.name.startswith("-D") and not is_on_a_command)
        or (switch.name == "//" and any(switch.value[1:] in other.patterns for other in elsewhere))
        or (switch.name in _TAG_FILTERS and _is_new_tag(change, switch.value))
        or (switch.cause is Cause.EXCLUDED and _is_run_apart(switch, fresh))
        or (switch.name == "required-features" and bool(change.test_files))
        or _only_adds(change, path, line)
        or _is_opt_in(change, path, line)
    )


def _is_kept(old: Command, commands: list[Command]) -> bool:
    """Whether the old command is among these, less some flags at most."""
    was = set(old.text.split())
    heirs = (now for command in commands if (now := set(command.text.split())) <= was)
    return any(all(word.startswith("--") for word in was - now) for now in heirs)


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
