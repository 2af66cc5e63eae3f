"""Each way to install the project does the main job in a workspace of its own.

All three start from the commit at HEAD, as a user's install would: changes that are not committed are not tested.
The oldest and the newest versions that pyproject.toml allows are tried on the working tree.
"""

import json
import re
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from devtools.environment import PYTHON, ROOT, VENV
from devtools.postgres import running_postgres
from devtools.programs import conda_install
from devtools.workspace import Folder

pytestmark = pytest.mark.slow

UV = [VENV / "bin/uv", "--native-tls", "--quiet"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST_PYTHON, NEWEST_PYTHON = PROJECT["requires-python"].removeprefix(">="), "3.15"
# A sample of the labelled changes of every language, since a grammar's names for its nodes vary by version.
JUDGE_DODGES = """
from benchmarks.dodging_cases import KNOWN, cases_in, flags
print([case["id"] for case in cases_in(KNOWN)[::3] if bool(flags(case)) != case["dodge"]])
"""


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
    workspace.commit()
    # A lower bar, so that burn-in takes a few runs. With other code, it would be a dodge.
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


def install_for_python(site, version, *dependencies):
    is_ours = sys.version.startswith(f"{version}.")
    if not is_ours and (prefix := conda_install("python", version)) is None:
        pytest.skip(f"installing Python {version} needs micromamba or conda")
    succeed(site, *UV, "venv", "--clear", "--python", PYTHON if is_ours else prefix / "bin/python", "venv")
    install = [*UV, "pip", "install", "--python=venv"]
    succeed(site, *install, "--only-binary=:all:", *dependencies)
    succeed(site, *install, "--no-deps", "--no-cache", ROOT)


def use_every_command(site, workspace, postgres):
    def testset(*arguments, code=0, **environment):
        finished = workspace.call(site.root / "venv/bin/testset", *arguments, **environment)
        assert finished.code == code, finished.output
        assert not re.search(r"Traceback|\wWarning:|out of reach", finished.stderr), finished.stderr
        return finished

    workspace.write(".gitignore", "/bazel-*\n/out/\n/report.html\n/MODULE.bazel.lock\n/.tests/\n")
    workspace.write(".github/CODEOWNERS", "/app/** @app-team\n")
    do_the_main_job(workspace, site.root / "venv/bin/testset")
    commands = re.findall(r"(?m)^  ([a-z][a-z-]+)  ", testset("--help").stdout)
    assert {"gate", "completion"} < set(commands)
    for command in commands:
        testset(command, "--help")
    testset("mute", "//pkg:broken", "--reason=Known", "--until=2d")
    assert workspace.stored("//pkg:broken")["mute"]["reason"] == "Known"
    assert "Next:" in testset("init", "--merge-driver").stdout
    assert "no such option" in testset("status", "--typo", code=2).stderr.lower()
    assert "not one of" in testset("run", "--state=stabel", code=2).stderr
    assert "complete" in testset("completion", "bash").stdout
    typing = {"_TESTSET_COMPLETE": "bash_complete", "COMP_WORDS": "testset status //pkg:st", "COMP_CWORD": "2"}
    assert testset(**typing).stdout.split() == ["plain,//pkg:steady"]

    workspace.package("app", answer={"script": "grep -q right app/answer.txt", "data": ["answer.txt"]})
    workspace.write("app/answer.txt", "right")
    good = workspace.commit()
    testset("baseline", "//app/...")
    workspace.write("app/answer.txt", "wrong")
    culprit = workspace.commit()
    testset("check", "//app/...", "--markdown=out/check.md", code=1)
    assert testset("select", "//app/...", "--changed-files=app/answer.txt").stdout.split() == ["//app:answer"]
    assert culprit in testset("bisect", "//app:answer", "--good", good, "--json=-").stdout
    stream = workspace.outside / "bep.bin"
    workspace.bazel("test", "//app/...", f"--build_event_binary_file={stream}")
    assert "<failure" in testset("ingest", stream, "--junit=-", code=1).stdout
    assert "@app-team" in testset("status", "//app:answer", "--json=-").stdout
    assert "//app:answer" in testset("report", "--html=out/report.html", "--markdown=-").stdout

    for url in ("sqlite:///.tests/history.db", postgres.new_database()):
        testset("history", "import", ".tests/status", TESTSET_HISTORY_URL=url)
        testset("ingest", stream, "--variant=other", code=1, TESTSET_HISTORY_URL=url)
        testset("history", "rename", "//pkg:steady", "//pkg:moved", TESTSET_HISTORY_URL=url)
        exported = testset("history", "export", TESTSET_HISTORY_URL=url).json
        assert exported["tests"]["@@//pkg:moved"] == workspace.stored("//pkg:steady")
        assert list(exported["variants"]["other"]["tests"]) == ["@@//app:answer"]

    # So many files are scanned by several processes, which Python starts in a new way from 3.14.
    for number in range(260):
        workspace.write(f"unit/test_{number}.py", f"def test_it():\n    assert {'f() == 1' if number else True}\n")
    for command in ("scan", "diff"):
        assert testset("dodging", command, "--json=-", code=1).json["summary"]["high"] == 1
    testset("dodging", "audit", "--since=1d")
    judged = site.call(site.root / "venv/bin/python", "-c", JUDGE_DODGES, PYTHONPATH=str(ROOT))
    assert judged.stdout == "[]\n", judged.output


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


def test_the_oldest_python_with_the_oldest_version_of_each_dependency(site, workspace, postgres):
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    pins = []
    for needed in map(Requirement, [*PROJECT["dependencies"], *extras]):
        (lowest,) = (bound.version for bound in needed.specifier if bound.operator == ">=")
        needed.specifier &= f"=={lowest}"
        pins.append(str(needed))
    install_for_python(site, OLDEST_PYTHON, *pins)
    use_every_command(site, workspace, postgres)


def test_the_newest_python(site, workspace, postgres):
    # These are the versions that the Bazel module installs, for whichever Python it finds.
    locked = ["--constraint", ROOT / "requirements/dev.txt"]
    install_for_python(site, NEWEST_PYTHON, "--requirement", ROOT / "pyproject.toml", "--all-extras", *locked)
    use_every_command(site, workspace, postgres)
