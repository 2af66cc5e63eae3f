"""The copy of another commit: whose it is, what it holds, and what it leaves alone."""

import pytest

from orchestrator import git
from orchestrator.bazel.client import Bazel
from orchestrator.checkout.copies import open_checkout
from orchestrator.checkout.homes import free_home
from orchestrator.checkout.server import Places


@pytest.fixture
def copy_of(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", folder.environment["XDG_CACHE_HOME"])
    output = folder.root.with_name("output")
    monkeypatch.setattr(Places, "of", lambda bazel: Places(output / "base", output / "install/1"))
    return lambda: open_checkout(git.Repository(folder.root), folder.root, Bazel("no-bazel-here", folder.root))


def test_a_home_is_reused_unless_another_command_holds_it(folder, copy_of):
    with free_home(folder.root) as first, free_home(folder.root) as second:
        assert first != second
    with free_home(folder.root) as later:
        assert later == first


def test_the_copy_reaches_sibling_modules_and_spares_them_and_the_users_index(folder, copy_of, monkeypatch):
    sibling = folder.write("../sibling/MODULE.bazel", "")
    folder.write("MODULE.bazel", 'local_path_override(module_name = "sibling", path = "../sibling")')
    old = folder.commit()
    folder.write("new.txt", "")
    new = folder.commit()
    monkeypatch.setenv("GIT_DIR", str(folder.root / ".git"))  # as in a hook
    with copy_of() as checkout:
        checkout.switch(new)
        checkout.switch(old)
        assert (checkout.workspace / "../sibling/MODULE.bazel").samefile(sibling)
        assert not (checkout.workspace / "new.txt").exists()
    assert sibling.exists()
    assert (folder.git("branch", "--show-current"), folder.git("status", "--porcelain")) == ("main", "")
    assert len(folder.git("worktree", "list").splitlines()) == 1


def test_files_are_laid_over_a_commit_and_leave_nothing_for_the_next(folder, copy_of):
    edited, deleted = folder.write("edited.txt", "old"), folder.write("deleted.txt", "old")
    commit = folder.commit()
    edited.write_text("new")
    deleted.unlink()
    added = folder.write("deep/added.txt", "new")

    def held(checkout):
        return {path.name: path.read_text() for path in checkout.workspace.rglob("*.txt")}

    with copy_of() as checkout:
        checkout.switch(commit, [edited, deleted, added])
        assert held(checkout) == {"edited.txt": "new", "added.txt": "new"}
    with copy_of() as checkout:
        checkout.switch(commit)
        assert held(checkout) == {"edited.txt": "old", "deleted.txt": "old"}
