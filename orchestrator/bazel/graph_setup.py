"""Reads how Bazel was started out of the first events of a `cquery`."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from orchestrator.bazel.flags import BuildFlags, starlark_flags
from orchestrator.bazel.framing import StreamFollower
from orchestrator.bazel.graph import PathEraser, Setup, digest_of
from orchestrator.bazel.proto.query_pb2 import CommandLineEvent
from orchestrator.bazel.spelling import text_of
from orchestrator.model.errors import InfrastructureError

# The flags of the query itself, which say nothing about the build.
_QUERY_FLAG = re.compile(
    r"""--(no)?(
      output | consistent_labels | implicit_deps | tool_deps | proto:\w+ | transitions | query_file
    | build_manual_tests | expand_test_suites | allow_analysis_cache_discard | experimental_convenience_symlinks
    )(=|$)""",
    re.VERBOSE,
)
# The command line comes first. The rest of the stream repeats the whole answer, and would be slow to read.
_HEAD_EVENTS = 50


def setup_in(events: Path, root: Path) -> Setup:
    version, output_base = "", ""
    options: list[str] = []
    starlark: list[tuple[str, str]] = []
    rc_files: list[str] = []
    for event in islice(StreamFollower(events).new_events(), _HEAD_EVENTS):
        version = version or event.started.build_tool_version
        options += (option for option in event.options_parsed.cmd_line if not _QUERY_FLAG.match(option))
        starlark += starlark_flags(event.structured_command_line)
        view = CommandLineEvent.FromString(event.SerializeToString())
        rc_files += _values(b"--rc_source=", view.unstructured_command_line.args)
        output_base = next(_values(b"--output_base=", view.options_parsed.startup_options), output_base)
    if not version or not output_base:
        raise InfrastructureError("bazel cquery did not say how it was started", "Run the command again.")
    flags = BuildFlags.of(options)
    return Setup(
        bazel_version=version,
        flags=dict(flags.hashes),
        digest=_portable_digest(version, options, starlark, PathEraser(root, output_base)),
        inherited_variables=list(flags.inherited_variables),
        is_stamped=flags.is_stamped,
        rc_files=[path for path in rc_files if path != "client"],
        output_base=output_base,
    )


def _portable_digest(version: str, options: list[str], starlark: list[tuple[str, str]], eraser: PathEraser) -> str:
    built_in = BuildFlags.of(eraser.erase(option.encode()).decode() for option in options)
    in_starlark = sorted(eraser.erase(f"{name}={value}".encode()) for name, value in starlark)
    return digest_of([version.encode(), built_in.digest.encode(), *in_starlark]).hex()


def _values(flag: bytes, words: Iterable[bytes]) -> Iterator[str]:
    return (text_of(word.removeprefix(flag)) for word in words if word.startswith(flag))
