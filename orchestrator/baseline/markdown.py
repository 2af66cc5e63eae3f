"""The findings as Markdown, for a pull-request comment or a job summary."""

from collections.abc import Iterator, Sequence

from orchestrator.baseline.findings import Findings, Flag
from orchestrator.model.cases import Case
from orchestrator.model.text import inert

# GitHub refuses a comment of over 65,536 characters.
_SIZE_LIMIT = 60_000
_ITEMS_SHOWN, _TEXT_LENGTH = 50, 300
_HEADINGS = {"Regression": "Regressions", "Flaky": "Flaky tests", "New failure": "New failures"}


def render(findings: Findings) -> bytes:
    lines = [f"## {findings.verdict.replace('_', ' ').upper()}: {findings.summary}", *problems(findings)]
    lines += [line for note in findings.notes[:_ITEMS_SHOWN] for line in ("", f"**Note:** {code(note)}")]
    for heading, items in findings.listed().items():
        if items:
            lines += listing(_HEADINGS.get(heading, heading), items, level="###")
    text = "\n".join(lines)
    if len(text) > _SIZE_LIMIT:
        text = text[:_SIZE_LIMIT].rpartition("\n")[0] + "\n\n*The rest did not fit; see the JSON report.*"
    return f"{text}\n".encode()


def problems(findings: Findings) -> Iterator[str]:
    if Flag.BUILD_REGRESSION in findings.flags and findings.present.build:
        yield f"\n**Build regression:** {code(findings.present.build.summary or 'the build failed')}"
    for gap in findings.gaps[:_ITEMS_SHOWN]:
        yield f"\n**No verdict:** {code(gap)}"


def listing(heading: str, items: Sequence[tuple[Case, str]], level: str) -> Iterator[str]:
    yield f"\n{level} {heading} ({len(items):,})\n"
    for case, remark in items[:_ITEMS_SHOWN]:
        yield _list_item(case, remark)
    if len(items) > _ITEMS_SHOWN:
        yield f"- and {len(items) - _ITEMS_SHOWN:,} more"
    elif not items:
        yield "None."


def _list_item(case: Case, remark: str) -> str:
    """A remark's first line is in our own words. The rest may quote the test."""
    ours, _, theirs = remark.partition("\n")
    item = f"- {code(case.name)}"
    if case.file not in ("", case.name):
        item += f" in {code(case.file)}"
    if ours:
        item += f": {ours}"
    return f"{item}. {code(theirs)}" if theirs else item


def code(text: str) -> str:
    """Users' text, which must not become markup, a link or a mention."""
    text = inert(" ".join(text.replace("`", "'").split())[:_TEXT_LENGTH])
    return f"`{text or ' '}`"
