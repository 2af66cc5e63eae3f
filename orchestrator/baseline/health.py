"""`HEALTH_STATUS.md`: the latest check at a glance."""

import re
from contextlib import suppress
from pathlib import Path

from orchestrator.baseline import markdown
from orchestrator.baseline.findings import Findings
from orchestrator.model.errors import UsageError
from orchestrator.model.verdicts import Verdict
from orchestrator.system.files import read_utf8, write_atomically

_SIZE_LIMIT = 1 << 20
_LAST_CLEAN = re.compile(rb"^- Last verified clean: ([\d:T+Z-]+)\s*$", re.MULTILINE)


def write_health(path: Path, findings: Findings, is_whole: bool) -> None:
    """The state is verified clean only by a check of the whole baseline that finds no regression."""
    found = findings.comparison
    is_clean = is_whole and findings.verdict is Verdict.PASS and (findings.accepted or not found.regressions)
    listed = findings.listed()
    lines = [
        "# Test health\n",
        f"- Status: **{findings.verdict.replace('_', ' ').upper()}**, {findings.summary}",
        f"- Checked: {findings.timestamp}",
        f"- Last verified clean: {findings.timestamp if is_clean else _last_clean(path)}",
        f"- New tests: {len(found.new):,}",
        *markdown.problems(findings),
        *markdown.listing("Regressions", listed["Regression"], level="##"),
        *markdown.listing("Flaky tests", listed["Flaky"], level="##"),
    ]
    write_atomically(path, ["\n".join([*lines, ""]).encode()])


def _last_clean(path: Path) -> str:
    with suppress(UsageError):
        if found := _LAST_CLEAN.search(read_utf8(path, _SIZE_LIMIT)):
            return found[1].decode()
    return "never"
