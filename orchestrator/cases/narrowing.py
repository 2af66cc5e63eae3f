"""The `--test_filter` that picks some cases. Each framework reads the flag in its own way."""

import re
from collections.abc import Sequence

from orchestrator.model.cases import Case

_CASES_LIMIT = 20
_GOOGLETEST = re.compile(rb"^\[-{10}\] ", re.MULTILINE)
_ABSLTEST = re.compile(rb"^\[ RUN {6}\] ", re.MULTILINE)
_PYTEST = re.compile(rb"test session starts|short test summary info")
_GO_SUBTEST = re.compile(r"((?:Test|Example|Fuzz)\w*)/.*")


def filter_for(cases: Sequence[Case], log: bytes) -> str:
    """Empty where the whole target had better run. A wrong guess costs a run, since the case is then seen not to."""
    if not 0 < len(cases) <= _CASES_LIMIT:
        return ""
    if _GOOGLETEST.search(log):
        return ":".join(dict.fromkeys(case.name for case in cases))
    names = list(dict.fromkeys(map(_bare_name, cases)))
    if not all(names):
        return ""
    if _PYTEST.search(log):
        return " or ".join(names)
    if _ABSLTEST.search(log):
        return " ".join(names)
    # Most take a regular expression or a part of the name, and a dot serves for both.
    return "|".join(re.sub(r"[\\^$|?*+()\[\]{},\x00-\x1f]", ".", name) for name in names)


def _bare_name(case: Case) -> str:
    """Without its class and its parameters."""
    name = case.name.removeprefix(f"{case.group}.") if case.group else case.name.rpartition(" > ")[2]
    name = name.partition("[")[0].removesuffix("()")
    return subtest[1] if (subtest := _GO_SUBTEST.fullmatch(name)) else name
