"""The report as Markdown, for a pull-request comment or a job summary."""

import re
from collections.abc import Iterable, Iterator

from orchestrator.model.labels import Label
from orchestrator.model.text import counted, inert, printable
from orchestrator.model.verdicts import TestVerdict
from orchestrator.report.console import headline, summary
from orchestrator.report.failure_groups import FailureGroup, failure_groups
from orchestrator.report.model import Report, next_command

# GitHub refuses a comment of over 65,536 characters. Each part has its own share, in bytes, so none crowds out another.
_PROBLEMS_SIZE, _FAILURES_SIZE, _SECTIONS_SIZE, _STATES_SIZE, _NOTES_SIZE = 10_000, 35_000, 10_000, 4_000, 3_000
_INLINE_LENGTH, _BLOCK_SIZE = 400, 3_000
_LOGS_SHOWN, _TESTS_IN_A_GROUP, _CASES_SHOWN = 5, 10, 10
# Anything else could be markup, a link or a mention, and goes in a code span.
_PLAIN = re.compile(r"(?!.*www\.)[A-Za-z](?:[A-Za-z0-9 ,;.()'%-]|: )*")


def render(report: Report) -> bytes:
    judgement = report.judgement
    facts = [
        f"{name} {_code(value)}" for name, value in (("Commit", report.commit), ("Variant", report.variant)) if value
    ]
    sections = (_fenced("\n".join(lines)) for section in report.sections if (lines := section.as_lines()))
    blocks = [
        f"## {headline(judgement)}: {summary(report)}",
        ". ".join(facts),
        *_within(_PROBLEMS_SIZE, _problems(report), "problem"),
        *_within(_FAILURES_SIZE, _failures(report), "failure"),
        *_within(_SECTIONS_SIZE, sections, "section"),
        *_within(_STATES_SIZE, _state_changes(report), "change of state", "changes of state"),
        *_within(_NOTES_SIZE, (f"**Note:** {_text(note)}" for note in judgement.notes), "note"),
    ]
    return ("\n\n".join(filter(None, blocks)) + "\n").encode()


def _within(size: int, blocks: Iterable[str], noun: str, plural: str = "") -> Iterator[str]:
    """Whole blocks, so that no fence is left open, and then a count of those that did not fit."""
    left_out = 0
    for block in blocks:
        cost = len(block.encode()) + 2
        if cost > size:
            left_out += 1
        else:
            size -= cost
            yield block
    if left_out:
        yield f"*{counted(left_out, f'more {noun}', plural and f'more {plural}')} did not fit; see the JSON report.*"


def _problems(report: Report) -> Iterator[str]:
    judgement = report.judgement
    kinds = {"Build failed": judgement.build_errors, "Blocked": judgement.blockers, "No verdict": judgement.troubles}
    for heading, messages in kinds.items():
        for message in messages:
            yield f"**{heading}**\n\n{_fenced(message)}"


def _failures(report: Report) -> Iterator[str]:
    for index, group in enumerate(failure_groups(report)):
        yield "\n\n".join(filter(None, _group(group, report.variant, in_detail=index < _LOGS_SHOWN)))


def _group(group: FailureGroup, variant: str, in_detail: bool) -> Iterator[str]:
    failure, (label, first) = group.failure, group.tests[0]
    if len(group.tests) > 1:
        yield f"### {len(group.tests):,} tests failed alike (signature {_code(failure.signature or '')})"
    lines = [_test_line(*item) for item in group.tests[:_TESTS_IN_A_GROUP]]
    if more := len(group.tests[_TESTS_IN_A_GROUP:]):
        lines.append(f"- and {more:,} more")
    yield "\n".join(lines)
    if cases := failure.cases:
        rest = f", and {len(cases) - _CASES_SHOWN} more" if len(cases) > _CASES_SHOWN else ""
        yield f"Failing cases: {', '.join(map(_code, cases[:_CASES_SHOWN]))}{rest}"
    if not in_detail:
        return
    if evidence := group.evidence or first.reason.partition("\n")[2]:
        yield f"<details><summary>Output</summary>\n\n{_fenced(evidence)}\n\n</details>"
    if command := next_command(label, first, variant):
        yield f"Next: {_code(command)}"


def _test_line(label: Label, test: TestVerdict) -> str:
    marks = [test.result.replace("_", " ")]
    marks += ["needs a person"] if test.escalated else ["blocking"] if test.blocking else []
    reason = _text(test.reason.partition("\n")[0])
    return f"- **{', '.join(marks)}** {_code(label)} ({test.record.state.replace('_', ' ')}): {reason}"


def _state_changes(report: Report) -> Iterator[str]:
    for label, test in report.judgement.tests.items():
        if test.record.state is not test.previous_state:
            yield f"{_code(label)} went from `{test.previous_state}` to `{test.record.state}`."


def _text(text: str) -> str:
    return text if len(text) <= _INLINE_LENGTH and _PLAIN.fullmatch(text) else _code(text)


def _code(text: str) -> str:
    text = " ".join(printable(text).split())
    text = inert(text if len(text) <= _INLINE_LENGTH else f"{text[:_INLINE_LENGTH]}...")
    ticks = "`" * (_longest_tick_run(text) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _fenced(text: str) -> str:
    data = printable(text).encode()
    if len(data) > _BLOCK_SIZE:
        data = data[: _BLOCK_SIZE // 2] + b"\n...\n" + data[-_BLOCK_SIZE // 2 :]
    text = inert(data.decode(errors="ignore"))
    fence = "`" * max(3, _longest_tick_run(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def _longest_tick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
