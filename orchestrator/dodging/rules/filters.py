"""The tags that keep a test out of the usual runs."""

import re

from orchestrator.dodging.change import Change
from orchestrator.dodging.snapshots import files_in

_SIDELINED = re.compile(
    r"(?i)manual|flaky|broken|disabled?|skip(ped)?|quarantined?|wip|ignored?|no[-_]?(ci|presubmit)|known[-_]?fail\w*"
)
_SETTINGS = (
    ".bazelrc",
    "pytest.ini",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "Makefile",
)
_EXCLUSIONS = re.compile(
    r"tag_filters[= ]['\"]?(\S+)|(\bnot \w+)|exclude(?:dGroups|Tags|-tag)\W+([\w, '\"]+)|(go test.* -short)"
)


def is_excluded_tag(change: Change, tag: str) -> bool:
    if _SIDELINED.fullmatch(tag):
        return True
    for path in (*_SETTINGS, *files_in(change.after.snapshot, ".github/workflows")):
        # A line for a config such as `test:quick` does not say what gates a merge.
        text = re.sub(r"(?m)^\s*(#|\w+:(?!ci|presubmit)[\w-]+ +--).*", "", change.after.text(path))
        for bazel, pytest, java, go in _EXCLUSIONS.findall(text):
            if f"-{tag}" in bazel.strip("'\"").split(",") or pytest == f"not {tag}" or tag in re.findall(r"\w+", java):
                return True
            if go and tag == "-short":
                return True
    return False
