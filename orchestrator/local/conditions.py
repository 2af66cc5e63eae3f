"""What Bazel would give every test: the environment, the timeouts, and extra arguments."""

import getpass
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.local.manifest import Manifest, Member
from orchestrator.model.errors import UsageError

_SNAPSHOT_VARIABLE = "TESTSET_TEST_ENVIRONMENT"
_TIMEOUT_VARIABLE = "TESTSET_TEST_TIMEOUT"
_DEFAULT_TIMEOUTS = {"short": 60, "moderate": 300, "long": 900, "eternal": 3600}
# Bazel set these for the set itself. Each member gets its own, or none.
_PER_TEST_VARIABLES = frozenset(
    {
        *("_", "OLDPWD", "SHLVL", "BASH_FUNC_is_absolute%%", "BASH_FUNC_rlocation%%"),
        *("RUNFILES_MANIFEST_FILE", "RUNFILES_MANIFEST_ONLY", "TEST_RUN_NUMBER"),
        *("TEST_SHARD_INDEX", "TEST_SHARD_STATUS_FILE", "TEST_TOTAL_SHARDS"),
        *("GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE", "GTEST_TOTAL_SHARDS"),
        _TIMEOUT_VARIABLE,
    }
)


def is_inside_bazel_test() -> bool:
    """The launcher decides that, and then leaves us a snapshot of the environment."""
    return _SNAPSHOT_VARIABLE in os.environ


@dataclass(frozen=True)
class Conditions:
    common: Mapping[str, str]
    """The variables that every member gets."""
    inheritable: Mapping[str, str]
    """The user's variables, for the members that name them in `env_inherit`."""
    timeouts: Mapping[str, int] = field(default_factory=lambda: _DEFAULT_TIMEOUTS)
    extra_args: tuple[str, ...] = ()

    @classmethod
    def here(cls, manifest: Manifest) -> "Conditions":
        given = _snapshot() if is_inside_bazel_test() else dict(os.environ)
        if "TEST_SRCDIR" in given:  # Bazel's test wrapper started us
            given["PATH"] = given.get("PATH", os.defpath).removeprefix(".:")
            if given.get("HOME") == given.get("TEST_TMPDIR"):
                given.pop("HOME", None)
        defaults = {"PATH": given.get("PATH", os.defpath), "TZ": "UTC", "USER": _user()}
        passed_on = _passed_on_by_bazel(given, manifest) if is_inside_bazel_test() else _passed_on_by_default(given)
        conditions = cls({**defaults, **passed_on, **manifest.env}, given)
        if timeouts := given.get(_TIMEOUT_VARIABLE):
            return replace(conditions, timeouts=_parse_timeouts(timeouts, _TIMEOUT_VARIABLE))
        return conditions

    def with_flags(self, flags: Iterable[str]) -> "Conditions":
        """Apply those of Bazel's flags that act when a test runs, and so leave no mark on what was built."""
        common, timeouts, extra_args = dict(self.common), self.timeouts, self.extra_args
        for name, _, value in (flag.partition("=") for flag in flags):
            if name == "--test_arg":
                extra_args += (value,)
            elif name == "--test_filter":
                common["TESTBRIDGE_TEST_ONLY"] = value
            elif name == "--test_timeout":
                timeouts = _parse_timeouts(value, name)
            elif name == "--test_env" and value in self.inheritable:
                common[value] = self.inheritable[value]
        return Conditions(common, self.inheritable, timeouts, extra_args)

    def environment_of(self, member: Member) -> dict[str, str]:
        inherited = {name: self.inheritable[name] for name in member.env_inherit if name in self.inheritable}
        return {**self.common, **member.env, **inherited}


def _snapshot() -> dict[str, str]:
    entries = os.fsdecode(Path(os.environ[_SNAPSHOT_VARIABLE]).read_bytes()).split("\0")
    return {name: value for name, _, value in (entry.partition("=") for entry in entries) if name}


def _passed_on_by_bazel(given: Mapping[str, str], manifest: Manifest) -> dict[str, str]:
    """Bazel has already filtered the set's environment, and applied `--test_env` to it."""
    ours = {*_PER_TEST_VARIABLES, *manifest.env_inherit}
    if "TEST_RUN_NUMBER" in given and given.get("TEST_RANDOM_SEED") == given["TEST_RUN_NUMBER"]:
        ours.add("TEST_RANDOM_SEED")
    return {name: value for name, value in given.items() if name not in ours}


def _passed_on_by_default(given: Mapping[str, str]) -> dict[str, str]:
    return {"TMPDIR": given.get("TMPDIR", "/tmp")}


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
