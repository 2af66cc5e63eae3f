"""Matches a saved stream against this workspace: which of its tests would run here just as they did there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from orchestrator.app.ingest.origin import StreamOrigins
from orchestrator.app.project import Project
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import SavedStream
from orchestrator.engine.driver import Inputs
from orchestrator.engine.session import Origin
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label

if TYPE_CHECKING:
    from orchestrator.app.inputs import FingerprintsFirst
    from orchestrator.bazel.client import Bazel

# A .bazelrc, or the flags after --, may name the very file that was ingested.
_SPARE_THE_STREAMS = ("--build_event_json_file=", "--build_event_text_file=")
# The report of a few reruns must not replace that of the whole suite.
_SPARE_THE_REPORT = "--combined_report=none"


@dataclass(frozen=True)
class Match:
    bazel: "Bazel"
    """Runs tests as the stream did."""
    flags: BuildFlags
    inputs: Inputs
    origin: Origin
    differences: Mapping[Label, str]
    """For each test that is not shown to have the same inputs here, why."""
    can_make_up: bool
    """Whether running the lost tests would make up for all that went wrong."""


class Matcher:
    def __init__(self, project: Project, origins: StreamOrigins) -> None:
        self._project = project
        self._origins = origins
        self._own: dict[str, Invocation] = {}
        self._inputs: dict[str, FingerprintsFirst] = {}
        self._notes: list[str] = []

    def match(self, stream: SavedStream) -> Match:
        from orchestrator.app.inputs import withheld_notes
        from orchestrator.bazel.discovery import pattern_problems
        from orchestrator.bazel.provenance import Provenance, trace
        from orchestrator.bazel.targets import suite_errors

        theirs, result = stream.invocation, stream.result
        tests = [test for test in {*result.executions, *stream.unfinished_tests} if test not in theirs.sets]
        bazel = self._bazel_for(theirs)
        own, inputs = self._ask(bazel)
        if difference := self._difference(theirs, own):
            found = Provenance(bazel, dict.fromkeys(tests, difference))
        else:
            root = self._project.workspace.bazel_root
            found = trace(bazel, root, theirs, tests, lambda: self._checkout_change(stream))
        origin = self._origins.foreign_origin(stream, found.differences)
        why_not = {test: f"the stream differs from this workspace in {why}" for test, why in found.differences.items()}
        self._notes += withheld_notes(why_not)
        same = inputs.identify(test for test in tests if test not in found.differences)
        is_whole = not (result.build_errors or result.unbuilt) and (
            # Once Bazel has failed for another reason, nothing in its stream tells of a broken package or suite.
            not result.infra_error
            or (
                stream.lost_only_tests
                and not any(ask(bazel, theirs.patterns) for ask in (pattern_problems, suite_errors))
            )
        )
        origin = replace(origin, inputs={**origin.inputs, **same})
        return Match(found.bazel, own.flags, inputs, origin, found.differences, is_whole)

    def notes(self) -> list[str]:
        """Why some tests' runs have no fingerprint."""
        return [*self._notes, *(note for inputs in self._inputs.values() for note in inputs.notes())]

    def _bazel_for(self, theirs: Invocation) -> "Bazel":
        bazel = replace(self._project.bazel, flags=[*self._project.bazel.flags, *_SPARE_THE_STREAMS])
        if theirs.command == "coverage":
            return replace(bazel, command="coverage", flags=[*bazel.flags, _SPARE_THE_REPORT])
        return bazel

    def _ask(self, bazel: "Bazel") -> tuple[Invocation, Inputs]:
        """What Bazel says of the flags with which we would rerun, and how runs with those are identified."""
        from orchestrator.app.inputs import inputs_of

        if bazel.command not in self._own:
            ending = bazel.test([], ["--nobuild", "--bes_backend="], own := Invocation())
            if ending.infra_error or not own.is_complete:
                raise InfrastructureError(f"{ending.infra_error or own.result().infra_error}")
            self._own[bazel.command] = own
            self._inputs[bazel.command] = inputs_of(self._project, own.flags, own.bazel_version)
        return self._own[bazel.command], self._inputs[bazel.command]

    def _difference(self, theirs: Invocation, own: Invocation) -> str:
        differences = [self._origins.commit_difference(theirs)]
        if theirs.command_line.saw_options and (flags := theirs.flags.differences(own.flags)):
            differences.append(f"the build flags ({', '.join(flags)}); give those of the stream after --")
        if theirs.bazel_version != own.bazel_version:
            differences.append("the version of Bazel")
        return ", and in ".join(filter(None, differences))

    def _checkout_change(self, stream: SavedStream) -> str:
        if not stream.invocation.command_line.saw_options:
            return "the build flags, for all that the stream shows of them"
        return self._origins.checkout_change(stream)
