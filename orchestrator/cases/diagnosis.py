"""Works out from a failed run's log and test.xml what went wrong."""

import re
from collections.abc import Sequence

from orchestrator.cases.signature import normalized, signature_of
from orchestrator.model import labels
from orchestrator.model.cases import Case
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure
from orchestrator.model.text import printable

_CASES_KEPT = 100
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


def diagnose(label: Label, execution: Execution, shards: Sequence[tuple[str, Sequence[Case]]]) -> Failure:
    """`shards` holds, for each shard that failed, the end of its log and its failing cases."""
    failing = sorted((case for _, cases in shards for case in cases), key=lambda case: case.name)
    names = list(dict.fromkeys(_clipped(case.name) for case in failing))[:_CASES_KEPT]
    errors = [_error_in_log(printable(case.error), whole=True) for case in failing[:_CASES_KEPT]]
    if execution.timed_out:
        errors = ["timed out", *errors, *(_last_words(log) for log, _ in shards)]
    else:
        errors += [_error_in_log(log) for log, cases in shards if not any(case.error.strip() for case in cases)]
    error = "\n".join(dict.fromkeys(filter(None, errors))) or _silent_exit(execution)
    own_name = _spellings_of(label)
    # Paths go first: the placeholder would cut one in two, and its start would then stay in the signature.
    anonymous_error = own_name.sub("<test>", normalized(error))
    signature = signature_of([own_name.sub("<test>", name) for name in names], anonymous_error)
    return Failure(signature, error[:_ERROR_LENGTH_LIMIT], tuple(names))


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


def _clipped(name: str) -> str:
    return " ".join(printable(name[:_LINE_LENGTH_LIMIT]).split())
