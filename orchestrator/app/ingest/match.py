"""Matches a saved stream against this workspace: which of its tests would run here just as they did there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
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
_DIFFERS_IN = "the stream differs from this workspace in"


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


def batches(streams: Iterable[SavedStream]) -> list[list[SavedStream]]:
    """Streams that one Bazel command could have made: every test is run equally often, and not for coverage."""
    found: defaultdict[object, list[SavedStream]] = defaultdict(list)
    for stream in streams:
        theirs = stream.invocation
        counts = {theirs.run_counts.get(test, 1) for test in (*theirs.tests, *stream.result.executions)}
        is_plain = len(counts) == 1 and theirs.command != "coverage"
        found[counts.pop() if is_plain else theirs].append(stream)
    return list(found.values())


class Matcher:
    def __init__(self, project: Project, origins: StreamOrigins) -> None:
        self._project = project
        self._origins = origins
        self._own: dict[str, Invocation] = {}
        self._inputs: list[FingerprintsFirst] = []
        self._notes: list[str] = []

    def match(self, streams: Sequence[SavedStream]) -> list[Match]:
        """The streams must be of one of the `batches`. Bazel is asked about all of them at once."""
        from orchestrator.app.inputs import inputs_of, withheld_notes
        from orchestrator.bazel.provenance import Provenance

        bazel = self._bazel_for(streams[0].invocation)
        own = self._own_invocation(bazel)
        tests = {stream.invocation: _tests_of(stream) for stream in streams}
        unlike = {theirs: why for theirs in tests if (why := self._difference(theirs, own))}
        alike = {theirs: some for theirs, some in tests.items() if theirs not in unlike}
        provenance = Provenance(bazel, self._project.workspace.bazel_root, alike) if alike else None
        differences = {theirs: dict.fromkeys(tests[theirs], why) for theirs, why in unlike.items()}
        for stream in streams:
            if provenance and (theirs := stream.invocation) in alike:
                differences[theirs] = provenance.differences(theirs, partial(self._checkout_change, stream))
        same = {theirs: [test for test in tests[theirs] if test not in differences[theirs]] for theirs in tests}
        analysed = set().union(*same.values())
        self._inputs.append(inputs := inputs_of(self._project, own.flags, own.bazel_version, analysed))
        identified = inputs.identify(analysed)
        matches = []
        for stream in streams:
            theirs, why_not = stream.invocation, differences[stream.invocation]
            self._notes += withheld_notes({test: f"{_DIFFERS_IN} {why}" for test, why in why_not.items()})
            origin = self._origins.foreign_origin(stream, why_not)
            origin = replace(origin, inputs={**origin.inputs, **{test: identified[test] for test in same[theirs]}})
            rerun_with = provenance.bazel if provenance and theirs in alike else bazel
            matches.append(Match(rerun_with, own.flags, inputs, origin, why_not, _can_make_up(stream, bazel)))
        return matches

    def notes(self) -> list[str]:
        """Why some tests' runs have no fingerprint."""
        return [*self._notes, *(note for inputs in self._inputs for note in inputs.notes())]

    def _bazel_for(self, theirs: Invocation) -> "Bazel":
        bazel = replace(self._project.bazel, flags=[*self._project.bazel.flags, *_SPARE_THE_STREAMS])
        if theirs.command == "coverage":
            return replace(bazel, command="coverage", flags=[*bazel.flags, _SPARE_THE_REPORT])
        return bazel

    def _own_invocation(self, bazel: "Bazel") -> Invocation:
        """What Bazel says of the flags with which we would rerun."""
        if bazel.command not in self._own:
            ending = bazel.test([], ["--nobuild", "--bes_backend="], own := Invocation())
            if ending.infra_error or not own.is_complete:
                raise InfrastructureError(f"{ending.infra_error or own.result().infra_error}")
            self._own[bazel.command] = own
        return self._own[bazel.command]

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


def _tests_of(stream: SavedStream) -> list[Label]:
    return [
        test for test in {*stream.result.executions, *stream.unfinished_tests} if test not in stream.invocation.sets
    ]


def _can_make_up(stream: SavedStream, bazel: "Bazel") -> bool:
    from orchestrator.bazel.discovery import pattern_problems
    from orchestrator.bazel.targets import suite_errors

    result, patterns = stream.result, stream.invocation.patterns
    if result.build_errors or result.unbuilt:
        return False
    # Once Bazel has failed for another reason, nothing in its stream tells of a broken package or suite.
    return not result.infra_error or (
        stream.lost_only_tests and not any(ask(bazel, patterns) for ask in (pattern_problems, suite_errors))
    )
