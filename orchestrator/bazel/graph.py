"""The build graph as Bazel configured it, and digests that change when anything under a target does."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from orchestrator.model.labels import Label

Digest = bytes

_DIGEST_BYTES = 16


class Node(msgspec.Struct, array_like=True, gc=False):
    """A target in one configuration, or an aspect of the command line on that target."""

    label: Label
    definition: Digest | None
    """Covers a rule's attributes and the .bzl files that define its kind. None where something of it is unknown."""
    deps: list[int] = []
    """Places in the graph, all before this node's own."""
    path: str = ""
    """Where a source file is."""
    tags: list[str] = []
    inherited_variables: list[str] = []
    is_stamped: bool = False
    unchosen: list[Label] = []
    """What the branches of `select()` that were not taken name."""


class Setup(msgspec.Struct):
    """What Bazel was started with. Values of flags can be secrets, so only hashes of them are kept."""

    bazel_version: str = ""
    flags: dict[str, str] = {}
    """As in `BuildFlags.hashes`."""
    digest: str = ""
    """Of the version and all flags that matter, in any checkout path."""
    inherited_variables: list[str] = []
    is_stamped: bool = False
    rc_files: list[str] = []
    output_base: str = ""
    files: list[str] = []
    """What flags name by path, such as the platform mappings. Some may not exist."""
    aspects: list[str] = []
    registered: list[str] = []
    """The patterns of toolchains and execution platforms that flags add."""
    streams_output: bool = False


class Graph(msgspec.Struct, dict=True):
    nodes: list[Node]
    """Dependencies first."""
    setup: Setup
    doubt: str = ""
    """Why any target may read more than the graph shows."""

    @cached_property
    def places(self) -> dict[Label, list[int]]:
        """Where each label is: once for each of its configurations."""
        places: dict[Label, list[int]] = {}
        for place, node in enumerate(self.nodes):
            places.setdefault(node.label, []).append(place)
        return places

    def digests(self, own_digests: Iterable[Digest | None]) -> list[Digest | None]:
        """For each node, a digest of it and all under it; None if any of those has no digest of its own."""
        digests: list[Digest | None] = []
        for node, own in zip(self.nodes, own_digests, strict=True):
            below = {digests[dep] for dep in node.deps}
            digests.append(digest_of([own, *sorted(filter(None, below))]) if own and None not in below else None)
        return digests


class PathEraser:
    """Takes the paths of this checkout out of text, so that a digest is the same in any other."""

    def __init__(self, root: Path, output_base: str) -> None:
        # The longer goes first, since one may hold the other.
        self._paths = sorted([os.fsencode(root), os.fsencode(output_base)], key=len, reverse=True)
        self._whole_path = re.compile(rb"(?:%b)(?![\w.+~-])" % b"|".join(map(re.escape, self._paths)))

    def finds_any(self, text: bytes) -> bool:
        return any(map(text.__contains__, self._paths))

    def erase(self, text: bytes) -> bytes:
        return self._whole_path.sub(b"%checkout%", text)


def folder_of(package: str, root: Path, output_base: str) -> Path:
    """A package is named as in a label: `//a/b`, or `@@repository//a/b`."""
    repository, _, folder = package.partition("//")
    return (Path(output_base, "external", repository.lstrip("@")) if repository else root) / folder


def digest_of(parts: Iterable[bytes]) -> Digest:
    """The parts must delimit themselves, or hold no NUL."""
    return hashlib.sha256(b"\0".join(parts)).digest()[:_DIGEST_BYTES]


def digest_of_variables(names: Iterable[str]) -> Digest:
    return digest_of(ascii((name, os.environ.get(name))).encode() for name in names)
