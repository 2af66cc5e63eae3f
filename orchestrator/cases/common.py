"""What the readers of all formats share."""

import math
import re

from orchestrator.model.cases import UnreadableCases

SIZE_LIMIT = 256 << 20
ERROR_LENGTH = 2000

# Frameworks report a failed import or set-up as a case with one of these names.
_SET_UP = re.compile(
    r'"(?:before|after) (?:all|each)" hook|Uncaught error outside test suite|Test suite failed to run'
    r"|\b_FailedTest\b|\[(?:build|setup) failed\]"
    r"|\b(?:setUpClass|setUpModule|initializationError|classMethod|TestMain)\b"
)


def is_set_up(name: str) -> bool:
    return _SET_UP.search(name) is not None


def check_size(data: bytes) -> None:
    if len(data) > SIZE_LIMIT:
        raise UnreadableCases(f"larger than the limit of {SIZE_LIMIT >> 20} MiB")


def shortened(error: str) -> str:
    """Keeps both ends: some frameworks state the error first, and others last."""
    error = error.strip()
    half = ERROR_LENGTH // 2
    return error if len(error) <= ERROR_LENGTH else f"{error[:half]}\n...\n{error[-half:]}"


def milliseconds(seconds: str | None) -> int | None:
    """None for a time that makes no sense: it is no reason to lose a result."""
    if not seconds:
        return None
    try:
        value = float(seconds)
    except ValueError:
        try:  # 1,234.5 or 1,5, as locales write them
            value = float(seconds.replace(",", "" if "." in seconds else ".").rstrip("s"))
        except ValueError:
            return None
    return round(value * 1000) if 0 <= value < 1e12 else None


def whole_number(value: object) -> int | None:
    return round(value) if isinstance(value, int | float) and 0 <= value < 1e15 and math.isfinite(value) else None
