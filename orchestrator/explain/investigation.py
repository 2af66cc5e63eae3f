"""Compares conditions in rounds, drops those that change nothing, and stops once a cause is shown."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from orchestrator.explain import seeds
from orchestrator.explain.lab import Lab, OutOfTime
from orchestrator.explain.order import Isolation
from orchestrator.model.cases import stored_name
from orchestrator.model.flakes import Condition, FlakeCause, Load
from orchestrator.stats.fixes import runs_to_see

USUAL, PLAIN = Condition(), Condition(is_plain=True)
# The risk of naming a cause for a flake of pure chance is shared among the comparisons, and then among the rounds.
_RISK, _COMPARISONS = 0.05, 6
_SUGGESTIVE = 0.05
# A condition that looks promising gets two rounds in three to itself.
_A_LEAD, _ROUNDS_ON_A_LEAD = 0.15, 3
# With this many failures and no sign of a difference, a condition is not what makes it fail.
_FAILURES_TO_DROP, _NO_SIGN = 12, 0.2
_FIRST_RUNS, _FIRST_SECONDS, _LONGEST_SECONDS = 6, 1.0, 16.0
_MOST_RUNS = 600
_RUNS_OF_A_BREAKAGE = 40
_REPLAYS = 4
_RARE = 0.25
_TIMEOUTS, _NEAR_THE_LIMIT = 2, 0.5
_RISK_OF_MISSING_A_POLLUTER, _DISCOUNT = 0.01, 0.6
_RUNS_TO_CONFIRM = (8, 8, 16, 32)


@dataclass
class Conclusion:
    cause: FlakeCause | None = None
    worst: Condition | None = None
    control: Condition | None = None
    polluters: Sequence[str] = ()
    ruled_out: list[FlakeCause] = field(default_factory=list)
    untried: dict[FlakeCause, str] = field(default_factory=dict)
    """Why not."""
    is_cut_short: bool = False


class Investigation:
    def __init__(
        self, lab: Lab, loads: Collection[Load], may_tell_pytest: bool, logged_seeds: Sequence[Mapping[str, int]] = ()
    ) -> None:
        """`logged_seeds` are those of earlier failures."""
        self._lab, self._may_tell_pytest = lab, may_tell_pytest
        self._arms = [USUAL, *(Condition(load) for load in loads)]
        self._hints = [Condition(seeds=tuple(sorted(each.items()))) for each in logged_seeds]
        self._replayed: set[Condition] = set()
        self._isolations: dict[str, Isolation | None] = {}
        self._found = Conclusion()

    def conclude(self, after_first_run: Callable[[], None] = lambda: None) -> Conclusion:
        found, lab = self._found, self._lab
        try:
            lab.run(PLAIN, 1)
            after_first_run()
            self._investigate()
        except OutOfTime:
            found.is_cut_short = True
        failing = [condition for condition in lab.seen if lab.tally(condition).failures]
        if failing and not found.cause:
            is_broken = not any(lab.tally(each).passes for each in lab.seen) and lab.tally(USUAL).runs >= _FIRST_RUNS
            found.cause = FlakeCause.BROKEN if is_broken else FlakeCause.UNKNOWN
            # One failure in one run is no high rate.
            most = max(failing, key=lambda each: lab.tally(each).failures / (lab.tally(each).runs + _FIRST_RUNS))
            found.worst = USUAL if is_broken else most
        return found

    def _investigate(self) -> None:
        lab = self._lab
        for number in count(1):
            lab.run(USUAL, self._size(USUAL, number))
            if self._is_seed():
                return
            if (isolation := self._isolation()) and self._is_neighbour(isolation):
                return
            leads = [arm for arm in self._arms[1:] if self._sign_of(arm) <= _A_LEAD]
            for arm in (leads if leads and number % _ROUNDS_ON_A_LEAD != 1 else self._arms[1:])[:: (-1) ** number]:
                lab.run(arm, self._size(arm, number))
            if self._is_shown(_RISK / _COMPARISONS / (number * (number + 1))):
                return
            self._drop_arms()
            if self._is_exhausted():
                return

    def _size(self, arm: Condition, number: int) -> int:
        """Each arm gets the same time, which doubles from round to round. All are compared with the usual runs."""
        lab, shares = self._lab, 2 if arm == USUAL else 1
        each = lab.seconds_per_run(arm)
        wanted = max(_FIRST_RUNS, min(_FIRST_SECONDS * 2 ** (number - 1), _LONGEST_SECONDS) / each) * shares
        return max(1, int(min(wanted, lab.seconds_left / each / (3 * len(self._arms)))))

    def _is_shown(self, threshold: float) -> bool:
        lab, isolation = self._lab, self._isolations.get(self._lab.case)
        if isolation and (alone := isolation.only(USUAL, ())) in self._arms:
            for worse, better in ((USUAL, alone), (alone, USUAL)):
                if lab.p_value(worse, better) <= threshold and self._is_order(isolation, worse is USUAL, USUAL):
                    return True
        loads = [arm for arm in self._arms if arm.load in (Load.ONE_CORE, Load.BUSY)]
        load, copies = min(loads, key=lambda arm: lab.p_value(arm, USUAL), default=USUAL), Condition(Load.COPIES)
        if lab.p_value(load, USUAL) <= threshold:
            return self._name(FlakeCause.LOAD, load, USUAL)
        may_be_load = lab.p_value(load, USUAL) <= _SUGGESTIVE
        # Copies are a load too.
        if lab.p_value(copies, USUAL) <= threshold and (not loads or lab.p_value(copies, load) <= _SUGGESTIVE):
            return self._name(FlakeCause.CONCURRENCY, copies, USUAL)
        return not may_be_load and self._is_timeout() and self._name(FlakeCause.TIMEOUT, USUAL, None)

    def _is_timeout(self) -> bool:
        runs = list(self._lab.runs_under(USUAL, PLAIN))
        failures = [run for run in runs if run.fails_in(self._lab.case)]
        if len(failures) < _TIMEOUTS or not all(run.timed_out for run in failures):
            return False
        slowest = max((run.duration_ms for run in runs if not run.failure), default=0)
        return slowest >= _NEAR_THE_LIMIT * min(run.duration_ms for run in failures)

    def _is_seed(self) -> bool:
        """Replays one more failure. Seeds may decide the order of the cases, and then that is the cause."""
        lab, replays = self._lab, {True: list(self._hints), False: list[Condition]()}
        for arm in (USUAL, PLAIN, *(arm for arm in self._arms if arm.load)):
            for run in lab.runs_under(arm):
                if replay := seeds.replay_of(run, arm):
                    replays[run.fails_in(lab.case)].append(replay)
        bad = next((each for each in replays[True] if each not in self._replayed), None)
        if not bad or not replays[False] or len(self._replayed) >= _REPLAYS:
            return False
        self._replayed.add(bad)
        if not seeds.decide_it(lab, bad, good := replays[False][0]):
            return False
        lab.settle_on(lab.case)
        self._name(FlakeCause.SEED, bad, good)
        self._name(FlakeCause.SEED, bad := seeds.fewest(lab, bad, good), good)
        if isolation := self._isolation():
            if lab.always(isolation.only(bad, ()), 2, fails=False):
                self._is_order(isolation, True, bad)
            elif lab.always(isolation.only(good, ()), 2, fails=True):
                self._is_order(isolation, False, good)
        return True

    def _is_order(self, isolation: Isolation, fails: bool, whole: Condition) -> bool:
        """Under `whole`, the other cases make this one fail, or else pass."""
        lab, before = self._lab, (self._found.cause, self._found.worst, self._found.control)
        alone, is_seeded = isolation.only(whole, ()), whole != USUAL
        lab.settle_on(isolation.case)

        def name(together: Condition) -> None:
            self._name(FlakeCause.ORDER, *((together, alone) if fails else (alone, together)))
            self._found.polluters = sorted(isolation.ran_under(together) - {isolation.case}) if together.cases else ()

        tally, suspects = lab.tally(whole), self._suspects(isolation, whole, fails)
        name(whole)
        if lab.tally(alone).failures if fails else lab.tally(alone).passes:
            return True  # that would make any set of others look guilty
        # It was lucky runs that drew attention to the order, so their rate is too high.
        rate = 1 if is_seeded else (tally.failures if fails else tally.passes) / tally.runs * _DISCOUNT
        most_runs = runs_to_see(rate, _RISK_OF_MISSING_A_POLLUTER)
        isolation.narrow_down(whole, suspects, fails, most_runs, name)
        if not self._found.polluters:
            return True
        # Other cases may only have drawn numbers from a generator that they share. Then no other seed shows the same.
        if is_seeded and not self._holds_for_any_seed(isolation, fails):
            self._found.cause, self._found.worst, self._found.control = before
            self._found.polluters = ()
        elif is_seeded and not fails:  # alone it fails whatever the seed
            self._name(FlakeCause.ORDER, isolation.only(USUAL, ()), isolation.only(USUAL, self._found.polluters))
        elif self._found.worst:
            lab.run(self._found.worst, _RUNS_TO_CONFIRM[0])
        return True

    def _is_neighbour(self, isolation: Isolation) -> bool:
        """A rare pollution is often one that the next case cleans up. Between just those two cases it is common."""
        lab, alone = self._lab, isolation.only(USUAL, ())
        nearest = (earlier[-1] for earlier in self._earlier_cases(isolation, USUAL, fails=True) if earlier)
        pairs = (isolation.only(USUAL, [name]) for name in nearest)
        pair = next((each for each in pairs if each not in lab.seen), None)
        is_rare = lab.tally(USUAL).rate < _RARE and not lab.tally(alone).failures
        if not (pair and is_rare and lab.run(pair, _FIRST_RUNS).failures and self._differ(pair, alone)):
            return False
        lab.settle_on(isolation.case)
        self._found.polluters = sorted(isolation.ran_under(pair) - {isolation.case})
        return self._name(FlakeCause.ORDER, pair, alone)

    def _suspects(self, isolation: Isolation, whole: Condition, fails: bool) -> list[str]:
        """The cases that ran before it, in the run that leaves the fewest."""
        return min(self._earlier_cases(isolation, whole, fails), key=len, default=[]) or isolation.others

    def _earlier_cases(self, isolation: Isolation, whole: Condition, fails: bool) -> list[list[str]]:
        telling = (run for run in self._lab.runs_under(whole) if run.fails_in(isolation.case) is fails)
        orders = ([stored_name(case.name) for case in run.cases] for run in telling)
        return [order[: order.index(isolation.case)] for order in orders if isolation.case in order]

    def _holds_for_any_seed(self, isolation: Isolation, fails: bool) -> bool:
        together, alone = isolation.only(USUAL, self._found.polluters), isolation.only(USUAL, ())
        return self._differ(together, alone) if fails else self._differ(alone, together)

    def _differ(self, worse: Condition, better: Condition) -> bool:
        for runs in _RUNS_TO_CONFIRM:
            for condition in (worse, better):
                self._lab.run(condition, runs)
            if self._lab.p_value(worse, better) <= _RISK / _COMPARISONS / len(_RUNS_TO_CONFIRM):
                return True
            is_mixed = self._lab.tally(better).failures and self._lab.tally(worse).passes
            if is_mixed and self._lab.p_value(worse, better) > _NO_SIGN:
                break
        return False

    def _isolation(self) -> Isolation | None:
        if (case := self._lab.case) and case not in self._isolations:
            found = Isolation.find(self._lab, case, self._may_tell_pytest)
            self._arms = [arm for arm in self._arms if not arm.cases]
            self._isolations[case] = None if isinstance(found, str) else found
            if isinstance(found, str):
                self._found.untried[FlakeCause.ORDER] = found
            else:
                self._arms.append(found.only(USUAL, ()))
        return self._isolations.get(case)

    def _sign_of(self, arm: Condition) -> float:
        """The p-value of its difference from the usual runs. Alone, a case may fail more or less."""
        return min(self._lab.p_value(arm, USUAL), self._lab.p_value(USUAL, arm) if arm.cases else 1)

    def _drop_arms(self) -> None:
        lab = self._lab
        for arm in self._arms[1:]:
            ours, usual = lab.tally(arm), lab.tally(USUAL)
            telling = min(ours.failures + usual.failures, ours.passes + usual.passes)
            if (
                telling >= _FAILURES_TO_DROP
                and ours.runs * usual.rate >= _FAILURES_TO_DROP / 4
                and self._sign_of(arm) > _NO_SIGN
            ):
                self._arms.remove(arm)
        kinds = {
            FlakeCause.ORDER: [arm for arm in lab.seen if len(arm.cases) == 1 and not arm.seeds],
            FlakeCause.LOAD: [arm for arm in lab.seen if arm.load in (Load.ONE_CORE, Load.BUSY)],
            FlakeCause.CONCURRENCY: [arm for arm in lab.seen if arm.load is Load.COPIES],
        }
        self._found.ruled_out = [cause for cause, arms in kinds.items() if arms and not {*arms} & {*self._arms}]
        self._found.ruled_out += [FlakeCause.SEED] * any(lab.tally(replay).passes for replay in self._replayed)

    def _is_exhausted(self) -> bool:
        lab = self._lab
        total = [lab.tally(condition) for condition in lab.seen]
        is_broken = not any(each.passes for each in total) and sum(each.runs for each in total) >= _RUNS_OF_A_BREAKAGE
        usual = lab.tally(USUAL)
        is_all_tried = self._arms == [USUAL] and usual.failures >= _FAILURES_TO_DROP / 4 and usual.passes > 0
        return is_broken or is_all_tried or usual.runs >= _MOST_RUNS

    def _name(self, cause: FlakeCause, worst: Condition, control: Condition | None) -> bool:
        self._found.cause, self._found.worst, self._found.control = cause, worst, control
        return True
