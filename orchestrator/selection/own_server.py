"""What our own Bazel servers have in common."""

import os
from dataclasses import replace
from pathlib import Path

from orchestrator.bazel.client import Bazel

# Long enough for the next command of a script, and short enough to leave no gigabytes of memory in use.
_IDLE_SECONDS = 30
# Bazel's java.log holds the whole environment of every command. Its other logs can hold flags and tests' output.
_NO_LOGS = (f"--host_jvm_args=-Djava.util.logging.config.file={os.devnull}", "--nowrite_command_log")
# An event stream holds it too. An rc file's relative path would put one into our copy of the workspace.
_NO_RECORDS = (
    *("--build_event_json_file=", "--build_event_text_file=", "--build_event_binary_file="),
    *("--nogenerate_json_trace_profile", "--profile="),
)


def on_own_server(bazel: Bazel, output_base: Path) -> Bazel:
    """It keeps no log, and ends soon after its last use."""
    users = [flag for flag in bazel.startup_flags if flag not in _NO_LOGS]
    own = [f"--output_base={output_base}", f"--max_idle_secs={_IDLE_SECONDS}", *_NO_LOGS]
    return replace(bazel, startup_flags=[*users, *own], flags=[*bazel.flags, *_NO_RECORDS])


def bazel_place(bazel: Bazel, key: str) -> Path | None:
    """A folder that `bazel info` names."""
    answer = replace(bazel, flags=()).ask("info", key)
    return None if answer.exit_code else Path(os.fsdecode(answer.stdout).removesuffix("\n"))
