"""The report as one HTML file that asks the network for nothing.

Templates render the verdict and the summaries, so those can be read where scripts are blocked.
Scripts render whatever grows with the number of tests.
"""

import base64
import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.model.text import counted, printable
from orchestrator.model.verdicts import Result
from orchestrator.report import wording
from orchestrator.report.baseline_section import advice, certainty, retries_needed
from orchestrator.report.blame import Fault
from orchestrator.report.html import attention, packing
from orchestrator.report.html.by_case import restated_by_case
from orchestrator.report.html.graph import graph_of
from orchestrator.report.html.rows import COLUMNS, Rows
from orchestrator.report.html.sets import sets_data
from orchestrator.report.html.trend import trend_of
from orchestrator.report.insights import insights_of
from orchestrator.report.model import Report
from orchestrator.report.suite import Suite
from orchestrator.stats.sprt import Sprt

_PARTS = Path(__file__).with_name("html")
_STYLES = ("theme", "layout", "charts")
# They share one scope, and each may use those before it.
_SCRIPTS = ("memory", "dom", "data", "charts", "detail", "table", "panel", "sets", "address", "main")
# A sign and a tone for each word, so that colour never carries a meaning alone.
_BADGES: dict[str, tuple[str, str]] = {
    **dict.fromkeys((Result.FAILED, Result.BUILD_FAILED, "blocked", "fails"), ("✕", "bad")),
    **dict.fromkeys((Result.PASSED, "holds"), ("✓", "good")),
    **dict.fromkeys((Result.FLAKE, State.FLAKY), ("≈", "warn")),
    **dict.fromkeys((Result.INCONCLUSIVE, "unproven", "suspect"), ("?", "warn")),
    **dict.fromkeys((Result.QUARANTINED, "muted"), ("⊘", "warn")),
    **dict.fromkeys(("overdue", "escalated", "dodging"), ("!", "warn")),
    **dict.fromkeys((Result.SKIPPED, "not_run", "gone"), ("·", "plain")),
    Result.DEPENDENCIES_FAILED: ("↳", "warn"),
    State.STABLE: ("●", "good"),
    State.BURNING_IN: ("◐", "info"),
    State.NEW: ("○", "plain"),
    "maybe_fixed": ("↑", "info"),
}


def render(report: Report) -> bytes:
    return Page(report).render()


class Page:
    def __init__(self, report: Report) -> None:
        self._report = report = restated_by_case(report)
        self._rows = Rows(report)
        self._leads: dict[Label, attention.Lead] = {}
        self.suite = Suite(report)
        for test in insights_of(report):
            self._rows.add(test)
            self.suite.add(test)
            if test.verdict.failure:
                self._leads[test.label] = attention.Lead(test.onsets, test.triage.owners)

    def render(self) -> bytes:
        report, sets = self._report, sets_data(self._report)
        script, theme_script = _joined("scripts", _SCRIPTS, "js"), _joined("scripts", ("theme",), "js")
        commits, steps = self._rows.commits.packed()
        page = _templates().get_template("page.html")
        return page.render(
            report=report,
            suite=self.suite,
            headline=attention.headline(report),
            let_through=attention.let_through(report),
            attention=attention.items(report, self.suite.triage, self._leads),
            causes=list(Fault),
            unrecorded=self._rows.unrecorded,
            sets=sets,
            graph=graph_of(report),
            trend=trend_of(report.incidents, report.created.date()),
            style=Markup(_joined("styles", _STYLES, "css")),
            script=Markup(script),
            theme_script=Markup(theme_script),
            script_hashes=[
                base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in (theme_script, script)
            ],
            data=Markup(packing.script_json({**self._constants(), **sets, "rows": self._rows.rows})),
            commits=commits,
            blocks=zip(self._rows.blocks, steps, strict=True),
        ).encode()

    def _constants(self) -> dict[str, Any]:
        settings = self._report.settings
        sprt = Sprt.of(settings.hypotheses)
        return {
            "columns": COLUMNS,
            "badges": _BADGES,
            "results": list(Result),
            "states": list(State),
            "testsPerBlock": packing.TESTS_PER_BLOCK,
            "firstLevel": ord(packing.FIRST_LEVEL),
            "durationLevels": packing.DURATION_LEVELS,
            "passStep": sprt.pass_step,
            "failureStep": sprt.failure_step,
            "significance": settings.statistical_significance,
            "fromHistory": self._report.from_history,
        }


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PARTS / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.globals["badges"] = _BADGES
    templates.filters.update(
        advice=advice,
        certainty=certainty,
        retries_needed=retries_needed,
        moment=wording.moment,
        counted=counted,
        percent=wording.percent,
        duration=wording.duration,
        number="{:,}".format,
        words=lambda name: str(name).replace("_", " "),
        short_commit=wording.short_commit,
        test_link=lambda label: f"#test={quote(printable(label), safe='/:@')}",
    )
    return templates


def _joined(folder: str, names: tuple[str, ...], extension: str) -> str:
    return "\n".join((_PARTS / folder / f"{name}.{extension}").read_text(encoding="utf-8") for name in names)
