"""With no base to ask: the unchanged tests that the patterns take now, and may not have taken before."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrator.bazel.existence import BUILD_FILES
from orchestrator.bazel.graph import Graph
from orchestrator.bazel.targets import STARLARK_SUFFIXES
from orchestrator.git import Repository
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.selection.base import Base
from orchestrator.selection.cochange import COMMITS_READ

_ABSOLUTE_LABEL = re.compile(r"""["'](@{0,2}//[^"'\n]+)["']""")
_WHOLE_FILES_THAT_DISABLE = (
    "-Gdisabled",
    "--patch",
    "--unified=1000000",
    "--no-color",
    "--no-ext-diff",
    "--no-renames",
)


def joined_tests(base: Base, graph: Graph, altered: Mapping[str, Path]) -> dict[Label, tuple[Path, str]]:
    """`altered` has the packages that the change can redefine, each with the file that does it. So has the answer."""
    catalog = base.found.catalog
    joined = {}
    for holder in (*catalog.suites, *catalog.sets, *catalog.wrappers):
        if file := altered.get(labels.package_of(holder)):
            for test in catalog.tests_under(holder):
                if holder in catalog.wrappers or not _is_taken_by_itself(test, base, graph):
                    joined[test] = file, f"the test may have joined {holder}"
    definitions = (file for file in base.change.files if file.name in BUILD_FILES or file.suffix in STARLARK_SUFFIXES)
    if repository := base.change.repository:
        for file, label in _once_disabled(repository, [*definitions]):
            for test in catalog.tests_under(label):
                joined[test] = file, "it may have disabled the test until now"
    return {test: why for test, why in joined.items() if test in graph.places}


def _is_taken_by_itself(test: Label, base: Base, graph: Graph) -> bool:
    """Whether a wildcard takes the test, whatever suites it is in."""
    package = "/".join(base.bazel.folder.relative_to(base.root).parts)
    patterns = base.found.patterns
    matching = [each for each in patterns if labels.matches(labels.absolute(each.removeprefix("-"), package), test)]
    is_manual = any("manual" in graph.nodes[place].tags for place in graph.places.get(test, ()))
    return bool(matching) and not matching[-1].startswith("-") and not is_manual


def _once_disabled(repository: Repository, files: list[Path]) -> Iterator[tuple[Path, Label]]:
    """The labels in those of the files that have lately lost or gained a `disabled`."""
    names = {str(file.relative_to(repository.top)): file for file in files if file.is_relative_to(repository.top)}
    if not names or not (commits := repository.ask("rev-list", f"--max-count={COMMITS_READ}", "HEAD", "--")):
        return
    wanted = (*_WHOLE_FILES_THAT_DISABLE, "--", *names)
    log = ("log", "--stdin", "--no-walk", "--no-follow", "--no-show-signature", "--format=")
    patches = repository.entries("--literal-pathspecs", *log, *wanted, feed=f"{commits}\n")
    patches += repository.entries("--literal-pathspecs", "diff-index", "HEAD", *wanted)
    for patch in "".join(patches).split("diff --git ")[1:]:
        header = patch.partition("\n")[0]
        file = next((file for name, file in names.items() if header.endswith(f"/{name}")), files[0])
        yield from ((file, labels.normalize(label)) for label in _ABSOLUTE_LABEL.findall(patch))
