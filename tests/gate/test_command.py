"""`testset gate` on real Bazel and git."""

import json
import sys
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from devtools.remote_executor import remote_executor

BROKEN = "echo 'error: broken'; false"


def branch(workspace):
    workspace.commit()
    workspace.git("switch", "--quiet", "--create", "change")


def mute(workspace, test):
    assert workspace.testset("mute", test, "--reason", "Later", "--until", "7d").code == 0


def test_a_green_change_never_checks_out_the_base(workspace, gate):
    workspace.package(kept="true", edited="true")
    branch(workspace)
    workspace.package(kept="true", edited="true # too", added="true")
    done = gate()
    runs = {label: test["runs"] for label, test in done.json["tests"].items()}
    assert (done.code, runs) == (0, {"//:added": 20, "//:edited": 5, "//:kept": 1}), done.output
    assert "At the base" not in done.stderr and not (workspace.root / ".tests/status").exists()
    assert done.json["dodging"]["signals"] == []


def test_every_report_opens_with_three_groups(workspace, gate):
    workspace.package(old=BROKEN, new="true", flaky=workspace.counting("flaky", "[ $n != 1 ]"))
    branch(workspace)
    workspace.package(old=BROKEN, new="echo 'error: mine'; false", flaky=workspace.counting("flaky", "[ $n != 1 ]"))
    done = gate("--record", "--markdown=out.md", "--junit=out.xml", "--html=out.html")
    assert done.code == 1, done.output
    for text in (done.stderr.partition("Caused by")[2], (workspace.root / "out.md").read_text()):
        marks = ("this change", "//:new", "Already broken or flaky at the base", "//:old", "//:flaky", "No verdict")
        places = [text.index(mark) for mark in marks]
        assert places == sorted(places), text
    assert done.stderr.index("failed. While more runs") < done.stderr.index("At the base")
    cases = ElementTree.parse(workspace.root / "out.xml").iter("testcase")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == ["//:new"]
    assert "Caused by this change" in (workspace.root / "out.html").read_text()


@pytest.mark.parametrize("way", ["mute", "other file", "exit codes", "uncommitted config", "link"])
def test_a_change_cannot_loosen_its_own_gate(workspace, gate, way):
    workspace.package(t="true")
    workspace.set_states({"//:t": "stable"})
    branch(workspace)
    workspace.package(t="exit 7")
    if way == "exit codes":
        workspace.write(".test_set_config", {"inconclusive_exit_codes": [7]})
    elif way == "link":
        (workspace.root / ".tests").rename(workspace.root / "elsewhere")
        (workspace.root / ".tests").symlink_to("elsewhere")
    elif way != "mute":
        workspace.write(".test_set_config", {"status_file": "mine.json"})
    mute(workspace, "//:t")
    if way != "uncommitted config":
        workspace.commit()
    done = gate()
    assert (done.code, done.json["tests"]["//:t"]["blame"]) == (1, "change"), done.output
    assert "is read as the base has it" in done.stderr


def test_a_mute_that_the_base_holds_counts(workspace, gate):
    workspace.package(t="true")
    mute(workspace, "//:t")
    branch(workspace)
    workspace.package(t=BROKEN)
    done = gate()
    assert (done.code, done.json["tests"]["//:t"]["result"]) == (0, "quarantined"), done.output


def test_on_the_main_branch_a_broken_test_blocks_whoever_broke_it(workspace, gate):
    workspace.package(t=BROKEN)
    parent = workspace.commit()
    workspace.write("README.md", "Text.\n")
    assert gate().code == 0, "uncommitted work is a change to HEAD"
    workspace.commit()
    workspace.write("job.log", "")
    done = gate(CI="true")
    assert (done.code, done.json["base"], done.json["tests"]["//:t"]["blame"]) == (1, parent, "base"), done.output


def test_a_first_commit_has_no_base(workspace, gate):
    workspace.package(good="true", bad=BROKEN)
    workspace.commit()
    done = gate()
    assert (done.code, done.json["base"]) == (1, None), done.output


def test_dodging_and_failures_are_reported_together(workspace, gate):
    workspace.package(t="true", hidden="true")
    branch(workspace)
    workspace.package(t=BROKEN, hidden={"script": BROKEN, "tags": ["manual"]})
    done = gate()
    assert (done.code, done.json["tests"]["//:t"]["blame"]) == (1, "change"), done.output
    assert done.json["dodging"]["signals"] and not (workspace.root / ".tests").exists()


def test_a_shallow_clone_is_refused_before_any_test_runs(workspace, gate):
    workspace.package(t=workspace.counting("t", "true"))
    workspace.commit()
    branch(workspace)
    workspace.commit()
    workspace.git("switch", "--quiet", "main")
    workspace.commit("Another")
    clone = workspace.outside / "clone"
    workspace.git("clone", "-q", "--depth=1", "--no-single-branch", "-b", "change", workspace.root.as_uri(), str(clone))
    done = workspace.testset("gate", cwd=str(clone))
    assert (done.code, workspace.executions("t")) == (2, 0), done.output
    assert "git fetch --unshallow" in done.stderr


def test_what_does_not_load_or_build(workspace, gate):
    unbuilt = 'genrule(name = "g", outs = ["g.txt"], cmd = "false")'
    workspace.package(t="true")
    workspace.package("old", unbuilt)
    branch(workspace)
    workspace.write("README.md", "Text.\n")
    done = gate()
    assert (done.code, list(done.json["build_blame"].values())) == (0, ["base"]), done.output
    for extra in (unbuilt, "not starlark"):
        workspace.package("new", extra)
        done = gate()
        assert (done.code, "change" in done.json["build_blame"].values()) == (1, True), done.output


def test_a_test_that_the_base_left_out_is_new(workspace, gate):
    workspace.package(ok="true", t={"script": BROKEN, "tags": ["manual"]})
    branch(workspace)
    workspace.package(ok="true", t=BROKEN)
    done = gate()
    assert (done.code, done.json["tests"]["//:t"]["blame"]) == (1, "change"), done.output


def test_a_failure_with_only_the_plain_seed_blocks(workspace, gate):
    workspace.package(t="true")
    branch(workspace)
    workspace.package(t='[ -n "$TEST_RANDOM_SEED" ]')
    test = gate().json["tests"]["//:t"]
    assert (test["result"], test["blame"], test["blocking"]) == ("failed", "change", True), test["reason"]


def test_thirty_broken_tests_cost_few_runs(workspace, gate):
    workspace.write("switch", "true")
    workspace.package(**{f"t{n}": {"script": ". ./switch", "data": ["switch"]} for n in range(30)})
    branch(workspace)
    workspace.write("switch", "false")
    done = gate()
    tests = done.json["tests"].values()
    assert done.code == 1 and sum(test["runs"] + test["base_runs"] for test in tests) <= 30 + 20, done.output
    assert sum("unconfirmed" in test["reason"] for test in tests) == 29


def test_the_first_round_can_come_from_a_stream(workspace, gate):
    flaky = workspace.counting("flaky", "[ $n != 1 ]")
    workspace.package(old=BROKEN, flaky=flaky, new="true")
    branch(workspace)
    stream = str(workspace.outside / "events")
    for new, code in (("true # still", 0), ("false", 1)):
        workspace.package(old=BROKEN, flaky=flaky, new=new)
        workspace.commit()
        assert workspace.bazel("test", "//...", f"--build_event_binary_file={stream}").code == 3
        done = gate("--from", stream)
        assert done.code == code, done.output
    assert done.json["tests"]["//:new"]["blame"] == "change"

    assert workspace.bazel("test", "//:flaky", f"--build_event_binary_file={stream}").code == 0
    assert (gate("--from", stream).code, gate("//...", "--from", stream).code) == (0, 1)


def test_affected_narrows_by_selection(workspace, gate):
    workspace.package(other="true", t="true")
    branch(workspace)
    workspace.package(other="true", t=BROKEN)
    done = gate("--affected")
    assert (done.code, list(done.json["tests"])) == (1, ["//:t"]), done.output


def test_shards_agree_while_the_history_moves(workspace, gate):
    tests = {"slow": "sleep 2", **{f"t{n}": "true" for n in range(5)}}
    workspace.package(**tests)
    workspace.write(".gitignore", "/bazel-*\n/.tests\n")
    workspace.commit()
    assert gate("--record").code == 0
    status = json.loads((workspace.root / ".tests/status").read_text())
    for record in status["tests"].values():
        record["timings"] = [[when - 7200, ms] for when, ms in record["timings"]]
    workspace.write(".tests/status", status)
    workspace.git("add", "--force", ".tests/status")
    workspace.commit()
    workspace.package(**tests | {"slow": "true", "t0": "sleep 3"})
    workspace.environment["GIT_COMMITTER_DATE"] = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    workspace.commit()
    shares = [set(gate("--record", "--shard", f"{n}/2").json["tests"]) for n in (2, 1)]
    assert shares == [{f"//:t{n}" for n in range(5)}, {"//:slow"}]
    assert gate("--shard", "7/9").code == 0
    assert gate("--shard", "3/2").code == 2


@pytest.mark.parametrize("marks", [{"CI": "true"}, {}], ids=["in CI", "in a container that hides it"])
def test_jobs_with_caches_of_their_own_leave_no_test_out(workspace, gate, marks):
    def share(number):
        return set(gate("--shard", f"{number}/2", **marks).json["tests"])

    workspace.package(a="true", b="true", c="true")
    workspace.write(".gitignore", "/bazel-*\n/.tests\n")
    workspace.commit()
    records = {f"@@//:{name}": {"state": "new", "history": [], "timings": [[1, 1]]} for name in "abc"}
    records["@@//:a"]["timings"] = [[1, 60_000]]
    status = workspace.write(".tests/status", {"tests": records})
    with_history = share(1)
    status.unlink()
    assert (with_history, share(2)) == ({"//:a", "//:c"}, {"//:b"})

    workspace.write(".tests/status", {"tests": records})
    workspace.git("add", "--force", ".tests/status")
    workspace.commit()
    workspace.commit()
    assert (share(1), share(2)) == ({"//:a"}, {"//:b", "//:c"}), "a file in git is the same for all"


@pytest.mark.skipif(sys.platform != "linux", reason="the executor runs only on Linux")
def test_the_base_runs_on_the_same_remote_executor(workspace, gate, tmp_path):
    remote = "[ ! -e /var/lib ]"  # only a remote action lacks the host's /var
    workspace.package(broken=remote, flaky=remote, old=BROKEN, hiding=BROKEN)
    branch(workspace)
    flaky = "[ $((${TEST_RUN_NUMBER:-0} % 4)) = 0 ]"
    workspace.package(broken="false", flaky=flaky, old=BROKEN, hiding=f"true; {BROKEN}")
    with remote_executor(tmp_path / "executor") as executor:
        done = gate("--record", "--", executor.flag, "--remote_download_minimal")
    found = {label[3:]: (test["result"], test["blame"]) for label, test in done.json["tests"].items()}
    expected = {"broken": ("failed", "change"), "flaky": ("flake", "change"), "old": ("failed", "base")}
    assert (done.code, found) == (1, expected | {"hiding": ("inconclusive", None)}), done.output
