"""The flags of an invocation that can change a test's result, kept only as hashes."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from orchestrator.bazel.graph import Setup
from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.model import secrets
from orchestrator.model.filters import bare_words, narrows
from orchestrator.model.text import repair_encoding

# Any flag that is not known to be harmless counts, so a mistake here only makes runs look less alike.
_HARMLESS = re.compile(
    r"""(experimental_)?(
      announce_rc | attempt_to_print_relative_paths | bes_\w+ | build | build_event_\w+ | build_metadata
    | build_tests_only | build_tag_filters | cache_test_results | color | combined_report | config
    | curses | disk_cache\w*
    | execution_log_\w+ | explain | flaky_test_attempts | generate_json_trace_profile | invocation_id | isatty
    | jobs | keep_going | local_test_jobs | lockfile_mode | logging | profile | progress_\w+ | registry
    | remote_(cache_|exec_|downloader_)?header | remote_cache | remote_download_\w+ | remote_timeout
    | remote_upload_local_results | repository_cache | runs_per_test\w* | show_\w+ | subcommands
    | skip_incompatible_explicit_targets
    | target_pattern_file | terminal_columns | test_(keep_going|output|summary|verbose_timeout_warnings)
    | test_(lang|size|tag|timeout)_filters | tool_tag | ui_\w+ | verbose_\w+ | zip_undeclared_test_outputs
    )""",
    re.VERBOSE,
)
# Of a stream's flags only these are ever shown.
_PART_OF_A_FAILURE = ("config", "compilation_mode", "platforms", "runs_per_test", "test_env", "test_timeout")
_OF_SERVICES = re.compile(r"(experimental_)?(remote|google|tls|credential|auth)_")
_ABBREVIATIONS = {
    "c": "compilation_mode",
    "j": "jobs",
    "k": "keep_going",
    "s": "subcommands",
    "t": "cache_test_results",
}
# With a bare name as its value, each of these takes a variable from the caller's environment.
_INHERITING_FOR_ACTIONS = ("test_env", "action_env", "host_action_env")
_INHERITING = (*_INHERITING_FOR_ACTIONS, "repo_env")
_OFF = ("0", "false", "no")


@dataclass(frozen=True)
class BuildFlags:
    hashes: Mapping[str, str] = field(default_factory=dict)
    """For each flag's name, a hash of its values."""
    jobs: int | None = None
    stops_at_failure: bool = False
    keeps_going: bool = True
    fails_fast: bool = False
    """Each test stops at its first failing case."""
    is_stamped: bool = False
    filters_cases: bool = False
    has_bare_test_arguments: bool = False
    may_set_seeds: bool = True
    """False where that would undo a flag of the user's. On Bazel 7 it discards the analysis."""
    is_remote: bool = False
    test_variables: tuple[str, ...] = ()
    """The names of those that the flags give to tests."""
    inherited_variables: tuple[str, ...] = ()
    """The names of those that the flags pass on to tests and other actions."""
    test_filters: str = ""
    """A hash of the flags that choose among the tests, by tag, size, timeout or language."""
    surroundings: Mapping[str, str] = field(default_factory=dict)
    """Hashes of what the same flags can still differ in, under words that describe it."""

    @classmethod
    def of(cls, command_line: Iterable[str], environment: Mapping[str, str] = os.environ) -> "BuildFlags":
        """From the options as Bazel lists them: one to an item, with rc files and configs expanded."""
        values = _values_by_name(command_line)
        last = {name: given[-1] for name, given in values.items()}
        variables = (variable for name in _INHERITING_FOR_ACTIONS for variable in values.get(name, ()))
        test_variables = _variables_set_by(values.get("test_env", ()), environment)
        keeps_analysis = last.get("allow_analysis_cache_discard") in _OFF
        return cls(
            hashes={name: _hash(given) for name, given in values.items() if not _HARMLESS.fullmatch(name)},
            jobs=int(last["jobs"]) if re.fullmatch("[0-9]{1,6}", last.get("jobs", "")) else None,
            stops_at_failure=last.get("test_keep_going") in _OFF,
            keeps_going=last.get("keep_going", "0") not in _OFF,
            fails_fast=last.get("test_runner_fail_fast", "0") not in _OFF,
            is_stamped=last.get("stamp", "0") not in _OFF,
            filters_cases=bool(last.get("test_filter")) or narrows(values.get("test_arg", ()), test_variables),
            has_bare_test_arguments=bool(bare_words(values.get("test_arg", ()))),
            may_set_seeds=not (keeps_analysis or {"TEST_RANDOM_SEED", "BASH_ENV"} & test_variables.keys()),
            is_remote=bool(last.get("remote_executor")),
            test_variables=tuple(sorted(test_variables | _variables_set_by(values.get("action_env", ()), environment))),
            test_filters=_hash([last.get(f"test_{kind}_filters") for kind in ("tag", "size", "timeout", "lang")]),
            inherited_variables=tuple(sorted({variable for variable in variables if variable and "=" not in variable})),
        )

    @property
    def digest(self) -> str:
        return _hash((sorted(self.hashes.items()), sorted(self.surroundings.items())))

    def differences(self, other: "BuildFlags") -> list[str]:
        """What differs, by name alone."""
        flags = {f"--{name}" for name, _ in self.hashes.items() ^ other.hashes.items()}
        return sorted(flags) + sorted({name for name, _ in self.surroundings.items() ^ other.surroundings.items()})


class FlagReader:
    """Gathers the flags from the three events that each hold a part of them."""

    def __init__(self) -> None:
        self._options: list[str] = []
        self._explicit: list[str] = []
        self._environment: dict[str, str] = {}
        self._starlark: dict[str, str] = {}
        self._inherited: dict[str, str] = {}
        self._platform: dict[str, str] = {}
        self.setup = Setup()
        """Only where Bazel keeps its outputs, and which rc files it read."""

    @property
    def flags(self) -> BuildFlags:
        native = BuildFlags.of(self._options, self._environment)
        hashes = {**native.hashes, **self._starlark}
        return replace(native, hashes=hashes, surroundings={**self._inherited, **self._platform})

    @property
    def saw_options(self) -> bool:
        """False where they were blanked: whoever saved a stream gave at least the flag for that."""
        return bool(self._options)

    def variables_unlike(self, other: "FlagReader", names: Iterable[str]) -> list[str]:
        """Those of the caller's variables that differ, or may."""
        ours, theirs = self._environment, other._environment
        return sorted({name for name in names if not ours or ours.get(name) != theirs.get(name)})

    @property
    def to_reproduce(self) -> list[str]:
        return to_reproduce(self._explicit, is_from_stream=True)

    def note_options(self, options: bep.OptionsParsed) -> None:
        self._options, self._explicit = list(options.cmd_line), list(options.explicit_cmd_line)
        self._learn_secrets()

    def note_command_line(self, command_line: bep.CommandLine) -> None:
        """Only this event has the flags defined in Starlark, and the values of inherited variables."""
        if not (options := canonical_options(command_line)):
            return
        self._environment = environment = dict(
            value.partition("=")[::2] for name, value in options if name == "client_env"
        )
        self.setup = Setup(
            output_base=repair_encoding(dict(options).get("output_base", "")),
            rc_files=[repair_encoding(value) for name, value in options if name == "rc_source" and value != "client"],
        )
        self._starlark = {name: _hash(value) for name, value in starlark_flags(command_line)}
        variables = [value for name, value in options if name in _INHERITING and "=" not in value]
        inherited = [(variable, environment.get(variable)) for variable in variables]
        self._inherited = {"the environment variables that flags pass on": _hash(inherited)} if inherited else {}
        secrets.learn(environment)
        self._learn_secrets()

    def note_configuration(self, configuration: bep.Configuration) -> None:
        if configuration.cpu and not configuration.is_tool and not self._platform:
            self._platform = {"the platform": _hash(configuration.cpu)}

    def _learn_secrets(self) -> None:
        values = _values_by_name(self._options)
        for flag in _INHERITING:
            secrets.learn(_variables_set_by(values.get(flag, ()), self._environment), are_passed_on=True)


def to_reproduce(flags: Iterable[str], is_from_stream: bool = False) -> list[str]:
    """Those of the user's flags that a failure may depend on, fit to be printed."""
    shown = []
    for flag in flags:
        ((name, (value,)),) = _values_by_name([flag]).items()
        if name not in _PART_OF_A_FAILURE and (is_from_stream or _HARMLESS.fullmatch(name) or _OF_SERVICES.match(name)):
            continue
        if secrets.may_hold_secret(value):
            shown.append(f"--{name}={value.partition('=')[0] if name in _INHERITING else secrets.MASK}")
        else:
            shown.append(flag)
    return shown


def starlark_flags(command_line: bep.CommandLine) -> list[tuple[str, str]]:
    """The name and value of each flag that is defined in Starlark."""
    return [(name, value) for name, value in canonical_options(command_line) if "//" in name]


def canonical_options(command_line: bep.CommandLine) -> list[tuple[str, str]]:
    """Bazel sends several forms of its command line. Only the canonical one has everything expanded."""
    if command_line.command_line_label != "canonical":
        return []
    listed = (option for section in command_line.sections for option in section.option_list.option)
    return [(option.option_name, option.option_value) for option in listed]


def _values_by_name(command_line: Iterable[str]) -> Mapping[str, list[str]]:
    values: defaultdict[str, list[str]] = defaultdict(list)
    for option in command_line:
        name, *value = re.split(r"[= ]", option.lstrip("-"), maxsplit=1)
        if not option.startswith("-"):  # a name may be shown, and this is none
            name, value = "other", [option]
        elif not value and name.startswith("no"):
            name, value = name.removeprefix("no"), ["0"]
        values[_ABBREVIATIONS.get(name, name)].append(value[0] if value else "1")
    return values


def _variables_set_by(given: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    """The values of a flag like `--test_env`. A bare name takes the caller's value, and `=NAME` takes one back."""
    variables: dict[str, str] = {}
    for name, has_value, value in (each.partition("=") for each in given):
        if not name:
            variables.pop(value, None)
        elif has_value or name in environment:
            variables[name] = value if has_value else environment[name]
    return variables


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
