"""Works out from a failed run's log and test.xml what went wrong."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.cases.common import gist
from orchestrator.cases.excerpts import tidied
from orchestrator.cases.signature import normalized, signature_of, without_values
from orchestrator.model import labels
from orchestrator.model.cases import Case, stored_name
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure
from orchestrator.model.text import one_line, printable

CASES_KEPT = 100
_GISTS_KEPT, _GIST_LENGTH = 20, 200
_LINES_AT_EACH_END = 20
_LINE_LENGTH_LIMIT = 1000
_ERROR_LENGTH_LIMIT = 2000
_SIGN_OF_ERROR = re.compile(
    r"error|fail|exception|assert|panic|fatal|traceback|expected|refused|denied|unable to|cannot|can't|could not"
    r"|not found|no such|unavailable|unreachable|segmentation fault"
)
# A line made of these words, such as `FAILED (errors=1)`, says that the test failed but not why.
_TALLY_WORDS = re.compile(
    r"(?:test|case|suite|check|error|failure|assertion)s?|fail(?:ed|ing)?|passed|skipped|ok|result|total|some|there"
    r"|w(?:as|ere)|exit(?:ed|ing)?|status|code|with|in|of|the|no|m?s"
)
_TIMEOUT_NOTICE = re.compile(r"-- Test timed out|Terminated")


def diagnose(
    label: Label, execution: Execution, shards: Sequence[tuple[str, Sequence[Case]]], crash: str = ""
) -> Failure:
    """`shards` holds, for each shard that failed, the end of its log and its failing cases."""
    every = {stored_name(case.name): printable(case.error) for _, cases in shards for case in reversed(cases)}
    failing = dict(sorted(every.items())[:CASES_KEPT])
    in_cases = [_error_in_log(error, whole=True) for error in failing.values()]
    if execution.timed_out:
        first, rest = crash or "timed out", [_last_words(log) for log, _ in shards]
    else:
        silent = (log for log, cases in shards if not any(case.error.strip() for case in cases))
        first, rest = crash, [_error_in_log(tidied(log)) for log in silent]

    def joined(of_cases: Iterable[str]) -> str:
        return "\n".join(dict.fromkeys(filter(None, [first, *of_cases, *rest]))) or _silent_exit(execution)

    own_name = _spellings_of(label)
    # Paths go first: the placeholder would cut one in two, and its start would then stay in the signature.
    anonymous_error = own_name.sub("<test>", normalized(joined(map(without_values, in_cases))))
    return Failure(
        signature=signature_of([own_name.sub("<test>", name) for name in failing], anonymous_error),
        error=joined(in_cases)[:_ERROR_LENGTH_LIMIT],
        cases=tuple(failing),
        errors=tuple(one_line(gist(error))[:_GIST_LENGTH] for error in [*failing.values()][:_GISTS_KEPT]),
        incomplete=f"more than {CASES_KEPT} cases failed" if len(every) > CASES_KEPT else "",
        crash=crash,
    )


def _error_in_log(log: str, whole: bool = False) -> str:
    """The log from the first line that tells of an error. What came before differs between victims of one cause."""
    lines = [line[:_LINE_LENGTH_LIMIT].rstrip() for line in log.splitlines() if line.strip()]
    telling = [index for index, line in enumerate(lines) if _tells_of_error(line)]
    start = 0 if whole else telling[0] if telling else max(0, len(lines) - 2 * _LINES_AT_EACH_END)
    kept = {*range(start, len(lines))[:_LINES_AT_EACH_END], *range(start, len(lines))[-_LINES_AT_EACH_END:]}
    return "\n".join(lines[index] for index in sorted(kept.union(telling[-_LINES_AT_EACH_END:])))


def _tells_of_error(line: str) -> bool:
    line = line.lower()
    return bool(_SIGN_OF_ERROR.search(line)) and not all(map(_TALLY_WORDS.fullmatch, re.findall("[a-z]+", line)))


def _last_words(log: str) -> str:
    lines = (line for line in reversed(log.splitlines()) if line.strip() and not _TIMEOUT_NOTICE.match(line))
    return next(lines, "")[:_LINE_LENGTH_LIMIT]


def _silent_exit(execution: Execution) -> str:
    return f"{f'exited with {execution.exit_code}' if execution.exit_code else 'failed'}, and printed nothing"


def _spellings_of(label: Label) -> re.Pattern[str]:
    package, name = labels.package_of(label).partition("//")[2], labels.name_of(label)
    spellings = [labels.stored_form(label), label]
    if package:
        spellings += [f"{package}/{name}", f"{package.replace('/', '.')}.{name}"]
    if not (name.isalpha() and name.islower()):  # a plain word may be a part of the error
        spellings.append(name)
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, spellings))})(?!\w)")
