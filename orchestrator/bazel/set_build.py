"""Builds a set for the local runner, with the flags that `bazel test` would build it with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.invocation import BUILD_FAILURE, Invocation
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.system.scratch import scratch_folder

# Bazel still builds a test that a filter keeps from running.
_BUILD_ONLY = (
    *("--test_tag_filters=no_test_has_this_tag", "--nobuild_tests_only", "--build_tag_filters=", "--bes_backend="),
    *("--build_runfile_links", "--remote_download_outputs=toplevel", "--experimental_convenience_symlinks=normal"),
)
# How Bazel's client hands its server one word of a `test` or `test:CONFIG` line of an rc file.
_TEST_LINE = re.compile(r"\d+:test(?::[^=]*)?=(-.*)", re.DOTALL)


class BuildFailure(Exception):
    pass


@dataclass(frozen=True)
class TestOptions:
    values: Sequence[tuple[str, str]]
    """Each option's name and value, with rc files and configs expanded."""
    only_for_tests: frozenset[str]
    """The names of those that can change a result, and that an rc file gives only to `bazel test`."""


def options_of_test(bazel: Bazel) -> TestOptions:
    forms: dict[str, list[tuple[str, str]]] = {}

    def note(event: BuildEvent) -> None:
        if event.HasField("structured_command_line"):
            line = event.structured_command_line
            listed = (option for section in line.sections for option in section.option_list.option)
            forms[line.command_line_label] = [(option.option_name, option.option_value) for option in listed]

    _test(replace(bazel, on_event=note), [], ["--nobuild", "--bes_backend="])
    if "canonical" not in forms:
        raise InfrastructureError("Bazel did not say which flags it has", "Run the command again.")
    from_rc_files = (value for name, value in forms.get("original", ()) if name == "default_override")
    test_flags = [match[1] for word in from_rc_files if (match := _TEST_LINE.fullmatch(word))]
    # The lines of a config that is not in use are there too. A config that a `test` line asks for can hold anything.
    in_force = BuildFlags.of(test_flags).hashes.keys() & {name for name, _ in forms["canonical"]}
    configs = {"config" for flag in test_flags if flag.startswith("--config")}
    return TestOptions(forms["canonical"], frozenset(in_force | configs))


def build(bazel: Bazel, label: Label) -> Path | None:
    """Where the runfiles are if the label is a set. None if Bazel knows no such target."""
    with scratch_folder() as scratch:
        invocation = _test(bazel, [label], [*_BUILD_ONLY, f"--symlink_prefix={scratch}/"])
        binaries = (scratch / "bin").resolve()
    if invocation.failures.bad_patterns and not invocation.failures.has_broken_package:
        return None
    if invocation.exit_code == BUILD_FAILURE:
        result = invocation.result()
        causes = "\n".join([*result.unbuilt.values(), *result.build_errors])
        raise BuildFailure(f"{label} did not build, so none of its tests ran:\n{causes}")
    repository, _, package = labels.package_of(next(iter(invocation.requested), label)).partition("//")
    root = binaries / "external" / repository.lstrip("@") if repository else binaries
    return root / package / f"{labels.name_of(label)}.sh.runfiles"


def _test(bazel: Bazel, patterns: Sequence[str], flags: Sequence[str]) -> Invocation:
    invocation = Invocation()
    ending = bazel.test(patterns, flags, invocation)
    if infra_error := invocation.result(infra_error=ending.infra_error).infra_error:
        raise InfrastructureError(f"Bazel could not prepare the set: {infra_error}", "Run the command again.")
    return invocation
