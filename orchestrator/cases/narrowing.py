"""The `--test_filter` that picks some failing cases."""

from collections.abc import Sequence

from orchestrator.cases.frameworks import framework_of
from orchestrator.model.cases import Case

_CASES_LIMIT = 20


def filter_for(cases: Sequence[Case], log: bytes) -> str:
    """Empty where the whole target had better run. A wrong guess costs a run, since the case is then seen not to."""
    return framework_of(log.decode(errors="replace")).filter_for(cases) if 0 < len(cases) <= _CASES_LIMIT else ""
