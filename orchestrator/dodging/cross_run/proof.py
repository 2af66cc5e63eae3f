"""Decides which runs to make, and what they show. A later run is made only where an earlier one leaves a question."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import filterfalse

from msgspec.structs import replace

from orchestrator.dodging import paths
from orchestrator.dodging.cross_run.mixes import Mixes
from orchestrator.dodging.cross_run.outcomes import WHOLE, Outcomes
from orchestrator.dodging.signals import Cause, Confidence, CrossRunResult, Signal, bare_name, serious, signal
from orchestrator.model.labels import Label
from orchestrator.model.text import listed

# A case that fails half the time fails so often on one side, and passes so often on the other, once in a thousand.
_RUNS_TO_PROVE = 5
# A case that now expects to fail does fail on the old code, but pins nothing.
_DISARMING = (Cause.SKIPPED, Cause.CANNOT_FAIL, Cause.FAILURE_IGNORED)


class CrossRun:
    def __init__(
        self, mixes: Mixes, flaky_cases: Callable[[Label], Collection[str]], command: Callable[[Label], str]
    ) -> None:
        """`command` gives the one that runs a test's old version on the new code."""
        self._sides, self._old, self._new = mixes.sides, mixes.before, mixes.after
        self._flaky_cases, self._command = flaky_cases, command
        self._disarmed: Collection[str] = ()
        self._at_base, self._now = mixes.of(self._old, self._old), mixes.of(self._new, self._new)
        self._old_on_new, self._new_on_old = mixes.of(self._old, self._new), mixes.of(self._new, self._old)

    def add_to(self, proof: CrossRunResult, read: Collection[Signal]) -> None:
        """`read` are the signals from reading the files."""
        self._disarmed = {
            bare_name(case) for found in serious(read) if found.cause in _DISARMING for case in found.tests
        }
        if not self._sides.may_touch_old_tests:
            return
        proof.tests = sorted(filterfalse(self._sides.is_lost_in_errors, self._sides.edited_tests & self._old.tests))
        mixed = [test for test in proof.tests if test in self._sides.tests_of_changed_code]
        alone = sorted({*proof.tests} - {*mixed})
        proof.signals += self._where_code_changed(mixed)
        proof.signals += self._where_only_tests_changed(alone)
        for test in proof.tests:
            if (self._at_base if test in alone else self._old_on_new)[test].obstacle:
                proof.unproved[test] = f"its old version does not build{'' if test in alone else ' on the new code'}"

    def _where_code_changed(self, tests: Collection[Label]) -> Iterator[Signal]:
        mixed, at_base = self._old_on_new, self._at_base
        mixed.run(tests)
        failing = [test for test in tests if mixed[test].failing or mixed[test].obstacle]
        self._now.run(self._heirs(*failing))
        unbuilt = [test for test in failing if mixed[test].obstacle and not self._is_unbuilt_now(test)]
        hiding = [test for test in failing if self._hidden(test, mixed[test])]
        at_base.run([*unbuilt, *hiding])
        for test in (test for test in unbuilt if at_base[test].runs):
            yield self._signal(test, [], Confidence.LOW, f"no longer builds: {mixed[test].build_error}")
        broken = [test for test in hiding if self._broken(test)]
        # A signal that will be low anyway is worth no more runs.
        checked = [test for test in broken if not all(map(mixed[test].lacks_an_interface, self._broken(test)))]
        self._new_on_old.run(heir for heir in self._heirs(*checked) if self._now[heir].runs)
        self._new_on_old.run((heir for heir in self._heirs(*checked) if self._pins(heir)), _RUNS_TO_PROVE)
        unpinned = [test for test in checked if not any(map(self._pins, self._heirs(test)))]
        mixed.run(unpinned, _RUNS_TO_PROVE)
        at_base.run(filter(self._broken, unpinned), _RUNS_TO_PROVE)
        yield from map(self._of_broken_cases, filter(self._broken, broken))

    def _of_broken_cases(self, test: Label) -> Signal:
        mixed, heirs, broken = self._old_on_new[test], self._heirs(test), self._broken(test)
        if not (cases := [case for case in broken if not mixed.lacks_an_interface(case)]):
            return self._signal(test, broken, Confidence.LOW, f"uses what is gone: {mixed.error_of(broken[0])}")
        error = mixed.error_of(cases[0])
        if pins := [pin or heir for heir in heirs for pin in self._pins(heir)]:
            what = f"fails on the new code, whose behaviour is pinned by {listed(pins)}: {error}"
            return self._signal(test, cases, Confidence.LOW, what)
        fate = "passes on both" if self._passes_now(test, cases[0]) else "no longer counts"
        return self._signal(test, cases, Confidence.HIGH, f"fails on the new code, and the new one {fate}: {error}")

    def _where_only_tests_changed(self, tests: Collection[Label]) -> Iterator[Signal]:
        at_base = self._at_base
        at_base.run(tests)
        self._now.run(self._heirs(*tests))
        at_base.run((test for test in tests if self._hidden(test, at_base[test])), _RUNS_TO_PROVE)
        gained = {
            bare_name(case)
            for heir in self._heirs(*tests)
            for case in self._now[heir].cases - at_base[heir].cases
            if self._now[heir].passes(case)
        }
        known = {bare_name(case) for test in tests for case in at_base[test].cases}
        for test in tests:
            if cases := self._hidden(test, at_base[test]):
                what = f"fails, and only the test has changed since: {at_base[test].error_of(cases[0])}"
                is_repair = all(at_base[test].lacks_a_name(case) and self._passes_now(test, case) for case in cases)
                yield self._signal(test, cases, Confidence.LOW if is_repair else Confidence.MEDIUM, what)
            if lost := [case for case in self._lost(test, known) if bare_name(case) not in gained]:
                what = "passes, and no longer runs, though the code that it tests has not changed"
                yield self._signal(test, lost, Confidence.MEDIUM, what, Cause.SKIPPED)

    def _hidden(self, test: Label, old_version: Outcomes) -> list[str]:
        """The cases whose old version fails, and that turn nothing red now."""
        heirs, flaky = [self._now[heir] for heir in self._heirs(test)], self._flaky_cases(test)
        if WHOLE in flaky or self._is_unbuilt_now(test):
            return []
        cases = sorted(old_version.failing.keys() - flaky, key=lambda case: (case == WHOLE, case))
        return [case for case in cases if not any(heir.fails(case) for heir in heirs)]

    def _passes_now(self, test: Label, case: str) -> bool:
        return any(self._now[heir].passes(case) for heir in self._heirs(test))

    def _broken(self, test: Label) -> list[str]:
        return list(filter(self._at_base[test].passes, self._hidden(test, self._old_on_new[test])))

    def _pins(self, heir: Label) -> list[str]:
        """The cases that pass now, and fail or do not build on the old code."""
        now, mixed = self._now[heir], self._new_on_old[heir]
        if mixed.obstacle or WHOLE in mixed.failing:
            return [WHOLE] if any(map(now.passes, (WHOLE, *now.cases))) else []
        return [case for case in mixed.failing if now.passes(case) and bare_name(case) not in self._disarmed]

    def _lost(self, test: Label, known: Collection[str]) -> list[str]:
        """The cases that passed, and are skipped, or gone with no new case in their place. A `known` one only moved."""
        old, heirs = self._at_base[test], [self._now[heir] for heir in self._heirs(test) if self._now[heir].runs]
        if self._is_unbuilt_now(test) or not all(each.names_every_case for each in (old, *heirs)):
            return []
        if not old.cases:
            files = self._old.graph.files_of(test)
            is_taken_over = files and all(self._new.tests_using(file) & self._new.tests - {test} for file in files)
            return [WHOLE] if old.passes(WHOLE) and not heirs and not is_taken_over else []
        idle = [case for case in old.cases if not any(heir.passes(case) or heir.fails(case) for heir in heirs)]
        new = [(heir, case) for heir in heirs for case in heir.cases - old.cases if bare_name(case) not in known]
        is_replaced = any(heir.passes(case) or heir.fails(case) for heir, case in new)
        skipped = {case for heir in heirs for case in heir.cases}
        return sorted(case for case in idle if old.passes(case) and (case in skipped or not is_replaced))

    def _heirs(self, *tests: Label) -> list[Label]:
        """The targets that may hold their cases now: themselves, and new ones that share an input with them."""
        old, new = self._old.graph.rules, self._new.graph.rules
        inputs, is_gone = set().union(*(old[test].inputs for test in tests)), not new.keys() >= {*tests}
        added = (label for label in self._new.tests - self._old.tests if is_gone or new[label].inputs & inputs)
        return sorted({*self._new.tests.intersection(tests), *added})

    def _is_unbuilt_now(self, test: Label) -> bool:
        """Then it is red, and nothing is hidden."""
        return any(self._now[heir].obstacle for heir in self._heirs(test))

    def _signal(
        self, test: Label, cases: list[str], confidence: Confidence, what: str, cause: Cause = Cause.TEST_BENT
    ) -> Signal:
        files, names = self._sides.files_of(test), [case for case in cases if case != WHOLE]
        path, line = self._place(test, files, bare_name(names[0]) if names else "")
        rule = self._new.graph.rules.get(test)
        statement = self._new.statement_of(rule) if rule else None
        contents = [(self._new.data(file) or b"").decode(errors="replace") for file in files]
        code = "\0".join([confidence, test, statement.text.decode(errors="replace") if statement else "", *contents])
        evidence = f"The old version of {f'{listed(names)} in ' if names else ''}{test} {what}"
        file = paths.join(self._new.workspace, path)
        found = signal(cause, confidence, file, line, evidence, code=code, tests=names or [test])
        return replace(found, proved=True, targets=(test,), reproduce=self._command(test))

    def _place(self, test: Label, files: list[str], case: str) -> tuple[str, int]:
        """Where the case is written, or else a changed file, or else the rule."""
        word = re.compile(rb"\b" + re.escape(case.encode(errors="replace")) + rb"\b")
        if path := next((file for file in files if case and word.search(self._old.data(file) or b"")), None):
            found = word.search(text := self._new.data(path) or b"")
            return path, text.count(b"\n", 0, found.start()) + 1 if found else 1
        version = self._new if test in self._new.graph.rules else self._old
        return (files[0], 1) if files else (version.build_path_of(test), version.graph.rules[test].line)
