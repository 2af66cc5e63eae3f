"""Where a workspace keeps its baseline, and the reading and writing of those files."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from orchestrator import git
from orchestrator.baseline import format
from orchestrator.baseline.results import Results
from orchestrator.baseline.scope import united
from orchestrator.cases.common import SIZE_LIMIT
from orchestrator.model.build import Build, now
from orchestrator.model.cases import Case, UnreadableCases
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.settings import Verification
from orchestrator.system.files import as_utf8, read_utf8, write_atomically

_Content = TypeVar("_Content")


@dataclass(frozen=True)
class Baseline:
    tests: Results | None
    build: Build | None
    unreadable: dict[Path, str] = field(default_factory=dict)


class BaselineFiles:
    def __init__(self, root: Path, settings: Verification, variant: str = "") -> None:
        def place(name: str) -> Path:
            path = root / name
            return path.with_name(f"{path.stem}.{quote(variant, safe='')}{path.suffix}") if variant else path

        self.root = root
        self.tests, self.build = place(settings.baseline_tests), place(settings.baseline_build)
        self.current, self.health = place(".tests/current-tests.json"), place(".tests/HEALTH_STATUS.md")
        self.passes = place(".tests/current-tests-passes.json")
        paths = [path.resolve() for path in (self.tests, self.build, self.current, self.health)]
        if len(set(paths)) < len(paths):
            problem = "verification: baseline_tests and baseline_build must each name a file of their own"
            raise UsageError(problem, "Correct them in .test_set_config.")

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def load(self) -> Baseline:
        unreadable: dict[Path, str] = {}

        def read(path: Path, decode: Callable[[bytes], _Content]) -> _Content | None:
            try:
                content = read_utf8(path, SIZE_LIMIT) if os.path.lexists(path) else git.content_if_left_out(path)
                return None if content is None else decode(as_utf8(content))
            except UnreadableCases as error:
                unreadable[path] = str(error)
            except UsageError as error:
                unreadable[path] = error.problem.removeprefix(f"{path}: ")
            return None

        return Baseline(read(self.tests, format.decode_tests), read(self.build, format.decode_build), unreadable)

    def store(self, present: Results, old: Baseline, carried: list[Case]) -> list[str]:
        """Make the present the baseline, with the `carried` cases of the old one. Returns what to tell the user."""
        notes = []
        for path, why in old.unreadable.items():
            if path != self.tests or present.cases:
                aside = self.shown(_keep_aside(path))
                notes.append(f"{self.shown(path)} could not be read ({why}), and is kept as {aside}.")
        # The build last: until it is written, a check errs toward blocking.
        if present.cases:
            cases = sorted([*present.cases, *carried], key=lambda case: case.file) if carried else present.cases
            scopes = united(present.scopes, old.tests.scopes if old.tests else [])
            write_atomically(self.tests, format.encode_tests(Results(cases, scopes=scopes)))
        if present.build:
            write_atomically(self.build, [format.encode_build(replace(present.build, timestamp=now()))])
        elif self.build in old.unreadable:
            self.build.unlink()
        return notes

    def store_current(self, present: Results) -> None:
        write_atomically(self.current, format.encode_tests(replace(present, timestamp=now(), scopes=None)))


def _keep_aside(path: Path) -> Path:
    """A copy, so that if the new baseline cannot be written, the next check does not find none and capture one."""
    names = (f"{path.name}.corrupt-{time.strftime('%Y%m%d')}-{number}" for number in count(1))
    aside = next(other for other in map(path.with_name, names) if not other.exists())
    try:
        shutil.copyfile(path, aside)
    except OSError as error:
        problem = f"{path}: cannot be read or kept aside: {error.strerror}"
        raise InfrastructureError(problem, "Repair it or move it away, then run the command again.") from error
    return aside
