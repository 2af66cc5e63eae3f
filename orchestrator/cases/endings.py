"""How a run ended: by which signal, in which case, and whether before its last case."""

import re
import signal
from collections.abc import Sequence

from orchestrator.model.cases import FAILED, SKIPPED, Case
from orchestrator.model.results import Execution

_SHELL_SIGNAL_BASE = 128
_SIGNALS = {_SHELL_SIGNAL_BASE + each.value: each.name for each in signal.Signals if each.value < 32}
# In each pair, the first pattern marks the start of a case, and the second its end.
_BEGUN_AND_ENDED = [
    (re.compile(begun, re.MULTILINE), re.compile(ended, re.MULTILINE))
    for begun, ended in (
        (r"^\[ RUN {6}\] (\S+)", r"\[ +(?:OK|FAILED|SKIPPED) +\] "),  # googletest, absltest
        (r"^=== RUN +(\S+)", r"^\s*--- (?:PASS|FAIL|SKIP): "),  # Go
        (r"^(\S+\.py::\S+) ", r"\b(?:PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b"),  # pytest -v
        (r"^\w+ \((\w+\.[\w.]+)\) \.\.\. ", r"\b(?:ok|FAIL|ERROR|skipped)\b"),  # unittest -v
    )
]
_PYTHON_FRAME = re.compile(r'^Current thread .*\n(?:  .*\n)*?  File ".*", line \d+ in (test\w*)$', re.MULTILINE)
# Bazel's JUnit runner then reports the cases that it left out as passes.
_SAYS_IT_STOPPED = re.compile(r"org\.junit\.runner\.notification\.StoppedByUserException")
_SET_UP_FAILED = re.compile(
    r"^_+ ERROR at (?:setup|teardown) of |^JUnit4 Test Runner$(?s:.*)^\d+\) [\w.$]+$", re.MULTILINE
)
# These can be told to stop at a failure, and do not say so. The second pattern shows that another case followed.
_STOP_IN_SILENCE = {
    "unittest": (
        re.compile(r"^Ran \d+ tests? in ", re.MULTILINE),
        re.compile(r"(?:^[.FEsxu]*[.s]|\.\.\. ok|^ok|\.\.\. skipped .*|^\[ +OK \] .*)\n+={70}\n(?:FAIL|ERROR): ", re.M),
    ),
    "go test": (re.compile(r"^--- FAIL: ", re.MULTILINE), re.compile(r"^--- FAIL: (?s:.*)^=== RUN ", re.MULTILINE)),
}


def signal_of(exit_code: int | None) -> str:
    return _SIGNALS.get(exit_code or 0, "")


def crash_of(execution: Execution, exit_code: int | None, log: str) -> str:
    """The signal or the timeout that ended a shard, with the case that was running. Empty where it ended by itself."""
    running = _running_case(log)
    if execution.timed_out:
        return f"it timed out in {running}" if running else ""
    if name := signal_of(exit_code):
        return f"{name} killed it in {running}" if running else f"{name} killed it"
    return f"it ended in the middle of {running}" if running else ""


def why_unfinished(cases: Sequence[Case], log: str, report_stops: bool, fails_fast: bool) -> str:
    """Why some of a shard's cases may not have run, though its failing ones account for its exit code."""
    failing = [case for case in cases if case.status is FAILED]
    is_set_up = (case.fatal or case.error.startswith(("failed on setup", "failed on teardown")) for case in failing)
    if any(is_set_up) or _SET_UP_FAILED.search(log):
        return "a set-up or a tear-down failed"
    ends_in_failure = next((case.status is FAILED for case in reversed(cases) if case.status is not SKIPPED), False)
    if report_stops or _SAYS_IT_STOPPED.search(log) or (fails_fast and ends_in_failure):
        return "it stopped at a failure, before other cases ran"
    if len({case.name.partition("/")[0] for case in failing}) == 1:
        for framework, (ran, went_on) in _STOP_IN_SILENCE.items():
            if ran.search(log) and not went_on.search(log):
                return f"no case is seen to run after the one that failed, and {framework} may have stopped there"
    return ""


def _running_case(log: str) -> str:
    for begun, ended in _BEGUN_AND_ENDED:
        if (starts := list(begun.finditer(log))) and not ended.search(log, starts[-1].end()):
            return starts[-1][1]
    return frame[1] if (frame := _PYTHON_FRAME.search(log)) else ""
