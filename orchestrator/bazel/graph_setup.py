"""Reads how Bazel was started out of the first events of a `cquery`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from orchestrator.bazel.flags import BuildFlags, canonical_options, starlark_flags
from orchestrator.bazel.graph import PathEraser, Setup, digest_of
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.bazel.proto.query_pb2 import CommandLineEvent
from orchestrator.bazel.spelling import text_of
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.text import repair_encoding

# The flags that a query has or sets for itself, which change no target.
_QUERY_FLAG = re.compile(
    r"""--(no)?(
      output | output_file | consistent_labels | proto:\w+ | graph:\w+ | starlark:\w+ | transitions | query_file
    | (implicit|tool|host|nodep|aspect)_deps | include_aspects | experimental_explicit_aspects | (infer_)?universe_scope
    | relative_locations | line_terminator_null | incompatible_package_group_includes_double_slash
    | show_config_fragments | include_config_fragments_provider | build_manual_tests | expand_test_suites
    | (experimental_)?convenience_symlinks | allow_analysis_cache_discard | discard_analysis_cache
    | track_incremental_state | keep_state_after_build
    )([= ]|$)""",
    re.VERBOSE,
)
# `bazel test` sets these itself under --test_output=streamed, and `cquery` does not.
_SET_FOR_STREAMING = ("test_sharding_strategy", "test_strategy")
# Bazel does this unasked for a checkout there, so it belongs to the checkout's path.
_SHOWS_TMP = re.compile(r"--sandbox_add_mount_pair='?/tmp/[^/:]+")
_COMMAND_FLAGS = ("run_under", "workspace_status_command")
_FILE_FLAGS = ("platform_mappings", "shell_executable", "fdo_optimize", "downloader_config")
_DEFAULT_FILES = ("platform_mappings",)


def setup_in(events: Iterable[BuildEvent], root: Path) -> Setup:
    version, output_base = "", ""
    options: list[str] = []
    starlark: list[tuple[str, str]] = []
    rc_files: list[str] = []
    values: dict[str, list[str]] = {}
    for event in events:
        version = version or event.started.build_tool_version
        options += (option for option in event.options_parsed.cmd_line if not _QUERY_FLAG.match(option))
        starlark += starlark_flags(event.structured_command_line)
        for name, value in canonical_options(event.structured_command_line):
            values.setdefault(name.removeprefix("experimental_"), []).append(repair_encoding(value))
        view = CommandLineEvent.FromString(event.SerializeToString())
        rc_files += _values(b"--rc_source=", view.unstructured_command_line.args)
        output_base = next(_values(b"--output_base=", view.options_parsed.startup_options), output_base)
    if not version or not output_base:
        raise InfrastructureError("bazel cquery did not say how it was started", "Run the command again.")
    flags = BuildFlags.of(options)
    streams_output = values.get("test_output", [""])[-1].lower() == "streamed"
    if streams_output:  # shards then run as one, which can change a result
        options.append("--test_sharding_strategy=disabled")
    return Setup(
        bazel_version=version,
        flags=dict(flags.hashes),
        digest=_portable_digest(version, options, starlark, PathEraser(root, output_base)),
        inherited_variables=list(flags.inherited_variables),
        is_stamped=flags.is_stamped,
        rc_files=[path for path in rc_files if path != "client"],
        output_base=output_base,
        files=[str(root / name.removeprefix("%workspace%/")) for name in _named_files(values, root)],
        aspects=_listed(values, "aspects"),
        registered=_listed(values, "extra_toolchains", "extra_execution_platforms"),
        streams_output=streams_output,
    )


def flags_that_differ(setup: Setup, of_test: BuildFlags) -> list[str]:
    """By name: those in which the query was not started as `bazel test` is."""
    names = {name for name, _ in setup.flags.items() ^ of_test.hashes.items()}
    names -= {*_SET_FOR_STREAMING} if setup.streams_output else set()
    # The flags that are defined in Starlark are not listed with the others, and the setup has its own record.
    return sorted(f"--{name}" for name in names if "/" not in name and not _QUERY_FLAG.match(f"--{name}"))


def _listed(values: Mapping[str, list[str]], *flags: str) -> list[str]:
    return sorted({item for flag in flags for value in values.get(flag, ()) for item in value.split(",") if item})


def _named_files(values: Mapping[str, list[str]], root: Path) -> Iterator[str]:
    yield from _DEFAULT_FILES
    yield from filter(None, (value for flag in _FILE_FLAGS for value in values.get(flag, ())[-1:]))
    for command in (value for flag in _COMMAND_FLAGS for value in values.get(flag, ())[-1:]):
        for place, word in enumerate(re.findall(r"""[^\s'"]+""", command)):
            # The program or its script may have been deleted. A later word that is no file may be a secret.
            is_path = place < 2 and "=" not in word and not word.startswith(("//", "@"))
            if is_path or os.path.isfile(root / word):  # noqa: PTH113 (this one takes a name that is too long)
                yield word


def _portable_digest(version: str, options: list[str], starlark: list[tuple[str, str]], eraser: PathEraser) -> str:
    built_in = BuildFlags.of(eraser.erase(each.encode()).decode() for each in options if not _SHOWS_TMP.fullmatch(each))
    in_starlark = sorted(eraser.erase(f"{name}={value}".encode()) for name, value in starlark)
    return digest_of([version.encode(), built_in.digest.encode(), *in_starlark]).hex()


def _values(flag: bytes, words: Iterable[bytes]) -> Iterator[str]:
    return (text_of(word.removeprefix(flag)) for word in words if word.startswith(flag))
