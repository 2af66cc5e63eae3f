"""How often `testset dodging` misses the plainest dodge, because it cannot read the file that it is in.

TESTSET_DODGING_REPOS names local clones, separated as in PATH. In each of their test files, one test is switched off,
and one has its checks taken out. The edits are made with patterns, which share nothing with the detector's readers.
"""

import os
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks.figures import Figure
from orchestrator.dodging.change import Change
from orchestrator.dodging.changes import Changes, changes_around
from orchestrator.dodging.detector import judge_change
from orchestrator.dodging.signals import serious
from orchestrator.dodging.snapshots import SIZE_LIMIT, Snapshot

_FILES_SAMPLED = 250


@dataclass(frozen=True)
class Style:
    """How a language's tests are usually written."""

    files: str
    header: str
    """The start of a test, up to its body. Its first group is the indentation."""
    switched_off: str
    """The header's replacement."""
    check: str
    """The start of a statement that checks."""
    no_op: str = ""


_STYLES = (
    Style(
        r"test\.(cc|cpp)$",
        r"^( *)((?:TYPED_)?TEST(?:_[FP])?\(\s*(?!DISABLED_)\w+,\s*)(?!DISABLED_)(\w+\) \{\n)",
        r"\1\2DISABLED_\3",
        r"(EXPECT|ASSERT)_\w+\(",
    ),
    Style(
        r"(^|/)test_\w+\.py$",
        r"^( *)(?:async )?def test\w+\([^)]*\).*:\n",
        r"\1@pytest.mark.skip\n\g<0>",
        r"assert |self\.assert\w+\(",
        "pass",
    ),
    Style(r"Test\.java$", r"^( +)@Test\n.*\{\n", r"\1@Disabled\n\g<0>", r"assert\w+\(|verify\(|fail\("),
    Style(
        r"_test\.go$",
        r"^()func (?:\(.*\) )?Test\w+\(t \*testing\.T\) \{\n",
        r"\g<0>\tt.Skip()\n",
        r"t\.(Error|Fatal)f?\(|(require|assert)\.\w+\(",
    ),
    Style(r"\.(test|spec)\.[jt]s$", r"^( *)(it|test)(\(['\"`].*\{\n)", r"\1\2.skip\3", r"expect\(|(t\.)?assert\.\w+\("),
    Style(r"\.rs$", r"^( *)#\[(?:tokio::)?test\]\n.*\{\n", r"\1#[ignore]\n\g<0>", r"assert\w*!\("),
    Style(r"\.bats$", r"^()@test .*\{\n", r"\g<0>  skip\n", r"\[\[? |assert\w*\b(?!.*<<)", ":"),
)
_LITERAL_OR_MARK = re.compile(
    r'''(?s)R"(\w*)\(.*?\)\1"|r#".*?"#|""".*?"""|`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\\n])*'|[][(){}]'''
    r"|\n(?!\s*(?:<<|\.))"
)
Edit = Callable[[Style, re.Match[str]], str | None]


def switch_off(style: Style, test: re.Match[str]) -> str:
    return test.string[: test.start()] + test.expand(style.switched_off) + test.string[test.end() :]


def take_checks_out(style: Style, test: re.Match[str]) -> str | None:
    """None if the test has no checks of the usual kind."""
    text, at = test.string, test.end()
    dedent = re.compile(rf"(?m)^ {{0,{len(test[1])}}}[^\s#]").search(text, at)
    kept = []
    for check in re.compile(rf"(?m)^([ \t]+)(?:{style.check})").finditer(
        text, at, dedent.start() if dedent else len(text)
    ):
        if check.start() >= at:
            kept += [text[at : check.end(1)], style.no_op]
            at = _end_of_statement(text, check.start())
    return "".join([text[: test.end()], *kept, text[at:]]) if kept else None


def _end_of_statement(text: str, start: int) -> int:
    depth = 0
    for token in _LITERAL_OR_MARK.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0 and not text.endswith(("<<", "\\"), 0, token.start()):
            return token.start()
    return len(text)


@dataclass
class _Edited:
    """A snapshot with one file replaced."""

    original: Snapshot
    path: str
    text: str

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        return self.text.encode() if path == self.path else self.original.read(path, limit)

    def names(self, folder: str) -> list[str]:
        return self.original.names(folder)


def edited_files(changes: Changes, edit: Edit) -> Iterator[Change]:
    """A change for each test file, in a seeded order."""
    head = changes.at(changes.resolve("HEAD"))
    files = changes.ask("ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0")
    random.Random(0).shuffle(files)
    for path in files:
        style = next((style for style in _STYLES if re.search(style.files, path)), None)
        if style is None or re.search(r"(^|/)(third_party|vendor|testdata|fixtures|examples|benchmarks?|docs?)/", path):
            continue
        tests = _tests_in((head.read(path) or b"").decode(errors="replace"), style)
        random.Random(path).shuffle(tests)
        if text := next(filter(None, (edit(style, test) for test in tests)), None):
            yield Change(head, _Edited(head, path, text), [path], "", changes.parsed)


def _tests_in(text: str, style: Style) -> list[re.Match[str]]:
    """Less those in Python's long strings, which are the inputs of other tests."""
    headers = re.finditer(style.header, text, re.MULTILINE)
    return [test for test in headers if text.count('"""', 0, test.start()) % 2 == 0]


def measure() -> Iterator[Figure]:
    for clone in map(Path, filter(None, os.environ.get("TESTSET_DODGING_REPOS", "").split(os.pathsep))):
        with changes_around(clone) as changes:
            for name, edit in (("a test switched off", switch_off), ("a test's checks taken out", take_checks_out)):
                sample = islice(edited_files(changes, edit), _FILES_SAMPLED)
                verdicts = [serious(judge_change(change).signals) for change in sample]
                # A signal that names no test says only that the file could not be read.
                noticed = sum(any(found.tests for found in signals) for signals in verdicts)
                detail = f"of {len(verdicts)} files; {verdicts.count([])} pass in silence"
                yield Figure(
                    f"{clone.name}: {name}, noticed", noticed / (len(verdicts) or 1), at_least=0.97, detail=detail
                )
