"""Calls Bazel with the user's flags, and never leaves it running."""

import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO

from orchestrator.bazel.framing import StreamFollower, UnreadableStream
from orchestrator.bazel.invocation import COMMAND_LINE_ERROR, ORDERLY_EXITS, Invocation
from orchestrator.bazel.locate import bazel_environment
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.system import interrupts
from orchestrator.system.logs import tail_of
from orchestrator.system.scratch import scratch_folder

_POLL_SECONDS = 0.02
_GRACE_SECONDS = 15
# Well under what any system allows a command line.
_ARGUMENT_BYTES_LIMIT = 100_000
_PARTIAL_QUERY_RESULT = 3
_QUERY_FAILURE = 7
_PLACEHOLDER = "//testset_placeholder:all"
# Filters empty an answer, and on Bazel 7 the lack of INFO lines now and then corrupts one.
_SHOW_THE_ANSWER = "--ui_event_filters=+info,+stdout,+stderr,+error"


@dataclass(frozen=True)
class CallEnd:
    stopped_early: bool = False
    infra_error: str | None = None


@dataclass(frozen=True)
class Answer:
    stdout: bytes
    stderr: str
    """Its last lines."""
    exit_code: int
    events: Sequence[BuildEvent] = ()


@dataclass(frozen=True)
class Bazel:
    executable: Path
    folder: Path
    """Where it is started, which is where relative patterns and paths start from."""
    startup_flags: Sequence[str] = ()
    flags: Sequence[str] = ()
    """The user's flags for `bazel test`, each one word."""
    stall_timeout: float = 7200
    verbose: bool = False
    """Let Bazel write to our standard error."""
    on_event: Callable[[BuildEvent], None] | None = None
    """Shown every event of every `bazel test`."""
    command: str = "test"
    """Or `coverage`."""

    def ask(self, command: str, *arguments: str, first_events: int = 0) -> Answer:
        """Run a command other than `test`, with those of the user's flags that it understands.

        The answer holds as many of its `first_events` as are asked for.
        """
        with scratch_folder() as scratch, closing(StreamFollower(scratch / "events")) as stream:
            # Bazel skips a `common` flag that a command lacks, and wants each config to be defined for the command.
            configs = [flag.partition("=")[2] for flag in self.flags if flag.startswith("--config=")]
            lines = [f"common:{config} --logging=3" for config in configs] + [rc_line("common", self.flags)]
            rc = [write_rc(scratch, lines)] if self.flags else []
            words = [*rc, command, *arguments, _SHOW_THE_ANSWER, *(_event_flags(scratch) if first_events else ())]
            with (scratch / "out").open("w+b") as out, self._started(words, scratch, out) as bazel:
                code = self._wait(bazel, stream)
                out.seek(0)
                events = list(islice(stream.new_events(), first_events))
                return Answer(out.read(), tail_of(scratch / "stderr"), code, events)

    def query(self, expression: str, *options: str) -> Answer:
        """Run a query. Broken packages and unknown targets are left out, and give a non-zero exit code."""
        with scratch_folder() as scratch:
            (scratch / "query").write_text(expression, errors="surrogateescape")
            answer = self.ask("query", "--keep_going", f"--query_file={scratch / 'query'}", *options)
        if answer.exit_code == COMMAND_LINE_ERROR:
            raise _refusal(answer.stderr)
        if answer.exit_code not in (*ORDERLY_EXITS, _PARTIAL_QUERY_RESULT, _QUERY_FAILURE):
            raise InfrastructureError(f"bazel query exited with {answer.exit_code}:\n{answer.stderr}")
        return answer

    def test(
        self,
        patterns: Sequence[str],
        flags: Sequence[str],
        invocation: Invocation,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> CallEnd:
        """Run `bazel test` on just these patterns, feeding its events to `invocation` as they are written.

        `flags` outrank the user's.
        """
        # A pattern file is cut at `#`, and Bazel refuses one beside the patterns of an rc file.
        if not any("#" in pattern for pattern in patterns):
            try:
                return self._test(flags, invocation, should_stop, in_file=patterns)
            except UsageError:
                if not any(self.rc_patterns):
                    raise
        theirs = [f"-{pattern}" for some in self.rc_patterns for pattern in some if not pattern.startswith("-")]
        ending = self._test(flags, invocation, should_stop, in_rc=[*theirs, *patterns])
        invocation.overrode_rc_patterns = any(self.rc_patterns)
        return ending

    @cached_property
    def rc_patterns(self) -> tuple[Sequence[str], Sequence[str]]:
        """The patterns that rc files and configs put before those of the command line, and after them."""
        asked = Invocation()
        with suppress(UsageError):
            self._test(["--nobuild", "--noanalyze", "--bes_backend="], asked, lambda: False, in_command=[_PLACEHOLDER])
        if _PLACEHOLDER not in asked.patterns:
            return (), ()
        place = asked.patterns.index(_PLACEHOLDER)
        return asked.patterns[:place], asked.patterns[place + 1 :]

    def _test(
        self,
        flags: Sequence[str],
        invocation: Invocation,
        should_stop: Callable[[], bool],
        in_file: Sequence[str] | None = None,
        in_rc: Sequence[str] = (),
        in_command: Sequence[str] = (),
    ) -> CallEnd:
        with scratch_folder() as scratch, closing(StreamFollower(scratch / "events")) as stream:
            startup = []
            if in_rc or sum(map(len, flags)) > _ARGUMENT_BYTES_LIMIT:
                # The last config has the last word.
                startup = [write_rc(scratch, [rc_line("test:testset_round", [*flags, "--", *in_rc])])]
                flags = ["--config=testset_round"]
            # Without its error lines, a broken package could not be named.
            arguments = [
                *startup,
                self.command,
                "--keep_going",
                "--test_keep_going",
                *self.flags,
                "--ui_event_filters=+error",
            ]
            arguments += [*flags, *_event_flags(scratch), *in_command]
            if in_file is not None:
                (scratch / "patterns").write_text("".join(f"{line}\n" for line in in_file), errors="surrogateescape")
                arguments.append(f"--target_pattern_file={scratch / 'patterns'}")
            with self._started(arguments, scratch) as bazel:
                ending = self._follow(bazel, stream, invocation, should_stop)
            if ending.stopped_early or ending.infra_error:
                return ending
            if bazel.returncode == COMMAND_LINE_ERROR:
                raise _refusal(tail_of(scratch / "stderr"))
            if bazel.returncode != invocation.exit_code and bazel.returncode not in ORDERLY_EXITS:
                return CallEnd(
                    infra_error=f"Bazel exited with {bazel.returncode}\n{tail_of(scratch / 'stderr')}".strip()
                )
            if invocation.is_complete and bazel.returncode not in (0, invocation.exit_code):
                invocation.exit_code = bazel.returncode  # the process has the last word
            return ending

    def _wait(self, bazel: subprocess.Popen[bytes], stream: StreamFollower) -> int:
        # With a timeout, `wait` polls, and would add up to 50 ms to every call.
        waiter = threading.Thread(target=bazel.wait, daemon=True)
        waiter.start()
        deadline = time.monotonic() + self.stall_timeout
        while bazel.returncode is None:
            if time.monotonic() > deadline:
                raise InfrastructureError(self._stall_message(), "Run the command again.")
            waiter.join(_POLL_SECONDS)
            stream.claim()
        return bazel.returncode

    def _follow(
        self,
        bazel: subprocess.Popen[bytes],
        stream: StreamFollower,
        invocation: Invocation,
        should_stop: Callable[[], bool],
    ) -> CallEnd:
        heard_at = time.monotonic()
        ending = None
        while True:
            exited = _exits_within(bazel, _POLL_SECONDS)
            try:
                for event in stream.new_events():
                    invocation.add(event)
                    if self.on_event:
                        self.on_event(event)
                    if not event.HasField("progress"):  # a stalled Bazel still prints its clock
                        heard_at = time.monotonic()
            except UnreadableStream as error:
                # While Bazel runs, it may yet start the build again, with a new stream.
                if exited:
                    return CallEnd(infra_error=f"Bazel's event stream is unreadable {error}")
            if exited:
                return ending or CallEnd()
            if interrupts.interrupted() or should_stop():
                ending = CallEnd(stopped_early=True)
                _stop(bazel)
            elif time.monotonic() - heard_at > self.stall_timeout:
                ending = CallEnd(infra_error=self._stall_message())
                _stop(bazel)

    @contextmanager
    def _started(
        self, arguments: Sequence[str], scratch: Path, stdout: IO[bytes] | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        with (scratch / "stderr").open("wb") as stderr:
            try:
                bazel = subprocess.Popen(
                    [self.executable, *self.startup_flags, *arguments],
                    cwd=self.folder,
                    env=bazel_environment(),
                    stdin=subprocess.DEVNULL,
                    stdout=stdout or (2 if self.verbose else subprocess.DEVNULL),
                    stderr=2 if self.verbose and not stdout else stderr,
                    # Out of the terminal's reach, so that it gets one interrupt, from us, and stops in good order.
                    start_new_session=True,
                )
            except OSError as error:
                hint = "Check --bazel or $BAZEL."
                raise InfrastructureError(f"{self.executable}: cannot be run: {error.strerror}", hint) from error
            try:
                yield bazel
            finally:
                _stop(bazel)

    def _stall_message(self) -> str:
        return f"Bazel made no progress for {self.stall_timeout:g} seconds (stall_timeout), and was ended"


def _stop(bazel: subprocess.Popen[bytes]) -> None:
    """Interrupt Bazel as a user would: once, then twice more, which makes it kill its server."""
    steps = ((signal.SIGINT, _GRACE_SECONDS), (signal.SIGINT, 1), (signal.SIGINT, 5), (signal.SIGKILL, _GRACE_SECONDS))
    for number, patience in steps:
        if bazel.poll() is not None:
            return
        with suppress(ProcessLookupError):
            os.killpg(bazel.pid, number)
        _exits_within(bazel, patience)


def _exits_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _event_flags(scratch: Path) -> list[str]:
    return [f"--build_event_binary_file={scratch / 'events'}", "--nobuild_event_binary_file_path_conversion"]


def rc_line(command: str, flags: Sequence[str]) -> str:
    # In an rc file a backslash escapes the next character even inside quotes.
    return " ".join([command, *(shlex.quote(flag.replace("\\", "\\\\")) for flag in flags if "\n" not in flag)])


def write_rc(scratch: Path, lines: Sequence[str]) -> str:
    (scratch / "bazelrc").write_text("\n".join(lines) + "\n", errors="surrogateescape")
    return f"--bazelrc={scratch / 'bazelrc'}"


def _refusal(stderr: str) -> UsageError:
    errors = [line for line in stderr.splitlines() if "ERROR" in line or "FATAL" in line]
    problem = "\n".join(["Bazel refused the command:", *(errors or stderr.splitlines())])
    return UsageError(problem, "Check the patterns, the flags after --, and that this is a Bazel workspace.")
