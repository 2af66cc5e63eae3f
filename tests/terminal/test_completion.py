import os
import re

import pytest

from devtools.environment import VENV


@pytest.fixture
def complete(folder):
    """What the script offers Bash for a line, given the word as Bash splits it."""
    folder.environment["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"
    folder.set_states(dict.fromkeys(["//app:login_test", "//app:twin", "//lib:twin", "//odd:$(x)"], "stable"))
    folder.write("app/BUILD", 'py_test(\n    name = "logout_test",\n)\npy_library(name = "logic")\n')

    def offered(line):
        script = 'eval "$(testset completion bash)"; _testset_completion testset "$0"; printf "%s\\n" "${COMPREPLY[@]}"'
        word = re.split("[ :=]", line)[-1]
        done = folder.call("bash", "-c", script, word, COMP_LINE=line, COMP_POINT=str(len(line)))
        assert done.stderr == ""
        return done.stdout.split()

    return offered


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("testset b", ["burn-in", "bisect", "baseline"]),
        ("testset status //l", ["//lib:twin"]),
        ("testset run //app:twin //app:log", ["login_test", "logout_test"]),
        ("testset bisect log", ["login_test"]),
        ("testset deflake tw", []),
        ("testset status --state=new,f", ["new,flaky"]),
        ("testset burn-in //odd:", [r"\$\(x\)"]),
    ],
)
def test_bash_completes(complete, line, offers):
    assert complete(line) == offers


def test_a_damaged_history_offers_what_it_can(complete, folder):
    folder.write(".tests/status", "<<<<<<<")
    assert complete("testset status //app:") == ["logout_test"]


def test_zsh_is_offered_whole_labels(complete, folder):
    words = {"COMP_WORDS": "testset status //app:t", "COMP_CWORD": "2"}
    assert folder.testset(_TESTSET_COMPLETE="zsh_complete", **words).stdout.split() == ["plain", "//app:twin", "_"]
