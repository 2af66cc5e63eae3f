"""A comparison with the baseline as Markdown, for a pull-request comment or a job summary."""

from collections.abc import Iterator, Sequence

from orchestrator.model.cases import Case
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.console import headline
from orchestrator.report.markdown import bullets, code, document, within

# GitHub refuses a comment of over 65,536 characters.
_SIZE_LIMIT = 60_000
_ITEMS_SHOWN, _TEXT_LENGTH = 50, 300
_HEADINGS = {
    "Regression": "Regressions",
    "Muted regression": "Muted regressions",
    "Flaky": "Flaky tests",
    "New failure": "New failures",
}


def render(section: BaselineSection) -> bytes:
    blocks = [
        f"## {headline(section.judgement)}: {section.summary}",
        *problems(section),
        *(f"**Note:** {code(note)}" for note in section.notes[:_ITEMS_SHOWN]),
        *(listing(f"### {_HEADINGS.get(name, name)}", items) for name, items in section.listed().items() if items),
    ]
    return document(within(_SIZE_LIMIT, blocks, "part"))


def problems(section: BaselineSection) -> Iterator[str]:
    if section.broken_build:
        yield f"**Build regression:** {code(section.broken_build)}"
    for reason in section.judgement.inconclusive[:_ITEMS_SHOWN]:
        yield f"**No verdict:** {code(reason)}"


def listing(heading: str, items: Sequence[tuple[Case, str]]) -> str:
    shown = [_list_item(*item) if index < _ITEMS_SHOWN else "" for index, item in enumerate(items)]
    return f"{heading} ({len(items):,})\n\n{bullets(shown, _ITEMS_SHOWN) or 'None.'}"


def _list_item(case: Case, remark: str) -> str:
    """A remark's first line is in our own words. The rest may quote the test."""
    ours, _, theirs = remark.partition("\n")
    item = code(case.name, _TEXT_LENGTH)
    if case.file not in ("", case.name):
        item += f" in {code(case.file, _TEXT_LENGTH)}"
    if ours:
        item += f": {ours}"
    return f"{item}. {code(theirs, _TEXT_LENGTH)}" if theirs else item
