"""The state of the tests and the build at one time, from whatever source."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import zip_longest

from orchestrator.model.cases import Case, CaseStatus
from orchestrator.model.labels import package_of
from orchestrator.model.results import ERROR_LINES_KEPT

PASSED, FAILED, SKIPPED = CaseStatus.PASSED, CaseStatus.FAILED, CaseStatus.SKIPPED

_LOADING_ERROR = re.compile(r"package contains errors|error loading package|no such package|contains an error")
_NAMES_ROOT_PACKAGE = re.compile(r"''|//:|contains errors(?:: :|:? ?$)")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def is_label(file: str) -> bool:
    return file.startswith(("//", "@")) and ":" in file


def is_target(case: Case) -> bool:
    """Whether the case stands for its whole target."""
    return case.name == case.file


def ends_the_run(case: Case) -> bool:
    """Whether it is a failure that may have kept the other cases of its file from running."""
    return case.status is FAILED and (is_target(case) or case.fatal)


@dataclass(frozen=True)
class Build:
    succeeded: bool
    duration_ms: int = 0
    warnings: int = 0
    errors: int = 0
    summary: str = ""
    timestamp: str = field(default_factory=now)


@dataclass
class Results:
    cases: list[Case] = field(default_factory=list)
    build: Build | None = None
    """None where the source does not speak of the build."""
    timestamp: str = field(default_factory=now)
    crashes: dict[str, str] = field(default_factory=dict)
    """Files that ended early or did not build, and why. The empty name means any file that is not a target."""
    unbuilt: set[str] = field(default_factory=set)
    cached: set[str] = field(default_factory=set)
    """Targets that did not run: a cache answered."""
    build_errors: list[str] = field(default_factory=list)
    """Those that belong to no test."""
    lost: dict[str, str] = field(default_factory=dict)
    """Targets whose result was lost, and why."""
    troubles: list[str] = field(default_factory=list)
    """Why the results as a whole may be incomplete."""
    notes: list[str] = field(default_factory=list)
    reruns: list["Results"] = field(default_factory=list)
    """Further fresh runs of failing targets that came with these results, such as Bazel's own retries."""
    movable: set[str] = field(default_factory=set)
    """Files that the source named by a path that depends on the checkout."""
    covers: Callable[[str], bool] = lambda file: True
    """Whether a file was to be run at all."""
    has_tests: bool = True
    """False where the source speaks only of the build."""
    is_joined: bool = False
    """Made of several reports, in which one case may come more than once."""

    @property
    def gaps(self) -> list[str]:
        return [*self.troubles, *(f"{target}: {why}" for target, why in self.lost.items())]

    @property
    def ran_nothing(self) -> bool:
        return self.has_tests and all(case.status is SKIPPED for case in self.cases)

    @property
    def is_green(self) -> bool:
        if self.gaps or self.crashes or self.ran_nothing or (self.build and not self.build.succeeded):
            return False
        return not any(case.status is FAILED for case in self.cases)

    def loading_error(self, target: str) -> str:
        """Bazel says nothing of the tests in a package that does not load."""
        package = re.escape(package_of(target).partition("//")[2])
        naming = re.compile(rf"(?:: |'|//){package}(?:$|['\s:])") if package else _NAMES_ROOT_PACKAGE
        for error in self.build_errors:
            lines = error.splitlines()
            about_loading = [line for line in lines if _LOADING_ERROR.search(line)]
            may_be_cut_short = len(lines) >= ERROR_LINES_KEPT
            if may_be_cut_short or any(map(naming.search, about_loading)):
                return error
        return ""


def joined(parts: Sequence[Results]) -> Results:
    if len(parts) == 1:
        return parts[0]
    return Results(
        cases=[case for part in parts for case in part.cases],
        build=_worst_build(part.build for part in parts),
        crashes={file: why for part in parts for file, why in part.crashes.items()},
        unbuilt={file for part in parts for file in part.unbuilt},
        cached={file for part in parts for file in part.cached},
        build_errors=[error for part in parts for error in part.build_errors],
        lost={file: why for part in parts for file, why in part.lost.items()},
        troubles=[trouble for part in parts for trouble in part.troubles],
        notes=[note for part in parts for note in part.notes],
        reruns=list(_joined_reruns(parts)),
        movable={file for part in parts for file in part.movable},
        has_tests=any(part.has_tests for part in parts),
        is_joined=sum(bool(part.cases) for part in parts) > 1,
    )


def _joined_reruns(parts: Sequence[Results]) -> Iterator[Results]:
    """A target's rerun counts only if each part in which it failed has one: a pass on macOS says nothing of Linux."""
    for nth in zip_longest(*(part.reruns for part in parts), fillvalue=Results()):
        not_rerun = set()
        for part, rerun in zip(parts, nth, strict=True):
            failing = {case.file for case in part.cases if case.status is FAILED}
            not_rerun |= failing - {case.file for case in rerun.cases}
        together = joined(nth)
        yield replace(together, cases=[case for case in together.cases if case.file not in not_rerun])


def _worst_build(found: Iterable[Build | None]) -> Build | None:
    if not (builds := [build for build in found if build]):
        return None
    return Build(
        succeeded=all(build.succeeded for build in builds),
        duration_ms=sum(build.duration_ms for build in builds),
        warnings=sum(build.warnings for build in builds),
        errors=sum(build.errors for build in builds),
        summary="\n".join(filter(None, (build.summary for build in builds))),
    )
