import json
import zipfile

import pytest

from devtools.workspace import OWN_PYTHON_FLAG


class Sets:
    """A workspace in which Bazel starts the orchestrator with this environment's Python."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.add_flags(OWN_PYTHON_FLAG)

    def add_flags(self, *flags):
        with (self.workspace.root / ".bazelrc").open("a") as rc:
            rc.write(f"build {' '.join(flags)}\n")

    def test(self, label, *flags):
        """`bazel test` of a set or gate: how it finished, and its JSON report."""
        finished = self.workspace.bazel("test", label, "--test_output=all", "--test_arg=--json=report.json", *flags)
        outputs = self.logs_of(label) / "test.outputs"
        if (outputs / "outputs.zip").exists():
            outputs = zipfile.Path(outputs / "outputs.zip")
        assert (outputs / "report.json").exists(), finished.output
        return finished, json.loads((outputs / "report.json").read_text())

    def run(self, label, *flags):
        """The same for `bazel run`."""
        report = self.workspace.outside / "report.json"
        report.unlink(missing_ok=True)
        finished = self.workspace.bazel("run", label, "--", f"--json={report}", *flags)
        assert report.exists(), finished.output
        return finished, json.loads(report.read_text())

    def logs_of(self, label):
        return self.workspace.root / "bazel-testlogs" / label.replace(":", "/").lstrip("/")


@pytest.fixture
def sets(workspace):
    return Sets(workspace)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.bazel) for name in ("workspace", "oldest_workspace")])
def sets_on_each_bazel(request):
    return Sets(request.getfixturevalue(request.param))
