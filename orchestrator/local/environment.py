"""What Bazel would give every test: the environment, the timeouts, and extra arguments."""

import getpass
import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from orchestrator.local.manifest import Manifest, Member
from orchestrator.local.run_under import is_under_a_wrapper
from orchestrator.model import labels
from orchestrator.model.errors import UsageError
from orchestrator.model.filters import FAIL_FAST_VARIABLE, FILTER_VARIABLE

_LAUNCHER_VARIABLE = "TESTSET_STARTED_AS"
_FIXED_VARIABLES = "TESTSET_FIXED_VARIABLES"
_TIMEOUT_VARIABLE = "TESTSET_TEST_TIMEOUT"
_DEFAULT_TIMEOUTS = {"short": 60, "moderate": 300, "long": 900, "eternal": 3600}
# Bazel set these for the set itself. Each member gets its own, or none.
_PER_TEST_VARIABLES = frozenset(
    {
        *("_", "OLDPWD", "SHLVL", "BASH_FUNC_is_absolute%%", "BASH_FUNC_rlocation%%"),
        *("RUNFILES_MANIFEST_FILE", "RUNFILES_MANIFEST_ONLY"),
        *("TEST_SHARD_INDEX", "TEST_SHARD_STATUS_FILE", "TEST_TOTAL_SHARDS"),
        *("GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE", "GTEST_TOTAL_SHARDS"),
        *(_FIXED_VARIABLES, _TIMEOUT_VARIABLE),
    }
)
# The flags that act when a test runs, and leave no mark on what was built.
RUN_TIME_FLAGS = frozenset({"test_arg", "test_env", "test_filter", "test_runner_fail_fast", "test_timeout"})


def is_inside_bazel_test() -> bool:
    """The launcher decides that, and then gives us a snapshot of the environment as standard input."""
    return _LAUNCHER_VARIABLE in os.environ


@dataclass(frozen=True)
class TestEnvironment:
    common: Mapping[str, str]
    """The variables that every member gets."""
    inheritable: Mapping[str, str]
    """The user's variables, for the members that name them in `env_inherit`."""
    timeouts: Mapping[str, int] = field(default_factory=lambda: _DEFAULT_TIMEOUTS)
    extra_args: tuple[str, ...] = ()

    @classmethod
    def inside_bazel_test(cls, manifest: Manifest) -> "TestEnvironment":
        """Bazel has already filtered the set's environment, and applied its flags to it."""
        given = _without_test_wrapper(_snapshot())
        if is_under_a_wrapper(os.environ[_LAUNCHER_VARIABLE]):
            raise _refusal("--run_under", manifest)
        if not (timeouts := given.get(_TIMEOUT_VARIABLE) or manifest.timeouts):
            problem = "Bazel does not tell a set this --test_timeout, so it cannot hold its members to it"
            raise UsageError(problem, f"Give the same value as --test_env={_TIMEOUT_VARIABLE}=VALUE.")
        ours = _PER_TEST_VARIABLES | {*manifest.env_inherit} - {*manifest.passed_on}
        passed_on = {name: value for name, value in given.items() if name not in ours}
        common = _defaults(given) | passed_on | json.loads(given[_FIXED_VARIABLES])
        return cls(common, given, _parse_timeouts(timeouts, _TIMEOUT_VARIABLE))

    @classmethod
    def in_workspace(cls, manifest: Manifest, options: Iterable[tuple[str, str]], launched: bool) -> "TestEnvironment":
        """`options` are those of `bazel test`. A set that `launched` us adds the flags of its `bazel run`."""
        given = _without_test_wrapper(os.environ)
        common = _defaults(given) | {"TMPDIR": given.get("TMPDIR", "/tmp")}
        common |= {name: given[name] for name in manifest.passed_on if name in given}
        common |= {"PATH": manifest.path} if manifest.path else {}
        common |= json.loads(given.get(_FIXED_VARIABLES, "{}")) if launched else {}
        conditions = cls(common, given, _parse_timeouts(manifest.timeouts or "-1", "--test_timeout"))
        # --test_env outranks --action_env, wherever it stands.
        for name, value in sorted(options, key=lambda option: option[0] != "action_env"):
            if name == "run_under" or (name == "runs_per_test" and value.rpartition("@")[2] != "1"):
                raise _refusal(f"--{name}", manifest)
            conditions = conditions._with_option(name, value)
        if timeouts := given.get(_TIMEOUT_VARIABLE):
            return replace(conditions, timeouts=_parse_timeouts(timeouts, _TIMEOUT_VARIABLE))
        return conditions

    def _with_option(self, name: str, value: str) -> "TestEnvironment":
        match name:
            case "test_arg":
                return replace(self, extra_args=(*self.extra_args, value))
            case "test_timeout":
                return replace(self, timeouts=_parse_timeouts(value, f"--{name}"))
            case "test_filter":
                return self._with_variable(FILTER_VARIABLE, value or None)
            case "test_runner_fail_fast":
                return self._with_variable(FAIL_FAST_VARIABLE, "1" if value in ("1", "true") else None)
            case "action_env" | "test_env":
                variable, is_fixed, fixed = value.partition("=")
                if not variable:  # `=NAME` takes one back
                    return self._with_variable(fixed, _defaults(self.inheritable).get(fixed))
                default = _defaults(self.inheritable).get(variable)
                return self._with_variable(variable, fixed if is_fixed else self.inheritable.get(variable, default))
        return self

    def _with_variable(self, name: str, value: str | None) -> "TestEnvironment":
        others = {other: text for other, text in self.common.items() if other != name}
        return replace(self, common=others if value is None else others | {name: value})

    def environment_of(self, member: Member) -> dict[str, str]:
        inherited = {name: self.inheritable[name] for name in member.env_inherit if name in self.inheritable}
        return {**self.common, **member.env, **inherited}


@cache
def _snapshot() -> Mapping[str, str]:
    entries = os.fsdecode(sys.stdin.buffer.read()).split("\0")
    found = {name: value for name, _, value in (entry.partition("=") for entry in entries) if name}
    if _FIXED_VARIABLES not in found:
        hint = "The program that --@rules_test_set//rules:python names must pass its standard input on to Python."
        raise UsageError("The test's environment did not reach the set", hint)
    return found


def _without_test_wrapper(environment: Mapping[str, str]) -> dict[str, str]:
    """Undo what Bazel's test wrapper did to the user's variables, if it started us."""
    given = dict(environment)
    if "TEST_SRCDIR" in given:
        given["PATH"] = given.get("PATH", os.defpath).removeprefix(".:")
        if given.get("HOME") == given.get("TEST_TMPDIR"):
            given.pop("HOME", None)
    return given


def _defaults(given: Mapping[str, str]) -> dict[str, str]:
    return {"PATH": given.get("PATH", os.defpath), "TZ": "UTC", "USER": _user()}


def _refusal(flag: str, manifest: Manifest) -> UsageError:
    hint = (
        f"Have Bazel run them: testset run {labels.normalize(manifest.label)}, with the flag after -- or in .bazelrc."
    )
    return UsageError(f"The local runner cannot apply {flag} to a set's members", hint)


def _user() -> str:
    with suppress(KeyError, OSError):  # a container may run under a number with no name
        return getpass.getuser()
    return str(os.getuid())


def _parse_timeouts(text: str, source: str) -> dict[str, int]:
    """As `--test_timeout`: one number of seconds, or four. One that is not positive keeps its default."""
    words = text.split(",") if "," in text else [text] * len(_DEFAULT_TIMEOUTS)
    try:
        seconds = zip(_DEFAULT_TIMEOUTS.items(), map(int, words), strict=True)
        return {name: given if given > 0 else default for (name, default), given in seconds}
    except ValueError as error:
        hint = "Give one number of seconds, or four: short,moderate,long,eternal."
        raise UsageError(f"{source}: {text!r} is not a timeout", hint) from error
