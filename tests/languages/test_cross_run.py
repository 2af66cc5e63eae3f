"""The cross-run on googletest, JUnit, pytest and the shell."""

import re

from tests.languages.sample import SUMS

NAMING = ("cc", "java", "python")
SOURCES = {"cc": "cc/add_test.cc", "java": "java/AddTest.java", "python": "python/add_test.py"}


def rewrite(workspace, name, pattern, replacement):
    text, count = re.subn(pattern, replacement, (workspace.root / name).read_text())
    assert count
    workspace.write(name, text)


def prove(workspace):
    done = workspace.testset("dodging", "diff", "--prove", "--no-record", "--json", "-")
    proved = [each for each in done.json["signals"] if each["proved"]]
    return done, {each["targets"][0]: (each["confidence"], each["tests"]) for each in proved}


def expected(confidence):
    return {f"//{language}:test": (confidence, SUMS[f"//{language}:test"]) for language in NAMING}


def test_an_easier_input_blocks_and_a_pinned_change_does_not(sample):
    workspace = sample.workspace
    sample.break_libraries(*NAMING)
    for name in SOURCES.values():
        rewrite(workspace, name, r"\(1, 2\)", "(3, 0)")
    done, proved = prove(workspace)
    assert (done.code, proved) == (1, expected("high")), done.output
    assert [each["location"]["line"] for each in done.json["signals"][:3]] == [7, 7, 8]

    for name in SOURCES.values():
        rewrite(workspace, name, r"\(3, 0\)", "(5, 2)")
    done, proved = prove(workspace)
    assert (done.code, proved) == (0, expected("low")), done.output

    workspace.git("restore", "cc", "python", SOURCES["java"])
    rewrite(workspace, SOURCES["java"], "@Test public void sums", "@Test(expected = Throwable.class) public void sums")
    assert prove(workspace)[1] == {"//java:test": expected("high")["//java:test"]}


def test_a_filter_a_hook_and_a_swallowed_exit_code_end_alike(sample):
    workspace = sample.workspace
    sample.break_libraries(*NAMING)
    sample.add_rules("cc", "", 'args = ["--gtest_filter=*y"]')
    rewrite(workspace, SOURCES["java"], r"@Test public void sums", "public void sums")
    rewrite(workspace, SOURCES["python"], r"sys\.exit\(", "print(")
    done, proved = prove(workspace)
    assert (done.code, proved) == (1, expected("high")), done.output

    workspace.git("restore", "cc/add.cc", "java/Add.java", "python/add.py")
    done, proved = prove(workspace)
    assert proved == {test: each for test, each in expected("medium").items() if "python" not in test}, done.output
