"""Collects what a stream says went wrong in the build, and tells broken code from broken infrastructure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.bazel.spelling import label_of, local_path
from orchestrator.model.labels import Label
from orchestrator.model.results import ERROR_LINES_KEPT
from orchestrator.model.secrets import masked
from orchestrator.model.text import printable
from orchestrator.system.logs import tail_of

_MESSAGE_LENGTH_LIMIT = 1000
_INFRASTRUCTURE_SPAWN_CODES = frozenset(
    {
        bep.Spawn.EXECUTION_FAILED,
        bep.Spawn.REMOTE_CACHE_FAILED,
        bep.Spawn.EXEC_IO_EXCEPTION,
        bep.Spawn.UNSPECIFIED_EXECUTION_FAILURE,
        bep.Spawn.REMOTE_CACHE_EVICTED,
    }
)
_FAILED_DOWNLOAD = re.compile(
    r"Error downloading|Error accessing registry|Failed to fetch registry file"
    # As git says that it could not reach a host, or lost it.
    r"|(?:fatal|error): (?:unable to (?:access|connect|look up)|Could not read from remote|RPC failed|early EOF"
    r"|[Tt]he remote end hung up)"
)
# The host answered, and the code asks it for the wrong thing.
_WRONG_REQUEST = re.compile(r"Checksum was|not our ref|couldn't find remote ref|does not appear to be a git repository")
_ERROR_LINE = re.compile(r"^(?:\([\d:. -]+\) )?ERROR: (.*)", re.MULTILINE)
_BROKEN_PACKAGE = re.compile(r"package contains errors|error loading package|errors parsing the target pattern")
_CLOSING_LINE = re.compile(r"Build did NOT complete|Couldn't start the build|command succeeded, but|No test targets")
# What follows is the action's command line and environment, which may hold secrets.
_COMMAND_LINE = re.compile(r"(error executing (?:\w+ )?command(?: \(from [^)]*\))?).*", re.DOTALL)
# Bazel's errors quote flags and addresses from its own command line.
_FLAG_VALUE = re.compile(r"(?<![\w-])(--[\w@/:.+~-]{1,200}=).*?(?= :: |$)", re.MULTILINE)
_URL_SECRET = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=\?)[\w-]+=[^\s\]]+")


@dataclass(frozen=True)
class BuildFault:
    message: str
    is_infrastructure: bool = False
    is_certain: bool = True
    """False where a dying executor or an interrupt would look the same."""


class BuildFailures:
    def __init__(self) -> None:
        self.bad_patterns: dict[str, str] = {}
        self.has_broken_package = False
        self._error_lines: list[str] = []
        self._targets: dict[Label, tuple[BuildFault | None, list[str]]] = {}
        """Each failed target's own fault, and the keys of its causes."""
        self._causes: dict[str, BuildFault] = {}
        self._action_output: dict[str, str] = {}

    @property
    def summary(self) -> str:
        """Bazel's own error lines."""
        return "\n".join(self._error_lines)

    @property
    def failed_download(self) -> str | None:
        told = [*(fault.message for fault in self._causes.values()), *self.bad_patterns.values(), self.summary]
        return next(filter(is_failed_download, told), None)

    def note_output(self, stderr: str) -> None:
        """The console explains a failure, and can add to one. Flags change it, so its silence shows nothing."""
        if "ERROR: " not in stderr:
            return
        for line in _ERROR_LINE.findall(printable(stderr)):
            self.has_broken_package |= bool(_BROKEN_PACKAGE.search(line)) and "command succeeded" not in line
            self.note_error(line)

    def note_error(self, message: str) -> None:
        line = _shown(message)
        if line and not _CLOSING_LINE.match(line) and line not in self._error_lines:
            self._error_lines = [*self._error_lines, line][:ERROR_LINES_KEPT]

    def note_action(self, event: bep.BuildEvent) -> None:
        path = None if event.action.success else local_path(event.action.stderr.uri)
        if path and path.name.startswith("stderr"):
            self._action_output[event.id.action_completed.primary_output] = tail_of(path)

    def note_failed_target(self, event: bep.BuildEvent) -> None:
        detail = event.completed.failure_detail
        fault = BuildFault(
            _shown(detail.message),
            is_infrastructure=detail.spawn.code in _INFRASTRUCTURE_SPAWN_CODES or is_failed_download(detail.message),
            is_certain=detail.spawn.code == bep.Spawn.NON_ZERO_EXIT,
        )
        self._targets[label_of(event.id.target_completed.label)] = fault, _cause_keys(event)

    def note_aborted(self, event: bep.BuildEvent, kind: str) -> None:
        """Take in an event that loading or analysis kept from happening."""
        description = event.aborted.description
        fault = BuildFault(_shown(description), is_failed_download(description)) if description else None
        subject = getattr(event.id, kind)
        if kind in ("pattern", "pattern_skipped"):
            self.bad_patterns[" ".join(subject.pattern)] = _shown(description)
        elif kind in ("target_configured", "target_completed"):
            self._targets.setdefault(label_of(subject.label), (fault, _cause_keys(event)))
        elif fault and kind in ("configured_label", "unconfigured_label"):
            self._causes[subject.label] = fault

    def of_targets(self) -> Iterator[tuple[Label, BuildFault]]:
        for label, (own, keys) in self._targets.items():
            faults = [fault for fault in (own, *map(self._causes.get, keys)) if fault] or [BuildFault("")]
            lines = [fault.message for fault in faults] + [self._action_output.get(key, "") for key in keys]
            message = "\n".join(dict.fromkeys(filter(None, lines))) or self.summary or "Bazel could not build it"
            is_infrastructure = any(fault.is_infrastructure for fault in faults)
            yield label, BuildFault(message, is_infrastructure, any(fault.is_certain for fault in faults))


def is_failed_download(message: str) -> bool:
    return bool(_FAILED_DOWNLOAD.search(message)) and not _WRONG_REQUEST.search(message)


def _cause_keys(event: bep.BuildEvent) -> list[str]:
    return [
        child.action_completed.primary_output or child.configured_label.label or child.unconfigured_label.label
        for child in event.children
    ]


def _shown(message: str) -> str:
    text = _COMMAND_LINE.sub(r"\1", printable(masked(message)[: 8 * _MESSAGE_LENGTH_LIMIT]))
    return _URL_SECRET.sub("...", _FLAG_VALUE.sub(r"\1...", text)).strip()[:_MESSAGE_LENGTH_LIMIT]
