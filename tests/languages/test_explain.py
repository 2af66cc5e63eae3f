"""`explain` finds the polluter in googletest, pytest and JUnit."""

import pytest

from benchmarks import flake_zoo

POLLUTERS = {"cc": "Zoo.polluter", "python": "python.polluted.test_polluter", "java": "zoo.Zoo.polluter"}
CASES = {"cc": [], "python": ["--case", "python/polluted.py::test_victim"], "java": ["--case", "victim"]}


@pytest.mark.parametrize("language", POLLUTERS)
def test_the_polluter_is_found(language_workspace, language):
    workspace, flake = language_workspace, flake_zoo.FLAKES[0]
    flake_zoo.write(workspace, [(language, flake)])
    # In a fixed order, so that this test of ours is not flaky.
    build = workspace.root / language / "BUILD.bazel"
    build.write_text(build.read_text().replace("if True", "if False").replace("shuffle=True", "shuffle=False"))
    source = workspace.root / language / flake_zoo.LANGUAGES[language].file.format(name=flake.name)
    source.write_text(
        source.read_text().replace(
            "public class Zoo {", "@FixMethodOrder(MethodSorters.NAME_ASCENDING)\npublic class Zoo {"
        )
    )
    label = flake_zoo.label_of(language, flake)
    done = workspace.testset("explain", label, "--json", "-", *CASES[language])
    assert (done.code, done.json["cause"], done.json["polluters"]) == (0, "order", [POLLUTERS[language]]), done.output
    assert workspace.bazel(*done.json["reproduce"]).code == 3
    typo = workspace.testset("explain", label, "--case", done.json["cases"][0][:-1])
    assert (typo.code, done.json["cases"][0] in typo.stderr) == (2, True)
