"""Calls `bazel cquery` on the build that `bazel test` would make."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.bazel.client import Answer, Bazel, rc_line, write_rc
from orchestrator.bazel.invocation import COMMAND_LINE_ERROR
from orchestrator.system.scratch import scratch_folder

_FLAGS = (
    *("--keep_going", "--build_tag_filters=", "--universe_scope="),
    *("--noexperimental_explicit_aspects", "--proto:include_configurations"),
    # A query walks the analysis, so that must be kept. The caller has seen to it that it is for these flags.
    *("--track_incremental_state", "--keep_state_after_build", "--nodiscard_analysis_cache"),
    *("--allow_analysis_cache_discard", "--bes_backend=", "--build_event_json_file=", "--build_event_text_file="),
)


def ask_cquery(bazel: Bazel, expression: str, output: Sequence[str], first_events: int = 0) -> Answer:
    # Given as `bazel test` gets them, the flags configure the build alike, and Bazel's analysis is reused.
    plain, words = replace(bazel, flags=()), [*bazel.flags, *_FLAGS, "--build_event_binary_file=", *output]
    with scratch_folder() as scratch:
        (scratch / "query").write_text(expression, errors="surrogateescape")
        answer = plain.ask("cquery", *words, f"--query_file={scratch / 'query'}", first_events=first_events)
        if answer.exit_code != COMMAND_LINE_ERROR or not any(bazel.rc_patterns):
            return answer
        # `cquery` inherits an rc file's patterns for `test`, and takes them for a part of its expression. They come
        # after the words of `always` and before those of the last config, so those two wrap them in an idle string.
        wrapping = [rc_line("always", ["labels('"]), rc_line("cquery:testset_query", [f"', set()) + {expression}"])]
        wrapped = replace(plain, startup_flags=[*bazel.startup_flags, write_rc(scratch, wrapping)])
        return wrapped.ask("cquery", *words, "--config=testset_query", first_events=first_events)
