import os
import re
import subprocess
from pathlib import Path

import pytest

from devtools.environment import ROOT, VENV
from devtools.programs import conda_install


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
def test_every_workflow_in_the_docs_passes_actionlint(tmp_path):
    if (prefix := conda_install("actionlint", "1.7.12")) is None:
        pytest.skip("installing actionlint needs micromamba or conda")
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    workflows = [(page, block) for page in pages for block in blocks(page, "ya?ml") if re.search("(?m)^jobs:", block)]
    assert len(workflows) >= 4

    def lint(workflow):
        command = [prefix / "bin/actionlint", "-"]
        return subprocess.run(command, input=workflow, cwd=tmp_path, text=True, capture_output=True)

    for page, workflow in workflows:
        assert (done := lint(workflow)).returncode == 0, f"{page}\n{done.stdout}{done.stderr}"
    assert lint(workflows[0][1].replace("runs-on", "run-on")).returncode == 1


def test_the_shell_job_gates_a_pull_request_and_records_nothing(workspace):
    (script,) = blocks(ROOT / "docs/ci.md", "sh")
    workspace.package("a", flake=workspace.counting("flake", "[ $n != 1 ]"))
    workspace.commit()
    (tools := workspace.outside / "bin").mkdir()
    (tools / "bazel").symlink_to(Path(workspace.environment["BAZEL"]))
    path = os.pathsep.join([str(tools), str(VENV / "bin"), os.environ["PATH"]])
    done = workspace.call("sh", "-c", script, "job", "--test_arg=x", PATH=path, PULL_REQUEST="7")
    assert done.code == 0, done.output
    assert "flakyFailure" in (workspace.root / "junit.xml").read_text()
    assert not (workspace.root / ".tests/status").exists()
