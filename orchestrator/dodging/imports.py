"""The files that a file imports."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import Any

from orchestrator.dodging import paths
from orchestrator.dodging.data import table
from orchestrator.dodging.snapshots import Snapshot

_MAX_MODULES = 100
_GO_IMPORT = re.compile(r'(?m)^(?:import |\t)(?:([\w.]+) )?"((?!.*testify)(?:\w[\w.-]*/)+(\w+))"')


class Imports:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._listings: dict[str, frozenset[str]] = {}

    def of(self, path: str, text: str) -> Iterator[str]:
        if path.endswith(".go"):
            yield from self._go_packages(text)
        elif (language := paths.language_of(path)) and (style := table("imports").get(language.name)):
            for module in islice(dict.fromkeys(_modules(text, style)), _MAX_MODULES):
                files = [file.format(module, suffix=path.rpartition(".")[2]) for file in style["files"]]
                if paths.is_script(path):  # what precedes a script's name is often a variable
                    files.append(module.rpartition("/")[2])
                above = paths.folders_above(path)[: 1 if module.startswith(".") else None]
                places = product(above, style.get("roots", [""]), files)
                candidates = (posixpath.normpath(paths.join(folder, root + file)) for folder, root, file in places)
                yield from islice(filter(self._exists, candidates), 1)

    def listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            is_there = not folder or self._exists(folder, "/")
            self._listings[folder] = frozenset(self._snapshot.names(folder) if is_there else ())
        return self._listings[folder]

    def _exists(self, path: str, ending: str = "") -> bool:
        folder, _, name = path.rpartition("/")
        return not path.startswith("/") and name + ending in self.listing(folder)

    def _go_packages(self, text: str) -> Iterator[str]:
        """Those that are named for testing, or are handed the test. Where the module begins is found by trying."""
        given_the_test = set(re.findall(r"\b(\w+)\.\w+\(t[,)]", text))
        for alias, package, name in _GO_IMPORT.findall(text):
            if re.search("test|assert|check", name) or (alias or name) in given_the_test:
                steps = package.split("/")
                folder = next(filter(self.listing, ("/".join(steps[start:]) for start in range(1, len(steps)))), None)
                yield from (f"{folder}/{file}" for file in sorted(self.listing(folder) if folder else ()))


def _modules(text: str, style: Mapping[str, Any]) -> Iterator[str]:
    """As paths without a suffix."""
    for found in re.finditer(style["pattern"], text, re.MULTILINE):
        module, *members = found.groups("")
        if style.get("dotted"):
            name = module.lstrip(".")
            dots = len(module) - len(name)
            module = ("./" + "../" * (dots - 1) if dots else "") + name.replace(".", "/")
        yield module
        yield from (posixpath.join(module, name) for name in re.findall(r"\b[a-z_]\w*", "".join(members)))
