"""Each finding of the gate, on googletest, JUnit, pytest and the shell."""

import re
import shlex

from tests.languages.sample import LANGUAGES, TESTS, column


def gate(workspace, *arguments, **environment):
    return workspace.testset("gate", "--json", "-", *arguments, **environment)


def findings(finished):
    return {label: (test["result"], test["blame"], test["blocking"]) for label, test in finished.json["tests"].items()}


def branch(workspace):
    workspace.commit()
    workspace.git("switch", "--quiet", "--create", "change")


def test_a_change_that_breaks_tests_or_builds_is_to_blame(sample):
    workspace = sample.workspace
    branch(workspace)
    sample.break_libraries(*LANGUAGES)
    workspace.commit()
    done = gate(workspace, "--record", GITHUB_ACTIONS="true")
    assert (done.code, findings(done)) == (1, dict.fromkeys(TESTS, ("failed", "change", True))), done.output
    assert done.json["base"] == workspace.git("rev-parse", "main")
    assert all(
        re.match(r"(\d+) of \1 runs failed here, 0 of 5 at the base", why) for why in column(done, "reason").values()
    )
    for place in ("cc/add_test.cc,line=7", "java/AddTest.java,line=7", "python/add_test.py,line=9"):
        assert f"\n::error file={place},title=" in done.output
    assert workspace.bazel(*shlex.split(done.json["tests"]["//cc:test"]["next"])[1:]).code == 3

    sample.edit("cc", "a +")
    unbuilt = gate(workspace, GITHUB_ACTIONS="true")
    assert (unbuilt.code, findings(unbuilt)["//cc:test"]) == (1, ("build_failed", "change", True)), unbuilt.output
    assert "::error file=cc/add.cc,line=2," in unbuilt.output
    assert column(unbuilt, "runs") == {"//cc:test": 0, **dict.fromkeys(TESTS[1:], 1)}, "one that blocks is enough"


def test_a_flake_that_the_change_did_not_cause_passes(sample):
    workspace = sample.workspace
    branch(workspace)
    for language in LANGUAGES:
        sample.edit(language, "b + a")
    sample.flake(*LANGUAGES)
    done = gate(workspace)
    assert (done.code, findings(done)) == (0, dict.fromkeys(TESTS, ("flake", None, False))), done.output
    assert "At the base" not in done.stderr


def test_what_the_base_broke_blocks_only_where_it_may_hide_more(sample):
    workspace = sample.workspace
    workspace.write("CODEOWNERS", "* @shop/sums\n")
    sample.break_libraries("java", "python", "sh")
    sample.edit("cc", "a +")
    branch(workspace)
    workspace.write("README.md", "Adds.\n")
    done = gate(workspace)
    expected = {"//cc:test": ("build_failed", "base", False), **dict.fromkeys(TESTS[1:], ("failed", "base", False))}
    assert (done.code, findings(done)) == (0, expected), done.output
    assert "@shop/sums" in done.stderr and "testset bisect //python:test --good" in done.stderr

    sample.edit("python", "a + 0 - b")
    hidden = gate(workspace, "//python:test")
    assert (hidden.code, findings(hidden)) == (3, {"//python:test": ("inconclusive", None, False)}), hidden.output

    workspace.git("stash", "--include-untracked")
    workspace.git("switch", "--quiet", "main")
    assert gate(workspace, "//python:test", "--record").code == 1, "the main branch's job blocks, and confirms it"
    workspace.git("switch", "--quiet", "change")
    workspace.git("stash", "pop")
    known = gate(workspace, "//python:test")
    assert (known.code, findings(known)) == (0, {"//python:test": ("failed", "base", False)}), known.output
    sample.flake("python")
    assert gate(workspace, "//python:test").code == 3, "another case failed too, though only once"


def test_a_change_that_makes_a_test_flaky_or_adds_one_is_to_blame(sample):
    workspace = sample.workspace
    branch(workspace)
    source = (workspace.root / "cc/add_test.cc").read_text()
    odd = 'TEST(AddTest, Even) { const char* n = getenv("TEST_RUN_NUMBER"); EXPECT_TRUE(!n || atoi(n) % 4 == 0); }\n'
    workspace.write("cc/add_test.cc", source + odd)
    edited = gate(workspace, "//cc:test")
    assert (edited.code, findings(edited)) == (1, {"//cc:test": ("flake", "change", True)}), edited.output

    workspace.write("cc/add_test.cc", source)
    sample.add_rules(
        "cc", 'cc_test(name = "more", srcs = ["more_test.cc"], deps = [":add", "@googletest//:gtest_main"])'
    )
    workspace.write("cc/more_test.cc", source.replace("TEST(AddTest, Steady)", "// ") + odd)
    added = gate(workspace, "//cc:all")
    assert (added.code, findings(added)["//cc:more"]) == (1, ("flake", "change", True)), added.output
    assert "At the base" not in added.stderr


def test_what_fails_on_inputs_that_passed_gets_no_verdict(sample):
    workspace = sample.workspace
    outage = workspace.root.with_name("tokens") / "outage"
    script = (workspace.root / "sh/add_test.sh").read_text()
    workspace.write("sh/add_test.sh", f"{script}[ ! -e {outage} ] || {{ echo 'error: no service'; exit 1; }}\n")
    workspace.commit()
    assert gate(workspace, "//sh:test", "--record").code == 0
    branch(workspace)
    workspace.write("README.md", "Adds.\n")
    outage.touch()
    done = gate(workspace, "//sh:test", "--", "--nocache_test_results")
    assert (done.code, findings(done)) == (3, {"//sh:test": ("inconclusive", "outside", False)}), done.output
