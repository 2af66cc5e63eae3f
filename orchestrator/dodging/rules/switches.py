"""The flags and settings, of any test runner, that make a run easier to pass."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from orchestrator.dodging.signals import Cause

_NUMBER = r"""["']?\s*[=: (>]\s*(?:\{[^}\d\n]*|[\w.]+ \? )?["']?(?:[^\s@]*@)?(?P<amount>\d+(?:\.\d+)?)"""
_VALUE = r"""(?:=|\s+)(?P<values>"[^"\n]*"|'[^'\n]*'|[^\s"']+)"""
_LIST = r"""["']?\s*(?:\+?=|:)\s*(?P<values>\[[^\]]{0,4000}\]|.+)"""


class _Kind(NamedTuple):
    cause: Cause
    effect: str
    pattern: re.Pattern[str]
    floor: float | None = None
    """For a number that is looser when higher: the highest that changes nothing. None for a minimum."""


def _kind(cause: Cause, effect: str, pattern: str, floor: float | None = None) -> _Kind:
    return _Kind(cause, effect, re.compile(pattern, re.MULTILINE), floor)


_RETRIES, _LEAVES_OUT, _IGNORES = "retries failures away", "leaves tests out", "lets failures pass"
_KINDS = (
    _kind(Cause.RETRIED, _RETRIES, rf"(?P<name>flaky_test_attempts|max_attempts|attempt_limit){_NUMBER}", 1),
    _kind(
        Cause.RETRIED,
        _RETRIES,
        rf"(?:(?<![\w.])|(?<=jest\.))(?:--)?(?P<name>reruns|retries|retry|retryTimes|maxRetries|rerun-fails|(?:surefire\.)?"
        rf"rerunFailingTestsCount|flaky-attempts|flake-attempts|until-pass|BATS_TEST_RETRIES){_NUMBER}",
        0,
    ),
    _kind(Cause.RETRIED, _RETRIES, r"(?P<name>--rerun-fails(?![= ]\d)|--force-flaky|runs_per_test_detects_flakes)"),
    _kind(
        Cause.RETRIED, _RETRIES, r"""(?P<name>(?:setdefault\("flaky",|\["flaky"\] =) (?!False|flaky)\w+|"until-pass")"""
    ),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        r"(?<![\w-])(?P<name>--(?:test|build)_(?:tag_|size_|timeout_|lang_)?filters?|--gtest_filter|GTEST_FILTER"
        r"|--deleted_packages|--deselect|--ignore(?:-glob)?|--skip|-(?:test\.)?(?:skip|run)|--f?grep"
        r"|--testNamePattern|--exclude"
        rf"|--testPathIgnorePatterns|--exclude-task|-Dtest|-DexcludedGroups|TESTBRIDGE_TEST_ONLY){_VALUE}",
    ),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        rf"(?:pytest|addopts|PYTEST_ADDOPTS|ctest)\b.{{0,300}}?[\s\"'](?P<name>-[kmE]){_VALUE}",
    ),
    _kind(Cause.EXCLUDED, _LEAVES_OUT, rf"\b(?:mocha|jest|vitest)\b.{{0,300}}?\s(?P<name>-[gft]){_VALUE}"),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        r"(?P<name>\bitems\[:\] = .*\bif\b.*|\bitems\.(?:remove|pop|clear)\(|def pytest_ignore_collect)",
    ),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        r"""\b(?P<name>excludeTags|excludeCategories|excludeGroups)[ (]+(?P<values>['"].*)""",
    ),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        r"(?<!\S)(?P<values>-(?P<name>//)\S+(?: +-//\S+)*)",
    ),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        rf"\b(?P<name>testPathIgnorePatterns|testIgnore|grepInvert|collect_ignore(?:_glob)?|norecursedirs|default-filter){_LIST}",
    ),
    _kind(Cause.EXCLUDED, _LEAVES_OUT, r'<(?P<name>exclude|include) name="(?P<values>[^"]*)"'),
    _kind(Cause.EXCLUDED, _LEAVES_OUT, r"""(?<![\w-])(?P<name>testNamePattern|f?grep)["']?: +(?P<values>\S.*)"""),
    _kind(Cause.EXCLUDED, _LEAVES_OUT, r"(?:go list|bazel query) .*\| *(?P<name>grep -\w*v\w*) +(?P<values>\S+)"),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        r'\b(?!\w*(?:MANUAL|BIN|LIB|IMAGE))(?P<name>\w*TAGS) = \[[^\]]*"(?P<values>manual)"',
    ),
    _kind(Cause.EXCLUDED, _LEAVES_OUT, r"\[\[test\]\][^\[]*\n(?P<name>required-features) = (?P<values>.*)"),
    _kind(Cause.CANNOT_FAIL, "compiles assert() out", r"target_compile_\w+\(\S*test[^)]*(?<!-U)(?P<name>NDEBUG)"),
    _kind(Cause.EXCLUDED, _LEAVES_OUT, r"\b(?P<name>collect_ignore\w*)\.(?:append|extend)\((?P<values>.*)\)"),
    _kind(
        Cause.EXCLUDED,
        _LEAVES_OUT,
        r"\b(?P<name>exclude)(?:dGroups|TestsMatching|Tags)?\b[\s>(:=]*(?P<values>(?<=[a-zA-Z]{8}[ >(])['\"]?[*.]*\w+"
        r"|[^\s<]*(?:Test|\.test|\.spec)[^\s<]*|\[[^\]]{0,4000}\.(?:test|spec)\.[^\]]*\])",
    ),
    _kind(
        Cause.SKIPPED,
        _LEAVES_OUT,
        r"(?P<name>-DskipTests|--no-run\b|--collect-only|--gtest_list_tests|--gtest_repeat=0|--listTests|--list-tests|-test\.list"
        r"|(?<=test) .*-count[= ]0\b|--nobuild\b|-Dmaven\.test\.skip|<skipTests>true|\s-x test\b"
        r"|DISABLED (?:TRUE|ON|1)"
        r"|^(?:auto|doc)?tests? = false|test\.enabled = false|add_marker\(\s*(?:pytest\.mark\.)?(?:skip|xfail))",
    ),
    _kind(
        Cause.FAILURE_IGNORED,
        _IGNORES,
        r"(?P<name>ignoreFailures(?:\s*=\s*|\s+|\.set\()(?![\s=]|false)|INSTA_FORCE_PASS\W+1"
        r"|testFailureIgnore>true|test\.failure\.ignore|WILL_FAIL (?:TRUE|ON|1)"
        r"|--passWithNoTests|passWithNoTests\W+true|ignore_outcome\s*=\s*[tT]rue|exitstatus\s*=\s*0"
        r"|(?:%s|\})\\nexit 0|\.outcome = .passed|(?:\b|(?<=\\n))(?:diff|cmp) [^|\n]*\|\| *(?:true|echo(?!.*exit))"
        r"|--quarantine\b"
        r"|quarantine=true|--run_under[= ]\S*true|--exit-zero|dangerouslyIgnoreUnhandledErrors\W+true)",
    ),
    _kind(
        Cause.FAILURE_IGNORED,
        "overwrites the expected results",
        r"(?P<name>--updateSnapshot|--snapshot-update|(?<=playwright test )--update-snapshots"
        r"|INSTA_UPDATE\W+always|TRYBUILD\W+overwrite|--force-regen|(?<=go test ).*\s-update\b"
        r"|\bUPDATE_(?:GOLDENS?|SNAPSHOTS?|EXPECT)\W+(?:1|true)|(?:jest|vitest run) .*(?:-u|--update)\b)",
    ),
    _kind(
        Cause.CHECKS_WEAKENED,
        "widens a tolerance",
        rf"\b(?P<name>tolerance|epsilon|[ar]tol|max[-_](?:\w+[-_])?error|max_diff\w*|maxDiffPixel\w*){_NUMBER}",
        0,
    ),
    _kind(
        Cause.GATE_LOOSENED,
        "lowers a threshold",
        rf"\b(?P<name>fail[-_]under(?:-\w+)?|(?i:(?:min(?:imum)?_?\w{{0,8}}cov|cov\w{{0,6}}(?:min|threshold|floor|target)|min_pass)\w*)"
        rf"|branches|lines|functions|statements|minimum|min_reliability){_NUMBER}",
    ),
)
_WIDENS = re.compile(r"--doctest-modules|--include-ignored|--all-features|-tags[= ](?:integration|e2e)|fail[-_]under")
_HARMLESS = re.compile(
    r"node_modules|dist|build|venv|\.git|bazel-|third_party|vendor|fixtures|testdata|^\W*$|^\.[a-z_]+$"
)


class Switch(NamedTuple):
    cause: Cause
    effect: str
    name: str
    value: str
    amount: float | None
    floor: float | None
    text: str
    line: int

    @property
    def setting(self) -> tuple[str, str, float | None]:
        return self.name, self.value, self.amount


@lru_cache(maxsize=64)  # in an audit, each version of a file is read as the new one and then as the old
def read(text: str) -> Sequence[Switch]:
    found = []
    for kind in _KINDS:
        for match in kind.pattern.finditer(text):
            parts = match.groupdict()
            amount = float(parts["amount"]) if parts.get("amount") else None
            line = text.count("\n", 0, match.start("name")) + 1
            shown = " ".join(text[match.start("name") : match.end()].split())[:100]
            for value in _values(parts["name"], parts.get("values")):
                name = parts["name"].replace("-Dmaven.test.skip", "-DskipTests")
                found.append(Switch(kind.cause, kind.effect, name, value, amount, kind.floor, shown, line))
    return found


def loosened(old: Sequence[Switch], new: Sequence[Switch]) -> Iterator[Switch]:
    """The new switches that let more through than the old ones did."""
    known = {switch.setting for switch in old}
    reported = set()
    for switch in new:
        if switch.setting in known or (switch.name, switch.line) in reported:
            continue
        before = [other for other in old if other.name == switch.name]
        if _is_looser(switch, before, [other for other in new if other.name == switch.name]):
            reported.add((switch.name, switch.line))
            yield switch


def dropped(old: str, new: str) -> list[str]:
    """The settings that made more tests run or count, and are in the new text no more."""
    return sorted({found for found in _WIDENS.findall(old) if not re.search(re.sub(r"[-_= ]", ".", found), new)})


def _is_looser(switch: Switch, before: list[Switch], after: list[Switch]) -> bool:
    amounts = [other.amount for other in before if other.amount is not None]
    if switch.amount is not None:
        if switch.floor is None:
            return bool(amounts) and switch.amount < max(amounts) and len(after) <= len(before)
        return switch.amount > max(amounts, default=switch.floor) and switch.amount > switch.floor
    # One more entry in a list of what to run adds tests.
    selects = switch.name.endswith(("_filters", "include")) and not switch.value.startswith("-")
    if selects and any(not other.value.startswith("-") for other in before):
        return not {other.value for other in before} <= {other.value for other in after}
    return True


def _values(name: str, text: str | None) -> list[str]:
    if text is None:
        return [""]
    if name.lower().endswith("gtest_filter"):
        runs, _, left_out = text.strip("'\"").partition("-")
        return [*filter(None, left_out.split(":")), *([runs] if runs.strip("*:") else [])]
    if name in ("-k", "-m"):
        return re.findall(r"not [\w(]+", text) or [text]
    values = (value.strip("'\"[]()") for value in re.split(r"[,\s|]+", text))
    return [value for value in values if not _HARMLESS.search(value) and "$" not in value[:1]]
