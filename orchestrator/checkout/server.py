"""Bazel servers of our own, for work that would disturb the user's checkout or analysis."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.invocation import COMMAND_LINE_ERROR
from orchestrator.model.errors import InfrastructureError, UsageError

_SERVERS = "testset-servers"
# Long enough for the next command of a script, and short enough to leave no gigabytes of memory in use.
_IDLE_SECONDS = 30
# Bazel's java.log holds the whole environment of every command. Its other logs can hold flags and tests' output.
_NO_LOGS = (f"--host_jvm_args=-Djava.util.logging.config.file={os.devnull}", "--nowrite_command_log")
# An event stream holds it too. An rc file's relative path would put one into our copy of the workspace.
_NO_RECORDS = (
    *("--build_event_json_file=", "--build_event_text_file=", "--build_event_binary_file="),
    *("--nogenerate_json_trace_profile", "--profile="),
)


@dataclass(frozen=True)
class Places:
    """Where the user's Bazel keeps its files."""

    output_base: Path
    install_base: Path

    @classmethod
    def of(cls, bazel: Bazel) -> "Places":
        answer = replace(bazel, flags=()).ask("info", "output_base", "install_base")
        found = dict(line.partition(": ")[::2] for line in os.fsdecode(answer.stdout).splitlines())
        if answer.exit_code or not {"output_base", "install_base"} <= found.keys():
            error = UsageError if answer.exit_code == COMMAND_LINE_ERROR else InfrastructureError
            raise error(f"Bazel does not say where it keeps its files:\n{answer.stderr}", "Check `bazel info`.")
        return cls(Path(found["output_base"]), Path(found["install_base"]))


def own_output_base(users_output_base: Path, name: str) -> Path:
    """Inside the user's: Bazel is known to work there, and the variables that repository rules record stay out of
    our cache folder, which CI jobs share.
    """
    is_ours = users_output_base.parent.name == _SERVERS
    return (users_output_base.parent if is_ours else users_output_base / _SERVERS) / name


def on_own_server(bazel: Bazel, output_base: Path) -> Bazel:
    """It keeps no log, and ends soon after its last use. Its analysis is ours to discard."""
    users = [flag for flag in bazel.startup_flags if flag not in _NO_LOGS]
    own = [f"--output_base={output_base}", f"--max_idle_secs={_IDLE_SECONDS}", *_NO_LOGS]
    flags = [*bazel.flags, *_NO_RECORDS, "--allow_analysis_cache_discard"]
    return replace(bazel, startup_flags=[*users, *own], flags=flags)
