"""Each way to install the project does the main job in a workspace of its own.

All three start from the commit at HEAD, as a user's install would: changes that are not committed are not tested.
"""

import json

import pytest

from devtools.environment import PYTHON, ROOT, VENV
from devtools.workspace import Folder

pytestmark = pytest.mark.slow

UV = [VENV / "bin/uv", "--native-tls", "--quiet"]


def succeed(folder, *command):
    finished = folder.call(*command)
    assert finished.code == 0, finished.output
    return finished


@pytest.fixture
def site(tmp_path):
    """A folder outside the checkout, with an empty virtual environment. Installers keep their usual caches."""
    site = Folder(tmp_path / "site")
    del site.environment["XDG_CACHE_HOME"]
    succeed(site, PYTHON, "-m", "venv", "--without-pip", "venv")
    return site


@pytest.fixture
def head(site):
    return site.git("-C", str(ROOT), "rev-parse", "HEAD")


def do_the_main_job(workspace, *testset):
    """Burn a test in, excuse a flake and block on a breakage; with reports, whose templates must have been shipped."""
    workspace.package(
        "pkg",
        'test_set(name = "set", tests = [":steady"])',
        steady="true",
        flake=workspace.counting("flake", '[ "$n" != 1 ]'),
        broken="false",
    )
    # A lower bar, so that burn-in takes a few runs.
    workspace.write(".test_set_config", {"min_reliability": 0.9})
    workspace.commit()

    succeed(workspace, *testset, "burn-in", "//pkg:steady")
    finished = workspace.call(*testset, "run", "--effort=converge", "--json=-", "--html=report.html")

    results = {label: test["result"] for label, test in finished.json["tests"].items()}
    assert results == {"//pkg:steady": "passed", "//pkg:flake": "flake", "//pkg:broken": "failed"}
    assert finished.code == 1
    assert workspace.stored("//pkg:steady")["state"] == "stable"
    assert "<html" in (workspace.root / "report.html").read_text()
    assert "stable" in succeed(workspace, *testset, "status").stdout


def test_a_wheel(site, head, workspace):
    site.git("clone", "--quiet", str(ROOT), "clone")
    site.git("-C", "clone", "checkout", "--quiet", head)
    assert site.call(PYTHON, "-m", "hatchling", "build", "--target=wheel", cwd="clone").code == 0
    (wheel,) = (site.root / "clone/dist").glob("*.whl")

    # Only what the wheel itself asks for is installed, at the locked versions.
    succeed(site, *UV, "pip", "install", "--python=venv", "--constraint=clone/requirements/runtime.txt", wheel)

    assert list(site.root.glob("venv/lib/*/site-packages/orchestrator/py.typed"))
    do_the_main_job(workspace, site.root / "venv/bin/testset")


def test_pip_install_from_git(site, head, workspace):
    # pip would spend a minute on the dependencies, which the wheel's test resolves.
    succeed(site, *UV, "pip", "install", "--python=venv", "--requirement", ROOT / "requirements/runtime.txt")

    succeed(site, PYTHON, "-m", "pip", "--python=venv/bin/python", "install", f"git+{ROOT.as_uri()}@{head}")

    do_the_main_job(workspace, site.root / "venv/bin/testset")


def test_the_module_through_git_override(head, workspace):
    override = f'git_override(module_name = "rules_test_set", remote = {json.dumps(ROOT.as_uri())}, commit = "{head}")'
    workspace.write("MODULE.bazel", f'module(name = "scratch")\nbazel_dep(name = "rules_test_set")\n{override}\n')

    # The first command installs the pinned packages with the host's Python.
    do_the_main_job(workspace, workspace.environment["BAZEL"], "run", "@rules_test_set//orchestrator:main", "--")

    finished = workspace.bazel("test", "//pkg:set", "--test_output=all")
    assert finished.code == 0 and "//pkg:steady [stable]" in finished.output, finished.output
