"""Pairs of commits on real Bazel. A missed test is a failure, and so is a surplus one."""

import os
import shutil
import time
from pathlib import Path

import pytest

from devtools.workspace import Folder, wait_until


def select(workspace, *arguments, cwd=""):
    finished = workspace.testset("select", "--json", "-", *arguments, cwd=cwd)
    assert finished.code == 0, finished.output
    return finished.json


def first_files(selection):
    return {label: test["path"][0] for label, test in selection["tests"].items()}


def test_edited_sources_affect_exactly_the_tests_that_read_them(zoo):
    zoo.workspace.commit()
    expected = zoo.edit_sources()
    zoo.append("not_taken/b.txt")
    selection = select(zoo.workspace, "--diff-base=HEAD")
    assert first_files(selection) == {**expected, "//not_taken:t": "not_taken/b.txt"}
    assert sorted(selection["selected"]) == selection["affected"] == sorted(selection["tests"])
    path = ["generated/a.txt", "//generated:g", "//generated:out", "//generated:t"]
    assert selection["tests"]["//generated:t"]["path"] == path


@pytest.mark.parametrize("which", ["zoo", "oldest_zoo"])
@pytest.mark.bazel
def test_edits_to_the_graph_affect_exactly_the_tests_that_they_alter(request, which):
    zoo = request.getfixturevalue(which)
    base = zoo.workspace.commit()
    expected = zoo.edit_graph()
    zoo.append(zoo.ODD_NAME)
    zoo.workspace.package("added", t="true")
    zoo.workspace.write("README.md", "Nothing reads this.")
    zoo.workspace.commit()
    expected |= {"//odd:t": zoo.ODD_NAME, "//added:t": "added/BUILD.bazel"}
    assert first_files(select(zoo.workspace, "--diff-base", base)) == expected


def test_named_files_affect_all_that_they_could_have_changed(zoo):
    def affected(*arguments, cwd=""):
        return {label.partition(":")[0] for label in select(zoo.workspace, *arguments, cwd=cwd)["affected"]}

    names = "attribute/BUILD.bazel,rule/word.bzl, shrunk/gone.txt,split/sub/BUILD.bazel\r\nmodules/inner/BUILD.bazel"
    expected = {"//attribute", "//rule", "//shrunk", "//split", "//module", "//odd", "//edited"}
    arguments = ("--changed-files", names, "--changed-files", zoo.ODD_NAME, "--changed-files=a.txt")
    assert affected(*arguments, cwd="edited") == expected
    assert {"//fetched", "//pinned"} <= affected("--changed-files=fetched/pinned.txt")
    assert "//toolchain" in affected("--changed-files=registered/BUILD.bazel")


def test_a_named_build_file_affects_the_package_above_whose_macro_has_a_glob(workspace):
    workspace.write("macro.bzl", 'def files():\n    native.filegroup(name = "f", srcs = native.glob(["**/*.txt"]))\n')
    workspace.package("globs", 'load("//:macro.bzl", "files")\nfiles()', t={"script": "true", "data": [":f"]})
    workspace.package("lists", t="true")
    for name in ("globs/a.txt", "globs/sub/taken.txt", "globs/sub/BUILD", "lists/sub/BUILD"):
        workspace.write(name, "")
    assert select(workspace, "--changed-files=globs/sub/BUILD,lists/sub/BUILD")["affected"] == ["//globs:t"]


def test_a_source_that_a_repository_rule_also_reads_affects_its_users(zoo):
    shutil.rmtree(zoo.workspace.root / "folder")  # a folder as a source would have the base asked in any case
    zoo.workspace.commit()
    zoo.append("fetched/pinned.txt")
    assert select(zoo.workspace, "--diff-base=HEAD")["affected"] == ["//fetched:t", "//pinned:t"]


def test_the_files_that_set_up_the_build_affect_every_test_and_say_why(workspace):
    workspace.package("a", t="true")
    workspace.package("b", t="true")
    workspace.write("tools/more.rc", "common --color=no\n")
    imports = "import %workspace%/tools/more.rc\ntry-import %workspace%/tools/deleted.rc\n"
    workspace.write(".bazelrc", (workspace.root / ".bazelrc").read_text() + imports)
    deleted = [workspace.write(name, "") for name in (".bazelversion", "tools/deleted.rc", "platform_mappings")]
    workspace.commit()
    for file in deleted:
        file.unlink()
    workspace.commit()
    for name in ("MODULE.bazel", ".bazelrc", ".bazelversion", "tools/more.rc", "tools/deleted.rc", "platform_mappings"):
        finished = workspace.testset("select", "--changed-files", name)
        assert finished.stdout == "//a:t\n//b:t\n"
        assert f"{name}: it sets up the whole build" in finished.stderr


def test_the_change_runs_from_the_merge_base_to_the_working_tree_and_nothing_is_disturbed(workspace):
    names = ("committed", "staged", "unstaged", "untracked", "upstream", "touched")
    for name in names:
        workspace.package(name, 'script_test(name = "t", script = "true", data = glob(["*.txt"]))')
        workspace.write(f"{name}/a.txt", "a")
    workspace.commit()
    workspace.write("upstream/a.txt", "b")
    workspace.commit()
    workspace.git("switch", "--quiet", "--create", "topic", "HEAD~")
    workspace.write("committed/a.txt", "b")
    workspace.commit()
    workspace.write("staged/a.txt", "b")
    workspace.git("add", "staged")
    for name in ("unstaged/a.txt", "untracked/b.txt"):
        workspace.write(name, "b")
    workspace.write("touched/a.txt", "a")
    analyse = ("build", "--nobuild", "//...", "--define=mine=1")
    assert workspace.bazel(*analyse).code == 0

    def state():
        return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()}

    before = state()
    selection = select(workspace, "--diff-base=main")
    assert selection["affected"] == ["//committed:t", "//staged:t", "//unstaged:t", "//untracked:t"]
    assert state() == before
    assert "0 targets configured" in workspace.bazel(*analyse, "--noallow_analysis_cache_discard").stderr
    assert workspace.bazel("build", "--nobuild", "//...").code == 0  # for the tests that share this server


def test_a_workspace_below_the_git_root_sees_a_module_beside_it(workspace):
    top = workspace.root.parent
    beside = top / "beside"
    try:
        workspace.write("../beside/MODULE.bazel", 'module(name = "beside")\n')
        workspace.write(
            "../beside/BUILD", 'filegroup(name = "f", srcs = glob(["*.txt"]), visibility = ["//visibility:public"])'
        )
        for name in ("../beside/a.txt", "../beside/b.txt", "own/a.txt"):
            workspace.write(name, "a")
        module = 'bazel_dep(name = "beside")\nlocal_path_override(module_name = "beside", path = "../beside")\n'
        workspace.write("MODULE.bazel", (workspace.root / "MODULE.bazel").read_text() + module)
        workspace.package("own", t={"script": "true", "data": ["a.txt"]}, other="true")
        workspace.package("user", t={"script": "true", "data": ["@beside//:f"]})
        workspace.git("init", "--quiet", str(top))
        workspace.write("../.git/info/exclude", f"/{workspace.root.name}-*\n")
        workspace.git("add", "--all")
        workspace.git("commit", "--quiet", "--message=Start")
        (beside / "b.txt").unlink()
        workspace.write("own/a.txt", "b")
        selection = select(workspace, "--diff-base=HEAD", cwd="own")
        assert first_files(selection) == {"//own:t": "own/a.txt", "//user:t": "../beside/b.txt"}
    finally:
        shutil.rmtree(top / ".git", ignore_errors=True)
        shutil.rmtree(beside, ignore_errors=True)


def test_the_base_has_what_no_commit_holds(workspace):
    library = Folder(workspace.outside / "library")
    library.write("BUILD", 'filegroup(name = "f", tags = ["old"], visibility = ["//visibility:public"])')
    library.commit()
    workspace.write(".gitignore", "/bazel-*\n/user.rc\nsecret.txt\n")
    workspace.write(".bazelrc", (workspace.root / ".bazelrc").read_text() + "try-import %workspace%/user.rc\n")
    workspace.write("user.rc", "test --test_arg=mine\n")
    workspace.write("p/secret.txt", "ignored")
    workspace.package("p", own={"script": "true", "data": ["secret.txt"]}, user={"script": "true", "data": ["//sub:f"]})
    workspace.commit()
    workspace.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library.root), "sub")
    workspace.commit()
    workspace.write("README.md", "Nothing reads this.")
    assert select(workspace, "--diff-base=HEAD")["affected"] == []
    workspace.git("add", "README.md")
    workspace.git("commit", "--quiet", "--message=Move the base")
    workspace.write("sub/BUILD", (library.root / "BUILD").read_text().replace("old", "new"))
    assert select(workspace, "--diff-base=HEAD")["affected"] == ["//p:user"]
    assert workspace.git("-C", "sub", "status", "--porcelain") == "M BUILD"


def test_a_module_that_is_named_by_its_absolute_path_hides_no_change(workspace):
    workspace.write("inner/MODULE.bazel", 'module(name = "inner")\n')
    workspace.write("inner/BUILD", 'filegroup(name = "f", tags = ["old"], visibility = ["//visibility:public"])')
    module = f'bazel_dep(name = "inner")\nlocal_path_override(module_name = "inner", path = "{workspace.root}/inner")\n'
    workspace.write("MODULE.bazel", (workspace.root / "MODULE.bazel").read_text() + module)
    workspace.write(".bazelignore", "inner\n")
    workspace.package("p", t={"script": "true", "data": ["@inner//:f"]})
    workspace.commit()
    workspace.write("inner/BUILD", (workspace.root / "inner/BUILD").read_text().replace("old", "new"))
    assert select(workspace, "--diff-base=HEAD")["affected"] == ["//p:t"]


def test_the_base_is_analysed_again_after_a_change_of_flags(workspace):
    workspace.package("p", t="true")
    workspace.commit()
    workspace.write("README.md", "Nothing reads this.")
    for flags in (["--define=mine=2"], []):
        assert workspace.bazel("build", "--nobuild", "//...", *flags).code == 0
        assert select(workspace, "--diff-base=HEAD", "--", *flags)["affected"] == []


def test_copies_of_the_base_that_lie_unused_are_removed(workspace):
    copies = Path(workspace.environment["XDG_CACHE_HOME"], "rules_test_set/checkouts")
    for name, days_unused in (("stale", 15), ("recent", 13)):
        (outputs := copies / name / "base/outputs").mkdir(parents=True)
        (outputs / "link").symlink_to(workspace.root)
        outputs.chmod(0o555)
        os.utime(copies / name, (time.time() - days_unused * 86400,) * 2)
    workspace.package("p", t="true")
    workspace.commit()
    workspace.write("README.md", "Nothing reads this.")
    assert select(workspace, "--diff-base=HEAD")["affected"] == []
    assert {"stale", "recent"} & {path.name for path in copies.iterdir()} == {"recent"}
    assert (workspace.root / "README.md").exists()


def test_no_file_of_our_own_servers_holds_the_environment(workspace, files_holding):
    cache, servers = Path(workspace.environment["XDG_CACHE_HOME"]), Path(f"{workspace.root}-output/testset-servers")
    for old in ("sidecars/other/base", "sidecars/other/head", "testset-bisect-0-0/output"):
        Folder(cache / "rules_test_set" / old).write("java.log", "--client_env=DATABASE_PASSWORD=correct-horse")
    (cache / "rules_test_set/testset-bisect-0-0/in-use").touch()
    workspace.package("p", t="true")
    workspace.commit()
    workspace.write("README.md", "Nothing reads this.")
    workspace.environment["DATABASE_PASSWORD"] = "correct-horse"
    assert select(workspace, "--diff-base=HEAD", "--", "--announce_rc", "--build_event_json_file=bep")["affected"] == []
    assert (servers / "checkout-0/server").is_dir()
    assert files_holding(b"correct-horse", cache, servers) == []
    assert [path.name for path in servers.glob("*/*") if "log" in path.name or "profile" in path.name] == [
        "javalog.properties" for _ in servers.iterdir()
    ]


def test_files_that_git_does_not_watch_are_part_of_the_change(workspace):
    names = ("assumed", "assumed_gone", "skipped", "skipped_gone", "marked", "ignored", "ignored_before")
    for name in names:
        workspace.package(name, 'script_test(name = "t", script = "true", data = glob(["*.txt"]))')
        workspace.write(f"{name}/a.txt", "a")
        workspace.write(f"{name}/b.txt", "b")
    workspace.package("generated", t="true")
    workspace.write(".gitignore", "/bazel-*\n/ignored*/a.txt\n/generated\n*.log\n")
    workspace.commit()
    workspace.git("update-index", "--assume-unchanged", "assumed/a.txt", "assumed_gone/a.txt", "marked/a.txt")
    workspace.git("update-index", "--skip-worktree", "skipped/a.txt", "skipped_gone/a.txt", "marked/b.txt")
    marks = workspace.git("ls-files", "-v")
    assert select(workspace, "--diff-base=HEAD")["affected"] == []
    committed = int(workspace.git("log", "-1", "--format=%ct"))
    wait_until(lambda: workspace.write("unread.log", "").stat().st_ctime >= committed + 1)
    workspace.package("generated", t="false")
    for name in ("assumed", "skipped", "ignored"):
        workspace.write(f"{name}/a.txt", "edited")
    for name in ("assumed_gone", "skipped_gone"):
        (workspace.root / name / "a.txt").unlink()
    expected = {f"//{name}:t": f"{name}/a.txt" for name in names if name not in ("marked", "ignored_before")}
    assert first_files(select(workspace, "--diff-base=HEAD")) == {**expected, "//generated:t": "generated/BUILD.bazel"}
    assert workspace.git("ls-files", "-v") == marks


def test_what_a_sparse_checkout_leaves_out_is_not_deleted(workspace):
    workspace.package("p", 'script_test(name = "t", script = "true", data = glob(["**/*.txt"]))', other="true")
    workspace.package("far", t="true")
    for name in ("p/a.txt", "p/large/b.txt"):
        workspace.write(name, "a")
    workspace.commit()
    workspace.git("sparse-checkout", "set", "--no-cone", "/*", "!/far/", "!/p/large/")
    workspace.write("README.md", "Nothing reads this.")
    sparse = select(workspace, "--diff-base=HEAD")
    assert (sparse["changed_files"], sparse["affected"], sparse["total"]) == (["README.md"], [], 2)
    workspace.git("sparse-checkout", "disable")
    whole = select(workspace, "--diff-base=HEAD")
    assert (whole["affected"], whole["total"]) == ([], 3)


def test_named_files_affect_the_tests_that_may_have_joined_and_the_users_of_toolchains(workspace):
    public = {"script": "true", "visibility": ["//visibility:public"]}
    workspace.package("p", by_hand={**public, "tags": ["manual"]}, plain=public, was_off=public)
    workspace.package("suites", 'test_suite(name = "s", tests = ["//p:by_hand", "//p:plain"])')
    workspace.package("switches", 'test_set_test(name = "w", test = "//p:was_off", disabled = "broken")')
    workspace.package("chains")
    workspace.write(
        "MODULE.bazel", (workspace.root / "MODULE.bazel").read_text() + 'register_toolchains("//chains:all")'
    )
    workspace.commit()
    workspace.package("switches")
    assert select(workspace, "--changed-files=suites/BUILD.bazel")["affected"] == ["//p:by_hand"]
    assert select(workspace, "//suites:s", "--changed-files=suites/BUILD.bazel")["affected"] == [
        "//p:by_hand",
        "//p:plain",
    ]
    assert select(workspace, "--changed-files=switches/BUILD.bazel")["affected"] == ["//p:was_off"]
    assert len(select(workspace, "--changed-files=chains/BUILD.bazel")["affected"]) == 3


def test_a_missing_file_that_git_cannot_speak_for_affects_every_test(workspace):
    workspace.package("p", t="true")
    finished = workspace.testset("select", "--changed-files=q/a.txt")
    assert (finished.code, finished.stdout) == (0, "//p:t\n")
    assert "may be misspelt" in finished.stderr
