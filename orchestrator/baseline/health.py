"""`HEALTH_STATUS.md`: the latest check at a glance."""

import re
from contextlib import suppress
from pathlib import Path

from orchestrator.model.errors import UsageError
from orchestrator.model.verdicts import Verdict
from orchestrator.report.baseline_markdown import listing, problems
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.markdown import bullets, document
from orchestrator.system.files import read_utf8, write_atomically

_SIZE_LIMIT = 1 << 20
_LAST_CLEAN = re.compile(rb"^- Last verified clean: ([\d:T+Z-]+)\s*$", re.MULTILINE)


def write_health(path: Path, section: BaselineSection, is_whole: bool) -> None:
    """The state is verified clean only by a check of the whole baseline that finds no regression."""
    verdict, listed = section.judgement.verdict, section.listed()
    is_clean = is_whole and verdict is Verdict.PASS and (section.accepted or not section.regressions)
    facts = [
        f"Status: **{verdict.replace('_', ' ').upper()}**, {section.summary}",
        f"Checked: {section.timestamp}",
        f"Last verified clean: {section.timestamp if is_clean else _last_clean(path)}",
        f"New tests: {len(section.new):,}",
    ]
    regressions = [*listed["Regression"], *listed["Muted regression"]]
    lists = listing("## Regressions", regressions), listing("## Flaky tests", listed["Flaky"])
    write_atomically(path, [document(["# Test health", bullets(facts, len(facts)), *problems(section), *lists])])


def _last_clean(path: Path) -> str:
    with suppress(UsageError):
        if found := _LAST_CLEAN.search(read_utf8(path, _SIZE_LIMIT)):
            return found[1].decode()
    return "never"
