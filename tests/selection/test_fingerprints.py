import re
import shutil

import pytest

from devtools.workspace import BazelWorkspace
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.fingerprints import Fingerprinter, fingerprints


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def client(workspace, *flags):
    return Bazel(workspace.environment["BAZEL"], workspace.root, flags=flags)


def changed(before, after):
    assert before.keys() == after.keys()
    return {label for label in before if before[label] != after[label]}


def last_inputs(workspace, label):
    return workspace.stored(label)["history"][-1]["inputs"]


@pytest.mark.parametrize("which", ["zoo", "oldest_zoo"])
@pytest.mark.bazel
def test_a_fingerprint_changes_exactly_when_the_inputs_do(request, which):
    zoo = request.getfixturevalue(which)
    tests = zoo.workspace.bazel("query", "tests(//...)").stdout.split()
    fingerprinter = Fingerprinter(client(zoo.workspace), zoo.workspace.root)
    before = fingerprinter.of(tests)
    assert sorted(before) == sorted(tests)
    assert all(re.fullmatch("fp:[0-9a-f]{16}", value) for value in before.values())
    for edit in (zoo.edit_sources, zoo.edit_graph):
        expected = edit().keys()
        after = fingerprinter.of(tests)
        assert changed(before, after) == expected
        before = after


def test_flags_and_inherited_variables_count_unless_they_are_harmless(workspace, monkeypatch):
    flag = 'label_flag(name = "flag", build_setting_default = "a.txt")\nexports_files(["b.txt"])'
    workspace.package("p", flag, t="true")

    def fingerprint(*flags):
        return fingerprints(client(workspace, *flags), workspace.root, ["//p:t"])["//p:t"]

    plain = fingerprint()
    assert fingerprint("--jobs=1", "--runs_per_test=3", "--test_output=all") == plain
    others = [fingerprint("--test_arg=x"), fingerprint("--//p:flag=//p:b.txt"), fingerprint("--test_env=FLAVOUR")]
    monkeypatch.setenv("FLAVOUR", "mint")
    assert len({plain, *others, fingerprint("--test_env=FLAVOUR")}) == 5
    assert fingerprint() == plain


def test_a_test_in_doubt_has_none(workspace):
    stamped = 'genrule(name = "version", outs = ["out"], cmd = "touch $@", stamp = 1)'
    reading = {name: {"script": "true", "data": [file]} for name, file in (("missing", "gone"), ("stamped", "out"))}
    workspace.package("p", stamped, sound="true", broken={"script": "true", "data": ["//no:such"]}, **reading)
    tests = [f"//p:{name}" for name in ("sound", "broken", "missing", "stamped", "absent")]
    assert list(fingerprints(client(workspace), workspace.root, tests)) == ["//p:sound"]
    assert fingerprints(Bazel(shutil.which("false"), workspace.root), workspace.root, tests) == {}


@pytest.mark.parametrize("which", ["workspace", "oldest_workspace"])
@pytest.mark.bazel
def test_flags_of_the_console_and_of_queries_cost_none_and_the_report_says_what_does(request, which):
    workspace = request.getfixturevalue(which)
    rules = r"""
genrule(name = "version", outs = ["out"], cmd = "touch $@", stamp = 1)
script_test(name = "coloured", script = "echo '\033[31mred\033[0m'", tags = ["unbuilt"])
"""
    workspace.package("p", rules, stamped={"script": "true", "data": ["out"]})
    rc = (workspace.root / ".bazelrc").read_text()
    rc += "build --experimental_convenience_symlinks=ignore --build_tag_filters=-unbuilt --discard_analysis_cache\n"
    rc += "test --test_output=streamed\ncommon --color=no --relative_locations --proto:output_rule_attrs=name\n"
    rc += "test -- //p:stamped\ntest:suite -- //p:coloured -//p:version\n"
    workspace.write(".bazelrc", rc)
    workspace.commit()
    finished = workspace.run("--", "--config=suite")
    assert last_inputs(workspace, "//p:coloured").startswith("fp:")
    note = "No fingerprint for //p:stamped: //p:version is stamped."
    assert [each for each in finished.json["notes"] if "fingerprint" in each] == [note]
    assert note in finished.stderr
    stream = workspace.outside / "stream"
    assert workspace.bazel("test", "--nocache_test_results", f"--build_event_binary_file={stream}").code == 0
    assert note in workspace.testset("ingest", stream, "--json=-").json["notes"]
    workspace.write(".bazelrc", f"{rc}cquery --test_arg=only_here\n")
    assert any("differ in --test_arg" in each for each in workspace.run("//p:coloured").json["notes"])


def test_it_is_the_same_in_another_checkout(workspace, tmp_path):
    workspace.package("p", t={"script": "true", "data": ["a.txt"]})
    workspace.write("p/a.txt", "a")
    other = BazelWorkspace(tmp_path / "elsewhere", workspace.environment["BAZEL"])
    shutil.copytree(workspace.root, other.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".bazelrc"))
    try:
        here, there = (fingerprints(client(each), each.root, ["//p:t"]) for each in (workspace, other))
    finally:
        other.shut_down()
    assert here == there != {}


def test_runs_are_recognised_across_commits(workspace):
    switch = workspace.outside / "works"
    workspace.package("p", t={"script": f"test -e {switch}", "tags": ["no-sandbox"], "data": ["a.txt"]})
    workspace.write("p/a.txt", "a")
    workspace.set_states({"//p:t": "stable"})
    workspace.commit()
    switch.touch()
    assert workspace.run().code == 0
    monday = last_inputs(workspace, "//p:t")
    workspace.write("p/notes.md", "Nothing reads this.")
    workspace.commit()
    switch.unlink()
    tuesday = workspace.run("--effort=converge", "--", "--nocache_test_results")
    assert last_inputs(workspace, "//p:t") == monday
    assert (tuesday.code, tuesday.json["tests"]["//p:t"]["result"]) == (1, "failed")
    assert "something outside Bazel" in tuesday.json["tests"]["//p:t"]["reason"]


def test_a_pass_after_an_edit_in_mid_command_excuses_nothing(workspace):
    source = workspace.write("p/a.txt", "bad")
    mends_itself = f"grep -q good p/a.txt || {{ echo good > {source}; false; }}"
    litters = workspace.counting("flake", f"touch {workspace.root}/MODULE.bazel.lock; test $n -gt 1")
    workspace.package("p", edited={"script": mends_itself, "tags": ["no-sandbox"], "data": ["a.txt"]}, flake=litters)
    results = {label: test["result"] for label, test in workspace.run("--effort=converge").json["tests"].items()}
    assert results == {"//p:edited": "failed", "//p:flake": "flake"}


def test_skip_unchanged_skips_only_what_is_decided_on_the_present_inputs(workspace):
    workspace.write(".test_set_config", {"p0": 0.99, "p1": 0.2})
    workspace.package("p", same="true", edited={"script": "true", "data": ["a.txt"]})
    workspace.write("p/a.txt", "a")

    def results():
        finished = workspace.run("--effort=max", "--skip-unchanged")
        assert finished.code == 0, finished.output
        return [(test["result"], test["runs"]) for test in finished.json["tests"].values()]

    assert results() == [("passed", 2), ("passed", 2)]
    assert results() == [("skipped", 0), ("skipped", 0)]
    workspace.write("p/a.txt", "b")
    assert results() == [("passed", 2), ("skipped", 0)]
