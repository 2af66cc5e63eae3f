"""The test names that a shell is offered. Completing never starts Bazel."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from orchestrator.history.stores import open_store
from orchestrator.model import labels
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.system.config import load_settings
from orchestrator.system.files import read_utf8
from orchestrator.system.workspace import CONFIG_NAME, Workspace

_BUILD_FILE_SIZE_LIMIT = 4 << 20
_DECLARED_TEST = re.compile(r"""^(\w+)\(\s*name\s*=\s*["']([^"'\n]+)["']\s*[,)]""", re.MULTILINE)


def test_names(incomplete: str, variant: str, may_be_bare: bool) -> list[str]:
    workspace = Workspace.find()
    package = incomplete[2:].partition(":")[0] if incomplete.startswith("//") else workspace.package
    known = _stored(workspace, variant) | _declared(workspace.bazel_root, package)
    if incomplete.startswith(":"):
        names = {f":{labels.name_of(label)}" for label in known if labels.package_of(label) == f"//{package}"}
    elif incomplete[:1] in ("", "/", "@"):
        names = known
    else:
        bare = Counter(map(labels.name_of, known))
        names = {name for name, count in bare.items() if count == 1 and may_be_bare}
    return [name for name in sorted(names) if name.startswith(incomplete) and name.isprintable()]


def _stored(workspace: Workspace, variant: str) -> set[Label]:
    with suppress(CommandError):  # the command itself will say what is wrong
        settings = load_settings(workspace.root / CONFIG_NAME, lambda warning: None)
        return set(open_store(settings, workspace.root, variant, lambda warning: None).labels())
    return set()


def _declared(root: Path, package: str) -> set[Label]:
    """The tests and sets that a package's BUILD file plainly names, which may never have run."""
    for file in ("BUILD.bazel", "BUILD"):
        with suppress(CommandError):
            text = read_utf8(root / package.strip("/") / file, _BUILD_FILE_SIZE_LIMIT).decode(errors="replace")
            return {f"//{package.strip('/')}:{name}" for rule, name in _DECLARED_TEST.findall(text) if "test" in rule}
    return set()
