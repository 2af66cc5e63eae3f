"""What a command works with: the workspace, its settings, its history and its Bazel, each found when first needed."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import Store
from orchestrator.history.stores import LARGE_FILE_BYTES, history_files, open_store
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import EVERYTHING, Label
from orchestrator.model.settings import Settings
from orchestrator.report.terminal import Terminal
from orchestrator.system.config import load_settings
from orchestrator.system.files import write_atomically
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS, CONFIG_NAME, Workspace

if TYPE_CHECKING:
    from orchestrator.bazel.client import Bazel
    from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
    from orchestrator.checkout.lazy import LazyCheckout
    from orchestrator.system.codeowners import CodeOwners


STANDARD_STREAM = Path("-")


@dataclass(frozen=True)
class Options:
    """What any command may be told."""

    variant: str | None = None
    verbose: bool = False
    bazel: str | None = None
    startup_flags: Sequence[str] = ()
    target_pattern_file: Path | None = None
    bazel_words: Sequence[str] = ()
    """Those after `--`."""
    outputs: Mapping[str, Path] = field(default_factory=dict)
    """Where to write each format."""


class Project:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.cleanup = ExitStack()
        """Closed once the result is published."""
        self.workspace = Workspace.find()
        self.variant, self.verbose = options.variant or "", options.verbose
        self.output_files = list(options.outputs.values())
        if self.output_files.count(STANDARD_STREAM) > 1:
            raise UsageError("Only one report can go to standard output", "Give the others a file.")
        self.errors = Terminal(sys.stderr)
        self.out = self.errors if STANDARD_STREAM in self.output_files else Terminal(sys.stdout)
        """For people. It gives way to a report on standard output."""

    def warn(self, message: str) -> None:
        self.errors.line(("Warning: ", "yellow"), message)

    def write(self, destination: Path, content: bytes) -> None:
        """Write a report where an output option said to."""
        if destination == STANDARD_STREAM:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        else:
            write_atomically(destination, [content])

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.workspace.root / CONFIG_NAME, self.warn)

    @property
    def status_path(self) -> Path:
        return self.workspace.root / self.settings.status_file

    @cached_property
    def store(self) -> Store:
        self.protect_history(self.output_files)
        store = open_store(self.settings, self.workspace.root, self.variant, self.warn)
        size = self.status_path.stat().st_size if isinstance(store, StatusFile) and self.status_path.is_file() else 0
        if size > LARGE_FILE_BYTES:
            problem = f"{self.settings.status_file} is {size / 1e6:,.0f} MB, and every command reads all of it"
            self.warn(f"{problem}. To move it to SQLite: testset history move")
        return store

    @cached_property
    def owners(self) -> "CodeOwners":
        from orchestrator.system.codeowners import CodeOwners

        return CodeOwners.find(self.workspace.bazel_root, self.warn)

    def trusted(self, path: Path) -> Path:
        """The version of one of our files to judge by."""
        return path

    def protect_history(self, outputs: Sequence[Path]) -> None:
        """Refuse to write to a file in which the history is kept."""
        kept_in = {path.resolve() for path in history_files(self.settings, self.workspace.root)}
        for path in outputs:
            if path.resolve() in kept_in:
                raise UsageError(f"{path} holds the history, which this would overwrite", "Name another file.")

    @property
    def own_files(self) -> list[Path]:
        """What we write, and therefore must not take for a change to the code."""
        root, status, verification = self.workspace.root, self.status_path, self.settings.verification
        history = [status, status.with_name(f"{status.name}.lock"), *history_files(self.settings, root)]
        baselines = [root / verification.baseline_tests, root / verification.baseline_build]
        return [root / ".tests", *history, *baselines, *self.output_files]

    @property
    def bazel(self) -> "Bazel":
        return self._bazel_and_patterns[0]

    @property
    def bazel_if_any(self) -> "Bazel | None":
        try:
            return self.bazel
        except UsageError:
            if self.options.bazel:
                raise
            return None

    @cached_property
    def checkout(self) -> "LazyCheckout":
        """The workspace must be in a git repository."""
        from orchestrator.checkout.lazy import LazyCheckout

        return LazyCheckout(self.workspace.bazel_root, self.bazel, self.cleanup)

    def watch_bazel(self, on_event: "Callable[[BuildEvent], None]") -> None:
        """From now on, show `on_event` the events of every `bazel test`."""
        bazel, patterns = self._bazel_and_patterns
        self._bazel_and_patterns = replace(bazel, on_event=on_event), patterns

    def patterns(self, given: Sequence[str], default: Sequence[str] = (EVERYTHING,)) -> list[str]:
        """The command's arguments, then those of `--target-pattern-file`, then those after `--`."""
        patterns = list(given)
        if pattern_file := self.options.target_pattern_file:
            from orchestrator.bazel.arguments import read_pattern_file

            patterns += read_pattern_file(Path("/dev/stdin") if pattern_file == STANDARD_STREAM else pattern_file)
        words = self.options.bazel_words
        if words:
            patterns += self._bazel_and_patterns[1]
        # An empty pattern file means no tests, not all of them.
        has_file = pattern_file or any(word.startswith("--target_pattern_file") for word in words)
        if not has_file and all(pattern.startswith("-") for pattern in patterns):
            return [*default, *patterns]
        return patterns

    def resolve_tests(self, names: Sequence[str], include_unstored: bool = True) -> list[Label]:
        """The tests that TEST arguments name. Bazel is used if it is there, and only if it is needed."""
        from orchestrator.bazel.names import NameResolver

        resolver = NameResolver(self.store.labels(), self.workspace.package, lambda: self.bazel_if_any)
        return resolver.resolve(names, include_unstored)

    @cached_property
    def _bazel_and_patterns(self) -> tuple["Bazel", list[str]]:
        from orchestrator.bazel.arguments import split_arguments
        from orchestrator.bazel.client import Bazel
        from orchestrator.bazel.locate import find_bazel

        here, root = self.workspace.here, self.workspace.bazel_root
        executable = find_bazel(self.options.bazel, here)
        if not any((root / marker).is_file() for marker in BAZEL_ROOT_MARKERS):
            raise UsageError(f"{here} is not in a Bazel workspace", "Run the command below a MODULE.bazel.")
        bazel = Bazel(
            executable,
            folder=here if here.is_relative_to(root) else root,
            startup_flags=self.options.startup_flags,
            stall_timeout=self.settings.stall_timeout,
            verbose=self.verbose,
        )
        flags, patterns = split_arguments(self.options.bazel_words, bazel, here)
        return replace(bazel, flags=flags), patterns
