"""What the aspects of `--aspects` read. No query shows that, so it is taken from a dump of Bazel's own graph.

The dump's format is not promised. One that is not understood is refused as a whole.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.spelling import text_of
from orchestrator.model import labels
from orchestrator.model.labels import Label

_TOP, _ASPECT, _TARGET, _FILE = "TOP_LEVEL_ASPECTS:", "ASPECT:", "CONFIGURED_TARGET:", "BZL_LOAD:KeyForBuild{"
_LABEL = re.compile(r"\{label=(.+?), (?:config|isBuildPrelude)=")
_ASPECT_LIST = re.compile(r"topLevelAspectsClasses=\[(.*?)\], topLevelAspectsParameters")


class UnknownAspects(Exception):
    pass


@dataclass(frozen=True)
class AspectNode:
    """An aspect on one target, or a .bzl file."""

    label: Label
    is_file: bool
    targets: Sequence[Label]
    """The tools, toolchains and other targets that it reads."""
    steps: Sequence[str]
    """The keys of the steps that it rests on."""


def aspect_steps(bazel: Bazel, aspects: Collection[str], targets: Collection[Label]) -> dict[str, AspectNode]:
    """Bazel must just have analysed the `targets` with these `aspects`. Raises `UnknownAspects`."""
    answer = bazel.ask("dump", "--skyframe=deps", f"--skykey_filter=^{_TOP},^{_ASPECT},^BZL_LOAD:")
    deps = _parsed(text_of(answer.stdout))
    # The server also remembers the aspects of earlier commands, such as an editor's.
    ours = [below for key, below in deps.items() if key.startswith(_TOP) and _applies(aspects, below)]
    if answer.exit_code or not ours:
        raise UnknownAspects
    pending = [key for below in ours for key in below if key.startswith(_ASPECT) and _label_in(key) in targets]
    steps: dict[str, AspectNode] = {}
    while pending:
        if (key := pending.pop()) not in steps:
            steps[key] = _step(key, deps)
            pending += steps[key].steps
    return steps


def _parsed(dump: str) -> dict[str, list[str]]:
    """Each key stands at the margin, with the keys that it depends on indented below it."""
    deps: dict[str, list[str]] = {}
    below: list[str] = []
    for line in filter(None, dump.split("\n")):
        if line.startswith(" "):
            below.append(line.strip())
        else:
            # Keys of this kind print as a hash code, which two of them can share.
            below = deps.setdefault(f"{line} {len(deps)}" if line.startswith(_TOP) else line.strip(), [])
    return deps


def _applies(aspects: Collection[str], below: Sequence[str]) -> bool:
    listed = (name for line in below if (found := _ASPECT_LIST.search(line)) for name in found[1].split(", "))
    return {*map(_short_name, listed)} == {*map(_short_name, aspects)}


def _short_name(aspect: str) -> str:
    """The part that is the same however the file's label is spelt."""
    return re.split("[:/]", aspect)[-1]


def _step(key: str, deps: Mapping[str, Sequence[str]]) -> AspectNode:
    label, is_file, below = _label_in(key), key.startswith(_FILE), deps.get(key)
    if below is None:
        raise UnknownAspects
    targets = {*_labels_in(below, _TARGET)}
    if not is_file and not targets:  # an aspect always depends on the target that it is on
        raise UnknownAspects
    return AspectNode(
        label, is_file, sorted(targets - {label}), [each for each in below if each.startswith((_ASPECT, _FILE))]
    )


def _labels_in(keys: Sequence[str], kind: str) -> Iterator[Label]:
    return (_label_in(key) for key in keys if key.startswith(kind))


def _label_in(key: str) -> Label:
    if not (found := _LABEL.search(key)):
        raise UnknownAspects
    return labels.normalize(found[1])
