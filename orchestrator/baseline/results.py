"""The state of the tests and the build at one time, from whatever source."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from orchestrator.baseline.scope import Scopes, united
from orchestrator.model.build import Build, now
from orchestrator.model.cases import FAILED, SKIPPED, Case, CaseReport
from orchestrator.model.labels import is_label, package_of
from orchestrator.model.results import ERROR_LINES_KEPT

_LOADING_ERROR = re.compile(r"package contains errors|error loading package|no such package|contains an error")
_NAMES_ROOT_PACKAGE = re.compile(r"''|//:|contains errors(?:: :|:? ?$)")


@dataclass
class Results:
    cases: list[Case] = field(default_factory=list)
    build: Build | None = None
    """None where the source does not speak of the build."""
    timestamp: str = field(default_factory=now)
    crashes: dict[str, str] = field(default_factory=dict)
    """Files that ended early or did not build, and why. The empty name means any file that is not a target."""
    unbuilt: set[str] = field(default_factory=set)
    incomplete: set[str] = field(default_factory=set)
    """Targets whose failing cases may not be all that is wrong."""
    never_flaky: set[str] = field(default_factory=set)
    """Targets with a failure that no retry excuses."""
    cached: set[str] = field(default_factory=set)
    """Targets that did not run: a cache answered."""
    build_errors: list[str] = field(default_factory=list)
    """Those that belong to no test."""
    lost: dict[str, str] = field(default_factory=dict)
    """Targets whose result was lost, and why."""
    inconclusive: list[str] = field(default_factory=list)
    """Why the results as a whole may be incomplete."""
    notes: list[str] = field(default_factory=list)
    reruns: dict[str, list[CaseReport]] = field(default_factory=dict)
    """Further fresh runs of failing targets that came with these results, such as Bazel's own retries."""
    movable: set[str] = field(default_factory=set)
    """Files that the source named by a path that depends on the checkout."""
    covers: Callable[[str], bool] = lambda file: True
    """Whether a file was to be run at all."""
    has_tests: bool = True
    """False where the source speaks only of the build."""
    scopes: Scopes = None
    is_from_bazel: bool = False
    """Then a target or a case that is not here has been removed."""

    @property
    def why_incomplete(self) -> list[str]:
        return [*self.inconclusive, *(f"{target}: {why}" for target, why in self.lost.items())]

    @property
    def ran_nothing(self) -> bool:
        return self.has_tests and all(case.status is SKIPPED for case in self.cases)

    @property
    def is_of_every_test(self) -> bool:
        """In a baseline of only some, a later failure of another would leave no verdict."""
        return united(self.scopes) is None

    @property
    def is_green(self) -> bool:
        if self.why_incomplete or self.crashes or self.ran_nothing or (self.build and not self.build.succeeded):
            return False
        return not any(case.status is FAILED for case in self.cases)

    def cases_of(self, file: str) -> Sequence[Case]:
        return self._by_file.get(file, ())

    def as_retries_of(self, file: str) -> list[CaseReport]:
        """These results, and the reruns that came with them, as further runs of one file."""
        crash = self.crashes.get(file, "") or ("" if is_label(file) else self.crashes.get("", ""))
        cases = () if file in self.cached else self.cases_of(file)
        own = CaseReport(cases, crash, is_whole=False, doubt=self.lost.get(file, ""))
        return [own, *(replace(rerun, is_whole=False) for rerun in self.reruns.get(file, ()))]

    @cached_property
    def _by_file(self) -> dict[str, list[Case]]:
        by_file: defaultdict[str, list[Case]] = defaultdict(list)
        for case in self.cases:
            by_file[case.file].append(case)
        return by_file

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
        incomplete={file for part in parts for file in part.incomplete},
        never_flaky={file for part in parts for file in part.never_flaky},
        cached={file for part in parts for file in part.cached},
        build_errors=[error for part in parts for error in part.build_errors],
        lost={file: why for part in parts for file, why in part.lost.items()},
        inconclusive=[reason for part in parts for reason in part.inconclusive],
        notes=[note for part in parts for note in part.notes],
        reruns=_joined_reruns(parts),
        movable={file for part in parts for file in part.movable},
        has_tests=any(part.has_tests for part in parts),
        covers=lambda file: any(part.covers(file) for part in parts if part.has_tests),
        scopes=united(*(part.scopes for part in parts if part.has_tests)),
        is_from_bazel=all(part.is_from_bazel for part in parts if part.has_tests),
    )


def _joined_reruns(parts: Sequence[Results]) -> dict[str, list[CaseReport]]:
    """A target's rerun counts only if each part in which it failed has one: a pass on macOS says nothing of Linux."""
    found = {}
    for file in {file for part in parts for file in part.reruns}:
        failing = [part for part in parts if any(case.status is FAILED for case in part.cases_of(file))]
        found[file] = [
            CaseReport([case for each in nth for case in each.cases], max(each.crash for each in nth))
            for nth in zip(*(part.reruns.get(file, ()) for part in failing), strict=False)
        ]
    return found


def _worst_build(found: Iterable[Build | None]) -> Build | None:
    if not (builds := [build for build in found if build]):
        return None
    return Build(
        succeeded=all(build.succeeded for build in builds),
        duration_ms=sum(build.duration_ms for build in builds),
        warnings=sum(build.warnings for build in builds),
        errors=sum(build.errors for build in builds),
        summary="\n".join(filter(None, (build.summary for build in builds))),
        broken=tuple(sorted({target for build in builds for target in build.broken})),
    )
