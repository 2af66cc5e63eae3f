import json
import os

from devtools.environment import VENV


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.root.iterdir() if path.is_file()}


def ignored(folder, *paths):
    return folder.call("git", "check-ignore", *paths).stdout.splitlines()


def test_init_ignores_scratch_files_only_and_can_be_repeated(folder):
    folder.write("MODULE.bazel", "")
    folder.write("app/BUILD", "")
    folder.commit()

    first = folder.testset("init", cwd="app")

    assert (first.code, first.stderr) == (0, "")
    assert len([line for line in first.stdout.splitlines() if line.startswith("  testset ")]) == 3
    assert json.loads((folder.root / ".test_set_config").read_text())["status_file"] == ".tests/status"
    scratch = [".tests/status.lock", ".tests/.status.0a1b.tmp", ".tests/incidents/.a.json.0a1b.tmp"]
    scratch += [".tests/current-tests.json", ".tests/HEALTH_STATUS.asan.md", ".tests/spool/1.json"]
    kept = [".tests/status", ".tests/baseline-tests.json", ".tests/incidents/a.json", ".test_set_config"]
    assert ignored(folder, *scratch, *kept) == scratch
    written = files_of(folder)
    assert ".gitattributes" not in written
    assert folder.testset("init").code == 0
    assert files_of(folder) == written


def test_init_keeps_what_is_there_and_follows_the_config(folder):
    config = folder.write(".test_set_config", {"status_file": "ci/my [x] status"}).read_bytes()
    folder.write(".gitignore", b"\xef\xbb\xbfcaf\xe9\r\n/out")
    folder.commit()

    assert folder.testset("init", "--merge-driver").code == 0

    assert files_of(folder)[".test_set_config"] == config
    assert files_of(folder)[".gitignore"].startswith(b"\xef\xbb\xbfcaf\xe9\r\n/out\r\n")
    scratch = ["ci/my [x] status.lock", "ci/.my [x] status.0a1b.tmp"]
    assert ignored(folder, *scratch, "ci/my [x] status") == scratch
    assert folder.git("check-attr", "merge", "ci/my [x] status").endswith("merge: testset")


def test_a_refused_init_changes_nothing(folder):
    assert folder.testset("init", "--merge-driver", GIT_CEILING_DIRECTORIES=str(folder.root.parent)).code == 2
    folder.write(".gitignore", "/out".encode("utf-16"))
    refused = folder.testset("init")
    assert refused.code == 2 and "UTF-16" in refused.stderr
    assert list(files_of(folder)) == [".gitignore"]


def test_the_merge_driver_keeps_the_runs_of_both_branches(folder):
    def commit_runs(*commits):
        history = [{"passed": True, "commit": commit} for commit in commits]
        folder.write(".tests/status", {"tests": {"@@//a:t": {"state": "new", "history": history}}})
        folder.commit()

    folder.environment["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"
    commit_runs("base")
    folder.testset("init", "--merge-driver")
    folder.commit()
    folder.git("switch", "--quiet", "--create", "topic")
    commit_runs("base", "theirs")
    folder.git("switch", "--quiet", "main")
    commit_runs("base", "ours")

    folder.git("merge", "--no-edit", "topic")

    assert sorted(run["commit"] for run in folder.stored("//a:t")["history"]) == ["base", "ours", "theirs"]


def test_init_chooses_sqlite_for_a_large_workspace_that_has_no_history(workspace):
    def store_chosen(count, *flags):
        workspace.package(extra=f'[script_test(name = "t%d" % n, script = "true") for n in range({count})]')
        (workspace.root / ".test_set_config").unlink(missing_ok=True)
        assert workspace.testset("init", *flags).code == 0
        return json.loads((workspace.root / ".test_set_config").read_text()).get("history_url")

    workspace.commit()
    assert store_chosen(250) is store_chosen(251, "--no-sqlite") is store_chosen(251, "--merge-driver") is None
    assert store_chosen(1, "--sqlite") == store_chosen(251) == "sqlite:///.tests/history.db"
    assert ignored(workspace, ".tests/history.db") == [".tests/history.db"]
    workspace.set_states({"//:t0": "stable"})
    assert store_chosen(251) is None, "the history in the status file would be left behind"
    refused = workspace.testset("init", "--sqlite")
    assert refused.code == 2 and "testset history move" in refused.stderr
