import json
import shlex
import shutil
from pathlib import Path

import pytest
from sqlalchemy import make_url

from devtools.environment import VENV
from orchestrator.history.migrations import migrated
from orchestrator.history.renaming import plan_moves
from orchestrator.model.errors import UsageError

A, B = "//pkg:a", "//pkg:b"
RELEASES = sorted((Path(__file__).parent / "fixtures").iterdir())


def test_git_merges_two_branches_through_the_driver(file_site):
    folder = file_site.folder
    folder.write(".gitattributes", ".tests/status merge=testset\n")
    folder.write(".gitignore", "*.lock\n")
    folder.commit("No history yet, so the first merge has an empty base")
    folder.git("config", "merge.testset.driver", f"{shlex.quote(str(VENV / 'bin/testset'))} history merge %O %A %B %P")
    folder.git("branch", "feature")
    for turn in "12":
        for branch, outcomes in (("feature", "F"), ("main", "P")):
            folder.git("switch", "--quiet", branch)
            file_site.record(branch + turn, {A: outcomes, f"//pkg:{branch}": "P"}, inputs=branch)
            folder.commit()
        folder.git("merge", "--no-edit", "feature")
    assert sorted(file_site.outcomes(A)) == ["F", "F", "P", "P"]
    assert file_site.outcomes("//pkg:feature") == file_site.outcomes("//pkg:main") == "PP"


def test_a_merge_with_a_faulty_side_leaves_ours_as_it_was(folder):
    ours = '{"tests": {"@@//pkg:a": {"state": "new"}}}'
    files = [folder.write(name, text) for name, text in (("base", ""), ("ours", ours), ("theirs", '{"schema": 9}'))]
    finished = folder.testset("history", "merge", *files)
    assert (finished.code, "theirs: written by a newer" in finished.stderr, files[1].read_text()) == (2, True, ours)


def test_import_adds_to_what_is_stored(site_at, folder):
    source = site_at(folder)
    source.record("shared", {A: "PP"})
    source.record("only here", {A: "F", B: "P"})
    assert folder.testset("history", "export", "backup.json").code == 0
    target = site_at(folder, "sqlite:///history.db")
    target.record("shared", {A: "PP"})
    target.record("only there", {A: "P"})
    assert folder.testset("history", "import", "backup.json", "--json", "-").json["imported"] == [A, B]
    assert (sorted(target.outcomes(A)), target.outcomes(B)) == (["F", "P", "P", "P"], "P")
    for command in (["export", "history.db"], ["import", "missing.json"], ["import", ".test_set_config"]):
        assert folder.testset("history", *command).code == 2
    assert len(target.outcomes(A)) == 4


def test_rename_moves_every_variant_and_joins_newer_runs(site):
    site.record("1", {A: "PF" * 30, B: "P"})
    site.record("2", {A: "F"}, variant="arm")
    site.record("3", {"//moved:a": "P"})
    assert site.folder.testset("history", "rename", A, B).code == 2  # they ran side by side
    assert site.folder.testset("history", "rename", "@@//pkg:a", "//moved:a").code == 0
    assert (site.outcomes("//moved:a"), site.outcomes("//moved:a", "arm")) == ("PF" * 30 + "P", "F")
    assert (set(site.open().labels()), set(site.open("arm").labels())) == ({"//moved:a", B}, {"//moved:a"})


def timed(name, time, passed=True):
    return {"passed": passed, "commit": "abc", "id": name, "time": time, "duration_ms": 40 + time, "inputs": name}


def test_rename_joins_the_two_copies_that_a_merge_leaves(site):
    """One branch renamed the test, while the other went on recording under its old label."""
    shared = [timed("1", 1), timed("2", 2)]
    old, new = ({"state": "stable", "history": [*shared, run]} for run in (timed("3", 3, False), timed("4", 4)))
    site.load({"tests": {A: old, B: new}})
    assert site.folder.testset("history", "rename", A, B).code == 0
    assert (site.outcomes(B), set(site.open().labels())) == ("PPFP", {B})


def test_rename_keeps_two_tests_apart_whose_runs_differ(file_site):
    run = timed("1", 1)
    histories = {A: [run], B: [{**run, "duration_ms": 7}]}
    file_site.load({"tests": {label: {"state": "new", "history": runs} for label, runs in histories.items()}})
    assert file_site.folder.testset("history", "rename", A, B).code == 2


def test_rename_keeps_the_newest_runs_of_a_test_that_was_once_deflaked(file_site):
    history = [timed(str(time), time) for time in range(500)]
    old = {"state": "stable", "deflaked": "1970-01-01T00:00:00+00:00", "history": history}
    file_site.load({"tests": {A: old, B: {"state": "new", "history": [timed("newest", 600, False)]}}})
    assert file_site.folder.testset("history", "rename", A, B).code == 0
    assert file_site.outcomes(B) == "P" * 499 + "F"


@pytest.mark.parametrize(("name", "url"), [(".tests/status", None), ("history.db", "sqlite:///history.db")])
def test_no_output_replaces_the_history(site_at, folder, name, url):
    site = site_at(folder, url)
    site.record("1", {A: "PF"})
    site.record("2", {A: "P"}, variant="arm")
    before = (folder.root / name).read_bytes()
    for command in (["status", "--json"], ["history", "export", "--variant", "arm"], ["history", "prune", "--json"]):
        finished = folder.testset(*command, name)
        assert (finished.code, "holds the history" in finished.stderr) == (2, True), finished.output
    assert (folder.root / name).read_bytes() == before


STORED = ["//:top", "//pkg:a", "//pkg/sub:a", "//pkg2:b"]


@pytest.mark.parametrize(
    ("old", "new", "moves"),
    [
        ("b", "c", {"//pkg2:b": "//pkg2:c"}),
        (":a", "//auth", {"//pkg:a": "//auth:auth"}),
        ("//pkg:all", "//auth:all", {"//pkg:a": "//auth:a"}),
        ("//pkg/...", "//x/y/...", {"//pkg:a": "//x/y:a", "//pkg/sub:a": "//x/y/sub:a"}),
        ("//pkg/...", "//...", {"//pkg:a": "//:a", "//pkg/sub:a": "//sub:a"}),
        ("//...", "//x/...", {"//:top": "//x:top", **{label: f"//x{label[1:]}" for label in STORED[1:]}}),
    ],
)
def test_what_a_rename_moves(old, new, moves):
    assert plan_moves(old, new, STORED, "pkg") == moves


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("a", "c", "ambiguous"), ("tpo", "c", "Did you mean top"), ("//pkg/...", A, "cannot"), (A, A, "cannot")],
)
def test_a_rename_that_is_unclear_is_refused(old, new, message):
    with pytest.raises(UsageError) as refusal:
        plan_moves(old, new, STORED, "")
    assert message in refusal.value.problem + refusal.value.hint


def test_a_sparse_checkout_loses_no_history(file_site):
    folder = file_site.folder
    folder.write("MODULE.bazel", "")
    folder.write("pkg/BUILD.bazel", "")
    file_site.record("1", {A: "PF", "//deleted:b": "P"})
    folder.commit()
    folder.git("sparse-checkout", "set", "other")
    assert not (folder.root / ".tests/status").exists()
    file_site.record("2", {A: "P"})
    assert file_site.outcomes(A) == "PFP"
    # No package is on disk, so Bazel is found and never asked.
    pruned = folder.testset("history", "prune", "--bazel", shutil.which("false"), "--json=-")
    assert pruned.json["missing"] == ["//deleted:b"]


def test_prune_drops_only_what_is_known_to_be_gone(workspace):
    workspace.package("pkg", a="true", manual={"script": "true", "tags": ["manual"]})
    workspace.write("broken/BUILD.bazel", "no_such_rule(name = 'c')\n")
    kept, gone = [A, "//pkg:manual", "//broken:c", "other+//pkg:d"], ["//deleted:e", B]
    workspace.set_states(dict.fromkeys(kept + gone, "stable"))
    path = workspace.root / ".tests/status"
    before = path.read_bytes()
    assert workspace.testset("history", "prune").code == 3
    listed = workspace.testset("history", "prune", "--dry-run", "--json", "-", "--", "-//broken/...").json
    assert (listed["missing"], listed["dropped"], path.read_bytes()) == (gone, False, before)
    assert workspace.testset("history", "prune", "--", "-//broken/...").stdout.split("\n")[:2] == gone
    assert set(json.loads(path.read_text())["tests"]) == {f"@@{label}" for label in kept}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize(("name", "url"), [("status", None), ("history.db", "sqlite:///.tests/history.db")])
def test_what_each_release_wrote_still_opens(site_at, folder, release, name, url):
    """The files are never written again: a new format gets a folder of its own."""
    site = site_at(folder, url)
    shutil.copytree(release, folder.root / ".tests")
    (folder.root / ".tests" / {"status": "history.db", "history.db": "status"}[name]).unlink()
    written, exported = json.loads((release / "status").read_text()), site.exported()
    assert (exported["tests"], exported["variants"]) == (written["tests"], written["variants"])
    tests = folder.testset("status", "--json", "-").json["tests"]
    assert {label: (test["state"], test["runs"]) for label, test in tests.items()} == {
        "//pkg:broken": ("new", 8),
        "//pkg:burning": ("burning_in", 30),
        "//pkg:flaky": ("flaky", 6),
        "//pkg:stable": ("stable", 70),
    }
    site.record("later", {"//pkg:burning": "P" * 33})
    assert site.open().read()["//pkg:burning"].state == "stable"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_each_releases_baseline_still_tells_a_regression_from_a_known_failure(folder, release):
    shutil.copytree(release, folder.root / ".tests")
    for outcome, code in (("", 0), ("<failure/>", 1)):
        cases = {"test_valid": outcome, "test_expiry": '<failure message="expired"/>'}
        body = "".join(f'<testcase classname="LoginTest" name="{name}">{how}</testcase>' for name, how in cases.items())
        results = folder.write("junit.xml", f'<testsuite name="login">{body}</testsuite>')
        finished = folder.testset("check", "--require-baseline", "--from", results)
        assert finished.code == code, finished.output


@pytest.mark.parametrize(("name", "url"), [("status", None), ("history.db", "sqlite:///.tests/history.db")])
def test_the_first_releases_reasons_are_read_as_fields(site_at, folder, name, url):
    site = site_at(folder, url)
    (folder.root / ".tests").mkdir(exist_ok=True)
    shutil.copy(RELEASES[0] / name, folder.root / ".tests")
    sinces = [migrated(record).since for record in site.open().read().values() if record.since.reason]
    assert {(since.transition, since.burn_in_runs) for since in sinces} == {
        ("deflaked", None),
        ("burn_in_decided", 2),
        ("burn_in_decided", 63),
    }


def test_a_large_status_file_names_the_one_command_that_moves_it_whole(file_site, rich_document):
    folder = file_site.folder
    folder.write(".test_set_config", '\ufeff{\r\n "max_reruns": 7, "status_file": "ci/é"\r\n}')
    old = folder.write("ci/é", json.dumps(rich_document).ljust(25_000_000))
    assert folder.testset("status").stderr == ""
    old.write_text(old.read_text() + " ")
    assert "25 MB" in (warning := folder.testset("status").stderr) and "testset history move" in warning
    before = file_site.exported()

    assert folder.testset("history", "move").code == 0

    config = {"max_reruns": 7, "status_file": "ci/é", "history_url": "sqlite:///.tests/history.db"}
    assert json.loads((folder.root / ".test_set_config").read_text()) == config
    assert "/.tests/history.db\n" in (folder.root / ".gitignore").read_text()
    assert json.loads(old.read_text()) == rich_document
    assert (folder.testset("status").stderr, folder.testset("history", "move").code) == ("", 0)
    old.unlink()
    assert file_site.exported() == before


def test_a_move_that_fails_leaves_the_history_in_use(file_site):
    folder = file_site.folder
    file_site.record("one", {A: "PF"})
    folder.write("not.db", "text" * 100)
    config = (folder.root / ".test_set_config").read_bytes()
    urls = "sqlite:///not.db", f"sqlite:///{folder.root.parent}/no/such/folder.db", "mysql://db"
    assert [folder.testset("history", "move", url).code for url in urls] == [2, 3, 2]
    assert folder.testset("history", "move", "sqlite:///a.db", TESTSET_HISTORY_URL="sqlite:///b.db").code == 2
    assert ((folder.root / ".test_set_config").read_bytes(), file_site.outcomes(A)) == (config, "PF")


@pytest.mark.slow
def test_a_move_to_a_server_writes_its_password_nowhere(site_at, folder, postgres, files_holding):
    site_at(folder, "sqlite:///history.db").record("one", {A: "PF"})
    url = postgres.new_database()
    moved = folder.testset("history", "move", TESTSET_HISTORY_URL=url)
    password = make_url(url).password
    assert moved.code == 0 and password not in moved.output and not files_holding(password.encode(), folder.root)
    assert site_at(folder, url).outcomes(A) == "PF"
