"""A `py_test` runs its main file as a program. One that only defines tests exits with 0, whatever they would find."""

import re
from collections.abc import Iterable, Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import children
from orchestrator.dodging.reading.outline import Outline
from orchestrator.dodging.rules.targets import Target, targets_in
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Sources

_STARTS_TESTS = re.compile(r"(?i)main|run(?!files)|test(?!dir|data|ing)|suite|^(exec\w*|globals|locals|vars)$")
_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")
# A project's own `py_test` may well bring a runner.
_OWN_RULE = re.compile(r"""load\(\s*["'](?!@(?:aspect_)?rules_py)[^)]*\bpy_test\b""")


def in_change(change: Change) -> Iterator[Signal]:
    idle = (path for path in change.files if path.endswith(".py") and _starts_nothing(change.after, path))
    builds = {build for path in idle for folder in paths.folders_above(path) for build in paths.build_files_in(folder)}
    builds |= set(filter(paths.is_starlark, change.files))
    if now := _unstarted(change.after, sorted(builds)):
        before = _unstarted(change.before, sorted(builds))
        yield from (_signal(change.after, main, target) for main, target in now.items() if main not in before)


def as_it_stands(sources: Sources, build: str) -> Iterator[Signal]:
    return (_signal(sources, main, target) for main, target in _unstarted(sources, [build]).items())


def _unstarted(sources: Sources, builds: Iterable[str]) -> dict[str, Target]:
    """By their main files."""
    plain = (path for path in builds if "py_test" in sources.text(path) and not _OWN_RULE.search(sources.text(path)))
    targets = (target for path in plain if not paths.is_exempt(path) for target in targets_in(sources, path))
    mains = ((_main_of(target), target) for target in targets if target.kind == "py_test")
    return {main: target for main, target in mains if main and _starts_nothing(sources, main)}


def _main_of(target: Target) -> str | None:
    if target.attributes.keys() & {"main_module", "pytest_main"}:
        return None
    names = target.strings("main") if "main" in target.attributes else [f"{name}.py" for name in target.strings("name")]
    return next((file for file in target.files for name in names if f"/{file}".endswith(f"/{name.lstrip(':')}")), None)


def _starts_nothing(sources: Sources, path: str) -> bool:
    if "def test" not in sources.text(path) or not (outline := sources.outline(path)) or outline.root.has_error:
        return False
    try:
        steps = outline.lower.each(node for node in children(outline.root) if node.type not in _DEFINITIONS)
        return bool(outline.tests) and not any(_starts_tests(outline, step, set()) for step in steps)
    except RecursionError:
        return False


def _starts_tests(outline: Outline, code: terms.Term, followed: set[str], is_main: bool = False) -> bool:
    """Under `if __name__ == "__main__"`, any function that we cannot see into may be a runner."""
    if code.kind == "lambda":
        return False
    if code.kind == "if" and (holds := terms.truth(code.parts[0])) is not None:
        return _starts_tests(outline, code.parts[1 if holds else 2], followed, is_main)
    if code.kind == "call" and (name := code.parts[0].text) not in followed:
        if code.parts[0].kind == "name" and (own := outline.find(name, "")) and own.parameters is not None:
            return any(_starts_tests(outline, part, followed | {name}, is_main) for part in (own.body, *code.parts[1:]))
        if _STARTS_TESTS.search(name) or (is_main and name not in ("print", "exit")):
            return True
    is_main = is_main or (code.kind == "if" and "__name__" in terms.words(code.parts[0]))
    return any(_starts_tests(outline, part, followed, is_main) for part in code.parts)


def _signal(sources: Sources, main: str, target: Target) -> Signal:
    evidence = f"{target.label} cannot fail: {main} defines tests, but never starts a runner such as unittest.main()"
    text = sources.text(main)
    return signal(Cause.CANNOT_FAIL, Confidence.HIGH, main, text.count("\n"), evidence, code=text, tests=[target.label])
